//! Replaces an atomic by a load and a store where no other worker can be writing the same place.
//!
//! ```mlir
//! qd.parallel (%i) ... {                 qd.parallel (%i) ... {
//!   qd.atomic add %x, %a[%i]       =>      %old = qd.load %a[%i]
//!                                          qd.store %old + %x, %a[%i]
//! ```
//!
//! That is so in a serial task, for a variable of the iteration, and for an array that each iteration of a parallel
//! loop writes only at its own indices. If that array could be another that the loop writes, the task is marked
//! `disjoint`, and a launch whose arguments do overlap gives it to one worker. That worker's vectors would still
//! reorder the updates, so a deterministic module is compiled anew for such arguments.

use qd_dialect::{Access, Op, OpKind, Pass, PassResult, Value, keys, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::alias::{Alias, StridedArrays, alias, is_private_to, iterations_use_distinct_indices};
use crate::support::overlap::assume_disjoint;

pub const PASS: Pass = Pass::new("qd-relax-atomics", "Make uncontended atomics plain updates", run);

pub fn run(module: Op) -> PassResult {
    let strided = StridedArrays::of(module);
    for task in module.find_all::<qd::TaskOp>() {
        match task.children_of_type::<qd::ParallelOp>().pop() {
            Some(parallel) => relax_in_loop(task, parallel, &strided),
            None => Access::all_in(task).into_iter().filter(|access| access.is_atomic()).for_each(Access::make_plain),
        }
    }
    Ok(())
}

fn relax_in_loop<'c>(task: qd::TaskOp<'c>, parallel: qd::ParallelOp<'c>, strided: &StridedArrays) {
    let writes: Vec<_> = Access::all_in(task).into_iter().filter(|access| access.writes()).collect();
    let mut by_memory: FxHashMap<Value, Vec<Access>> = FxHashMap::default();
    for &write in &writes {
        by_memory.entry(write.memory()).or_default().push(write);
    }
    let contention = Contention::new(parallel, &by_memory, strided);
    let mut verdicts = FxHashMap::default();
    for atomic in writes.into_iter().filter(|write| write.is_atomic()) {
        match *verdicts.entry(atomic.memory()).or_insert_with_key(|&memory| contention.on(memory)) {
            Alias::Never => atomic.make_plain(),
            Alias::IfArgumentsOverlap if task.module().has(keys::DETERMINISTIC) => {
                if assume_disjoint(*task) {
                    atomic.make_plain();
                }
            }
            Alias::IfArgumentsOverlap => {
                task.set_disjoint(true);
                atomic.make_plain();
            }
            Alias::Possibly => {}
        }
    }
}

/// Whether two iterations of a loop can write one place.
struct Contention<'a, 'c> {
    parallel: qd::ParallelOp<'c>,
    writes: &'a FxHashMap<Value<'c>, Vec<Access<'c>>>,
    strided: &'a StridedArrays<'a>,
    /// An iteration that waits on a place relies on the order that its atomics give to other writes.
    awaited: FxHashSet<Value<'c>>,
    /// A callee's writes are out of sight.
    has_calls: bool,
    /// Threads that work together cannot all be left to one worker.
    needs_many_threads: bool,
}

impl<'a, 'c> Contention<'a, 'c> {
    fn new(
        parallel: qd::ParallelOp<'c>,
        writes: &'a FxHashMap<Value<'c>, Vec<Access<'c>>>,
        strided: &'a StridedArrays<'a>,
    ) -> Self {
        Self {
            parallel,
            writes,
            strided,
            awaited: parallel.find_all().into_iter().map(qd::VolatileLoadOp::memory).collect(),
            has_calls: parallel.contains(OpKind::FuncCall),
            needs_many_threads: parallel.holds_simt(),
        }
    }

    fn on(&self, memory: Value<'c>) -> Alias {
        if is_private_to(memory, *self.parallel) {
            return Alias::Never;
        }
        let has_own_elements = !memory.is_inside(*self.parallel)
            && !self.strided.contains(memory)
            && iterations_use_distinct_indices(&self.writes[&memory], self.parallel);
        if !has_own_elements || self.has_calls || self.awaited.contains(&memory) {
            return Alias::Possibly;
        }
        let others = self.writes.keys().filter(|&&other| other != memory);
        match others.map(|&other| alias(memory, other)).max().unwrap_or(Alias::Never) {
            Alias::IfArgumentsOverlap if self.needs_many_threads => Alias::Possibly,
            verdict => verdict,
        }
    }
}
