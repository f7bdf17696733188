//! Combines the terms of a batch's reductions, in a tree whose shape depends only on their number.
//!
//! A level takes its values as blocks of 32 rows and 32 columns, and combines each column from the top down. So
//! neighbouring iterations read neighbouring values, which suits both vectors and GPUs.

use qd_dialect::OpKind::{ArithAddI, ArithDivUI, ArithMulI};
use qd_dialect::{Builder, Compare, Type, Update, Value, qd};

use super::workspace::{Table, Workspace};

/// Rounding errors grow with this, and the number of tasks shrinks. A change to it changes the bits of sums.
pub const SIDE: i64 = 32;
const BLOCK: i64 = SIDE * SIDE;

/// Values that are still to be combined.
pub struct Level<'c> {
    reductions: Vec<(Update, Type<'c>)>,
    /// For each reduction.
    tables: Vec<Table<'c>>,
    /// How many values each table has at most.
    capacity: i64,
    /// How many levels there are below it.
    height: usize,
}

fn blocks<'c>(b: Builder<'c>, count: Value<'c>) -> Value<'c> {
    b.apply_int(ArithDivUI, b.apply_int(ArithAddI, count, BLOCK - 1), BLOCK)
}

/// In each method, `terms` is the number of iterations in the batch.
impl<'c> Level<'c> {
    pub fn of_terms(parallel: qd::ParallelOp<'c>, tables: Vec<Table<'c>>, capacity: i64) -> Self {
        Self { reductions: parallel.reductions(), tables, capacity, height: 0 }
    }

    /// Whether one thread can combine what is left.
    pub fn is_last(&self) -> bool {
        self.tables.is_empty() || self.capacity <= SIDE
    }

    fn count(&self, b: Builder<'c>, terms: Value<'c>) -> Value<'c> {
        (0..self.height).fold(terms, |count, _| b.apply_int(ArithMulI, blocks(b, count), SIDE))
    }

    /// Builds the parallel loop that makes the next level.
    pub fn reduce(&self, b: Builder<'c>, terms: Value<'c>, workspace: &mut Workspace) -> Self {
        self.reduce_from(b, terms, workspace, |b, row, column| self.load(b, b.add(row, column)))
    }

    /// The same with values that `compute` gives, from the position at which their row starts and their column.
    pub fn reduce_from(
        &self,
        b: Builder<'c>,
        terms: Value<'c>,
        workspace: &mut Workspace,
        mut compute: impl FnMut(Builder<'c>, Value<'c>, Value<'c>) -> Vec<Value<'c>>,
    ) -> Self {
        let capacity = (self.capacity + BLOCK - 1) / BLOCK * SIDE;
        let tables = self.reductions.iter().map(|&(_, ty)| workspace.table(ty, &[capacity])).collect();
        let next = Self { reductions: self.reductions.clone(), tables, capacity, height: self.height + 1 };

        let count = self.count(b, terms);
        let parallel = b.open_parallel(&[b.i32(0); 2], &[blocks(b, count), b.i32(SIDE)], &[]).set_by_block(true);
        let (b, block, column) = (b.append_to(parallel.body()), parallel.indices()[0], parallel.indices()[1]);
        let start = b.apply_int(ArithMulI, block, BLOCK);
        let length = b.min(b.sub(count, start), b.i32(BLOCK));
        let whole_rows = b.apply_int(ArithDivUI, length, SIDE);
        let mut add_row = |b: Builder<'c>, row, totals: &[Value<'c>]| {
            self.combine(b, totals, &compute(b, b.add(start, b.apply_int(ArithMulI, row, SIDE)), column))
        };
        let totals = b.for_loop([b.i32(0), whole_rows, b.i32(1)], &self.identities(b), &mut add_row);
        let is_in_short_row = b.compare(Compare::Lt, b.add(b.apply_int(ArithMulI, whole_rows, SIDE), column), length);
        let totals = b.when(is_in_short_row, &totals, |b| add_row(b, whole_rows, &totals));
        for (table, total) in next.tables.iter().zip(totals) {
            table.store(b, total, &[b.add(b.apply_int(ArithMulI, block, SIDE), column)]);
        }
        qd::YieldOp::create(b, &[]);
        next
    }

    /// The totals of the batch, from the last level.
    pub fn finish(&self, b: Builder<'c>, terms: Value<'c>) -> Vec<Value<'c>> {
        let bounds = [b.i32(0), self.count(b, terms), b.i32(1)];
        b.for_loop(bounds, &self.identities(b), |b, at, totals| self.combine(b, totals, &self.load(b, at)))
    }

    fn load(&self, b: Builder<'c>, position: Value<'c>) -> Vec<Value<'c>> {
        self.tables.iter().map(|table| table.load(b, &[position])).collect()
    }

    fn identities(&self, b: Builder<'c>) -> Vec<Value<'c>> {
        self.reductions.iter().map(|&(update, ty)| b.identity(update, ty)).collect()
    }

    fn combine(&self, b: Builder<'c>, totals: &[Value<'c>], more: &[Value<'c>]) -> Vec<Value<'c>> {
        let steps = self.reductions.iter().zip(totals.iter().zip(more));
        steps.map(|(&(update, _), (&total, &value))| b.update(update, total, value)).collect()
    }
}
