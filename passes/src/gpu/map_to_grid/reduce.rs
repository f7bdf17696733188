//! Combines what the threads of a block have reduced: by shuffles in each subgroup, and then through shared memory.
//!
//! The ops after the loop merge each thread's results into memory. So every step here is optional: it only moves totals
//! into fewer threads, and gives the others identities, which need no atomic.

use qd_abi::Limits;
use qd_dialect::OpKind::{ArithAndI, ArithShRUI, ArithXOrI, QdAssert};
use qd_dialect::{Builder, MemoryKind, Update, Value, qd};

use crate::gpu::build::{block_barrier, coordinate, is_zero};
use crate::support::parallel_loops::{accumulate, identities};

/// The results of a parallel loop for this thread, from its own totals.
pub fn across_block<'c>(parallel: qd::ParallelOp<'c>, totals: Vec<Value<'c>>, limits: &Limits) -> Vec<Value<'c>> {
    let (lanes, block_dim) = (i64::from(limits.subgroup), parallel.threads_per_block());
    // Every lane of every subgroup must take part. A thread that has failed a check is not there to do so.
    let may_exit = parallel.parent().is_some_and(|task| task.contains(QdAssert));
    if totals.is_empty() || may_exit || block_dim % lanes != 0 {
        return totals;
    }
    let b = Builder::before(parallel);
    let (thread, nothing) = (coordinate(b, "gpu.thread_id"), identities(b, parallel));
    let lane = b.apply_int(ArithAndI, thread, lanes - 1);
    let block = Reduction { parallel, lanes, subgroups: block_dim / lanes, thread, lane };
    let updates: Vec<_> = parallel.reductions().into_iter().map(|(update, _)| update).collect();
    let totals = across_subgroup(b, &updates, totals, lane, lanes);

    let table_bytes = 8 * block.subgroups * totals.len() as i64;
    if block.subgroups == 1 || table_bytes > limits.shared_bytes.into() {
        return b.when(is_zero(b, lane), &nothing, |_| totals);
    }
    let tables = block.publish(b, &totals);
    block_barrier(b);
    b.when(is_zero(b, thread), &nothing, |b| block.gather(b, &totals, &tables))
}

/// A butterfly, after which each lane has the totals of its subgroup.
pub fn across_subgroup<'c>(
    b: Builder<'c>,
    updates: &[Update],
    mut totals: Vec<Value<'c>>,
    lane: Value<'c>,
    lanes: i64,
) -> Vec<Value<'c>> {
    for step in 0..lanes.ilog2() {
        let source = b.apply_int(ArithXOrI, lane, 1 << step);
        let received: Vec<_> = totals.iter().map(|&total| b.shuffle(total, source)).collect();
        for ((total, &update), other) in totals.iter_mut().zip(updates).zip(received) {
            *total = b.update(update, *total, other);
        }
    }
    totals
}

struct Reduction<'c> {
    parallel: qd::ParallelOp<'c>,
    lanes: i64,
    subgroups: i64,
    /// The position of this thread in its block, and in its subgroup.
    thread: Value<'c>,
    lane: Value<'c>,
}

impl<'c> Reduction<'c> {
    /// Returns a shared table for each result, in which the first lane of each subgroup has stored its total.
    fn publish(&self, b: Builder<'c>, totals: &[Value<'c>]) -> Vec<Value<'c>> {
        let table_for = |total: &Value<'c>| {
            let word = b.context().int(total.ty().bits().max(32));
            qd::SharedOp::create(b, word.memory(MemoryKind::Buffer, &[self.subgroups])).result()
        };
        let tables: Vec<_> = totals.iter().map(table_for).collect();
        b.if_then(is_zero(b, self.lane), |b| {
            let subgroup = b.apply_int(ArithShRUI, self.thread, self.lanes.ilog2().into());
            for (&total, &table) in totals.iter().zip(&tables) {
                b.store(b.to_bits(total, table.ty().bits()), table, &[subgroup]);
            }
        });
        tables
    }

    /// Adds the totals of all other subgroups to those of the first.
    fn gather(&self, b: Builder<'c>, own: &[Value<'c>], tables: &[Value<'c>]) -> Vec<Value<'c>> {
        b.for_loop([b.i32(1), b.i32(self.subgroups), b.i32(1)], own, |b, subgroup, totals| {
            let read = |(total, &table): (&Value<'c>, _)| b.of_bits(b.load(table, &[subgroup]), total.ty());
            let more: Vec<_> = totals.iter().zip(tables).map(read).collect();
            accumulate(b, self.parallel, totals, &more)
        })
    }
}
