//! Atomic updates whose derivative, or whose effect, depends on the order in which iterations reach them.
//!
//! Running a parallel loop in index order is always right. So that is the way out wherever the order matters, except for
//! loops over sparse cells and for threads that work together, which cannot run so.

use qd_dialect::OpKind::{ArithAndI, QdAppend, QdShared};
use qd_dialect::{Access, Op, PassResult, Scope, Update, Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use super::variables::enclosing_parallel;
use crate::analysis::alias::{is_private_to, iterations_use_distinct_indices};
use crate::support::parallel_loops::serialise;

fn can_be_serial(parallel: qd::ParallelOp) -> bool {
    parallel.cells().is_none() && !parallel.holds_simt()
}

fn is_blind_sum(update: Access) -> bool {
    update.update() == Some(Update::Add) && !update.op.result(0).is_used()
}

/// Whether all iterations of the parallel loop around an update aim it at one element.
pub fn has_fixed_place(update: Access) -> bool {
    let mut place = update.indices().into_iter().chain([update.memory()]);
    enclosing_parallel(update.op).is_some_and(|parallel| place.all(|value| !value.is_inside(*parallel)))
}

/// Whether no two threads of a block have the same value of an integer.
fn tells_threads_apart<'c>(value: Value<'c>, parallel: qd::ParallelOp<'c>) -> bool {
    let is_consecutive = |value: Value<'c>| {
        let is_thread = value.defining_op::<qd::ThreadIndexOp>().is_some_and(|op| op.scope() != Scope::Subgroup);
        is_thread || (parallel.cells().is_none() && parallel.indices() == [value])
    };
    // `i % block_dim`, for a power of two.
    let keeps_block = |mask: i64| mask >= parallel.threads_per_block() - 1 && mask & mask.wrapping_add(1) == 0;
    let masked = value.definition().filter(|op| op.is(ArithAndI) && op.operand(1).as_int().is_some_and(keeps_block));
    is_consecutive(masked.map_or(value, |op| op.operand(0)))
}

/// Of the writes to one shared array. A plain store that meets the update of another thread is a race in any case.
fn threads_update_own_elements<'c>(writes: &[Access<'c>], parallel: qd::ParallelOp<'c>) -> bool {
    let places: Vec<_> = writes.iter().filter(|write| write.is_atomic()).map(|update| update.indices()).collect();
    let is_own = |(axis, &index): (usize, &Value<'c>)| {
        tells_threads_apart(index, parallel) && places.iter().all(|place| place[axis] == index)
    };
    places.first().is_none_or(|first| first.iter().enumerate().any(is_own))
}

/// The atomics of a kernel in program order, each with whether another iteration may write its element.
fn atomics(kernel: qd::KernelOp) -> Vec<(Access, bool)> {
    let writes: Vec<_> = Access::all_in(kernel).into_iter().filter(|access| access.writes()).collect();
    let mut groups: FxHashMap<_, Vec<Access>> = FxHashMap::default();
    for &write in &writes {
        groups.entry((enclosing_parallel(write.op), write.memory())).or_default().push(write);
    }
    let mut contended = FxHashSet::default();
    for ((parallel, memory), group) in groups {
        let Some(parallel) = parallel.filter(|&parallel| !is_private_to(memory, *parallel)) else { continue };
        let are_apart = match memory.comes_from(QdShared) {
            true => threads_update_own_elements(&group, parallel),
            false => iterations_use_distinct_indices(&group, parallel),
        };
        if !are_apart {
            contended.extend(group.into_iter().map(|write| write.op));
        }
    }
    writes.into_iter().filter(|write| write.is_atomic()).map(|write| (write, contended.contains(&write.op))).collect()
}

/// Gives a derivative to the updates of some memories.
///
/// A loop becomes serial unless each of its contended updates `commutes`. Those that are then uncontended become a load and
/// a store, unless they are sums, whose derivative needs no old value. Returns the others.
pub fn settle<'c>(
    kernel: qd::KernelOp<'c>,
    memories: &FxHashSet<Value<'c>>,
    commutes: impl Fn(Access<'c>) -> bool,
) -> Vec<Access<'c>> {
    let chosen = || atomics(kernel).into_iter().filter(|(update, _)| memories.contains(&update.memory()));
    let ordered = chosen().filter(|&(update, is_contended)| is_contended && !commutes(update));
    let mut loops: Vec<_> = ordered.filter_map(|(update, _)| enclosing_parallel(update.op)).collect();
    loops.dedup();
    loops.into_iter().filter(|&parallel| can_be_serial(parallel)).for_each(|parallel| _ = serialise(parallel));

    let (contended, alone): (Vec<_>, Vec<_>) = chosen().partition(|&(_, is_contended)| is_contended);
    alone.into_iter().map(|(update, _)| update).filter(|&update| !is_blind_sum(update)).for_each(Access::make_plain);
    contended.into_iter().map(|(update, _)| update).collect()
}

/// Makes a kernel give the same results whenever it starts from the same arrays, but for the rounding of its sums.
pub fn fix_order(kernel: qd::KernelOp) -> PassResult {
    let is_observed = |&(update, is_contended): &(Access, bool)| is_contended && update.op.result(0).is_used();
    let observed = atomics(kernel).into_iter().filter(is_observed).map(|(update, _)| update.op);
    let appends = kernel.descendants().into_iter().filter(|&op| op.is(QdAppend) && shares_list(op));
    for op in observed.chain(appends).collect::<Vec<_>>() {
        match enclosing_parallel(op) {
            Some(parallel) if can_be_serial(parallel) => _ = serialise(parallel),
            Some(_) => {
                return Err(op.failure(
                    "the launch may have to run again, and this gives another result each time. Make the loop serial \
                     with qd.loop_config(serialize=True)",
                ));
            }
            None => {}
        }
    }
    Ok(())
}

/// Whether several iterations may append to one list.
fn shares_list(append: Op) -> bool {
    let is_index = |index: &Value| append.operands().iter().any(|operand| operand == index);
    enclosing_parallel(append).is_some_and(|parallel| !parallel.indices().iter().all(is_index))
}
