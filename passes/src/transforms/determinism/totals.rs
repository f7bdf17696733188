//! Combines the terms of a batch's reductions, in a tree whose shape depends only on their number.
//!
//! A level makes `m = ⌈n / 32⌉` values of `n`: the one at `j` combines those at `j`, `j + m`, `j + 2m` and so on, in that
//! order. So neighbouring iterations read neighbouring terms, which suits both vectors and GPUs.

use qd_dialect::OpKind::{ArithAddI, ArithDivUI};
use qd_dialect::{Builder, Compare, Update, Value, qd};

use super::workspace::{Table, Workspace};

/// Rounding errors grow with this, and the number of tasks shrinks. A change to it changes the bits of sums.
const FAN_IN: i64 = 32;

/// Values that are still to be combined.
pub struct Level<'c> {
    updates: Vec<Update>,
    /// For each reduction.
    tables: Vec<Table<'c>>,
    /// How many values each table has at most.
    capacity: i64,
    /// How many terms each value stands for at most.
    span: i64,
}

impl<'c> Level<'c> {
    pub fn of_terms(parallel: qd::ParallelOp<'c>, tables: Vec<Table<'c>>, capacity: i64) -> Self {
        Self { updates: parallel.reductions().into_iter().map(|(update, _)| update).collect(), tables, capacity, span: 1 }
    }

    /// Whether one thread can combine what is left.
    pub fn is_last(&self) -> bool {
        self.tables.is_empty() || self.capacity <= FAN_IN
    }

    fn count(&self, b: Builder<'c>, terms: Value<'c>) -> Value<'c> {
        b.apply_int(ArithDivUI, b.apply_int(ArithAddI, terms, self.span - 1), self.span)
    }

    /// Builds the parallel loop that makes the next level. `terms` is the number of iterations in the batch.
    pub fn reduce(&self, b: Builder<'c>, terms: Value<'c>, workspace: &mut Workspace) -> Self {
        let capacity = (self.capacity + FAN_IN - 1) / FAN_IN;
        let tables = self.tables.iter().map(|table| workspace.table(table.ty.element(), &[capacity])).collect();
        let next = Self { updates: self.updates.clone(), tables, capacity, span: self.span * FAN_IN };
        let (count, stride) = (self.count(b, terms), next.count(b, terms));
        let parallel = b.open_parallel(&[b.i32(0)], &[stride], &[]);
        let (inside, first) = (b.append_to(parallel.body()), parallel.indices()[0]);
        for (table, total) in next.tables.iter().zip(self.combine(inside, [first, stride, count])) {
            table.store(inside, total, &[first]);
        }
        qd::YieldOp::create(inside, &[]);
        next
    }

    /// The totals of the batch, from the last level.
    pub fn finish(&self, b: Builder<'c>, terms: Value<'c>) -> Vec<Value<'c>> {
        self.combine(b, [b.i32(0), b.i32(1), self.count(b, terms)])
    }

    fn combine(&self, b: Builder<'c>, [first, stride, count]: [Value<'c>; 3]) -> Vec<Value<'c>> {
        let reductions = || self.updates.iter().copied().zip(&self.tables);
        let identities: Vec<_> = reductions().map(|(update, table)| b.identity(update, table.ty.element())).collect();
        b.for_loop([0, FAN_IN, 1].map(|bound| b.i32(bound)), &identities, |b, round, totals| {
            let at = b.add(first, b.mul(round, stride));
            b.when(b.compare(Compare::Lt, at, count), totals, |b| {
                let more = reductions().zip(totals);
                more.map(|((update, table), &total)| b.update(update, total, table.load(b, &[at]))).collect()
            })
        })
    }
}
