//! Combines what the threads of a block have reduced: by shuffles in each subgroup, and then through shared memory.

use qd_abi::Limits;
use qd_dialect::{Builder, MemoryKind, Op, Value};

use super::{coordinate, from_bits, is_zero, only_if, to_bits};
use crate::support::parallel_loops::{accumulate, identities};

/// The results of a parallel loop, from each thread's totals. All but one thread get identities, which need no merging.
pub fn across_block<'c>(parallel: Op<'c>, mut totals: Vec<Value<'c>>, limits: &Limits) -> Vec<Value<'c>> {
    let (lanes, block_dim) = (i64::from(limits.subgroup), parallel.block_dim());
    // A thread that fails a check is not there to take part.
    let may_exit = parallel.parent().is_some_and(|task| !task.find("qd.assert").is_empty());
    if totals.is_empty() || may_exit || block_dim % lanes != 0 {
        return totals;
    }
    let b = Builder::before(parallel);
    let (thread, nothing) = (coordinate(b, "gpu.thread_id"), identities(b, parallel));
    let lane = b.apply_int("arith.andi", thread, lanes - 1);
    for distance in (0..lanes.ilog2()).map(|step| 1 << step) {
        let partner = b.apply_int("arith.xori", lane, distance);
        let received: Vec<_> = totals.iter().map(|&total| b.shuffle(total, partner)).collect();
        totals = accumulate(b, parallel, &totals, &received);
    }

    let subgroups = block_dim / lanes;
    if subgroups == 1 || 8 * subgroups * totals.len() as i64 > limits.shared_bytes.into() {
        return b.when(is_zero(b, lane), &nothing, |_| totals);
    }
    let table_for = |total: &Value<'c>| {
        b.op("qd.shared").value(b.context().int(total.ty().bits().max(32)).memory(MemoryKind::Buffer, &[subgroups]))
    };
    let tables: Vec<_> = totals.iter().map(table_for).collect();
    only_if(b, is_zero(b, lane), |b| {
        let subgroup = b.apply_int("arith.shrui", thread, lanes.ilog2().into());
        for (&total, &table) in totals.iter().zip(&tables) {
            b.store(to_bits(b, total, table.ty().bits()), table, &[subgroup]);
        }
    });
    b.emit("gpu.barrier", &[]);
    b.when(is_zero(b, thread), &nothing, |b| {
        b.for_loop([b.i32(1), b.i32(subgroups), b.i32(1)], &totals, |b, subgroup, totals| {
            let read = |(total, &table): (&Value<'c>, _)| from_bits(b, b.load(table, &[subgroup]), total.ty());
            accumulate(b, parallel, totals, &totals.iter().zip(&tables).map(read).collect::<Vec<_>>())
        })
    })
}
