//! Finds the part of a parallel loop's body that must run in the order of the indices.
//!
//! It starts from the updates whose order shows, and takes in everything that depends on them: through a value, through
//! a branch, or through memory. The rest depends on none of it, so the rest of every iteration can run first.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Op, PassResult, Update, Value, keys, qd, scf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::{Effect, conflict, effects_of, may_alias};
use crate::analysis::alias::{Origin, origin};
use crate::analysis::tree::Fields;
use crate::support::calls;

/// A nest of inner loops with more iterations than this would take too much of the log. It is an estimate.
const MOST_TRIPS: u64 = 1024;

pub struct OrderedPart<'c> {
    pub parallel: qd::ParallelOp<'c>,
    /// The ops that move to it, those inside them included.
    ops: FxHashSet<Op<'c>>,
    /// The branches and short loops that hold such ops, and that both parts need.
    frames: FxHashSet<Op<'c>>,
    /// The results that only it has.
    values: FxHashSet<Value<'c>>,
}

/// How often a block runs in one iteration of the parallel loop, if every loop around it is short and has constant bounds.
pub fn trips_around(op: Op) -> Option<u64> {
    let mut loops = op.self_and_ancestors().take_while(|outer| !outer.is(QdParallel)).filter(|outer| outer.is_loop());
    loops.try_fold(1, |trips: u64, outer| {
        let counted = outer.dyn_cast::<scf::ForOp>().filter(|counted| counted.step().as_int() == Some(1))?;
        Some(trips.saturating_mul(counted.dimensions()[0].constant_extent()?)).filter(|&trips| trips <= MOST_TRIPS)
    })
}

pub fn is_blind_update(op: Op) -> bool {
    op.is(QdAtomic) && !op.result(0).is_used()
}

impl<'c> OrderedPart<'c> {
    pub fn of(parallel: qd::ParallelOp<'c>, fields: &Fields<'c>) -> PassResult<'c, Self> {
        let mut part =
            Self { parallel, ops: Default::default(), frames: Default::default(), values: Default::default() };
        let mut pending = roots(parallel)?;
        let mut untaken: FxHashMap<Effect, Vec<Op>> = FxHashMap::default();
        if !pending.is_empty() {
            for op in parallel.descendants() {
                effects_of(op, fields).into_iter().for_each(|effect| untaken.entry(effect).or_default().push(op));
            }
        }
        let mut seen = FxHashSet::default();
        while let Some(op) = pending.pop() {
            if !part.ops.insert(op) {
                continue;
            }
            pending.extend(op.blocks().flat_map(|block| block.ops()));
            pending.extend(part.frame(op));
            op.results().into_iter().for_each(|result| part.take_value(result, &mut pending));
            // A memory cannot pass through the log.
            let memories = op.operands().into_iter().filter(|value| value.ty().memory_kind().is_some());
            let inner = memories.filter(|memory| memory.is_inside(*parallel));
            pending.extend(inner.filter_map(|memory| memory.definition().or(memory.block().parent())));
            for effect in effects_of(op, fields).into_iter().filter(|&effect| seen.insert(effect)) {
                pending.extend(
                    untaken.extract_if(|&other, _| conflict(effect, other, *parallel)).flat_map(|(_, ops)| ops),
                );
            }
        }
        part.check_blocks()?;
        Ok(part)
    }

    pub fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    pub fn holds(&self, op: Op<'c>) -> bool {
        self.ops.contains(&op)
    }

    pub fn is_frame(&self, op: Op<'c>) -> bool {
        self.frames.contains(&op) && !self.holds(op)
    }

    /// Whether a value exists only in this part.
    pub fn computes(&self, value: Value<'c>) -> bool {
        self.values.contains(&value) || value.block().parent().is_some_and(|owner| self.holds(owner))
    }

    /// In program order.
    pub fn ops(&self) -> impl Iterator<Item = Op<'c>> {
        self.parallel.descendants().into_iter().filter(|&op| self.holds(op))
    }

    /// Marks the ops around one as frames. Returns one that cannot be a frame, and so has to move whole.
    fn frame(&mut self, op: Op<'c>) -> Option<Op<'c>> {
        for outer in op.ancestors().take_while(|outer| !outer.is(QdParallel)) {
            if outer.is_loop() && trips_around(outer).is_none() {
                return Some(outer);
            }
            if !self.frames.insert(outer) {
                break;
            }
        }
        None
    }

    fn take_value(&mut self, value: Value<'c>, pending: &mut Vec<Op<'c>>) {
        if !self.values.insert(value) {
            return;
        }
        for (user, position) in value.uses() {
            let owner = user.parent().expect("the loop at least");
            match user.kind() {
                // A term of a reduction, which either part can put into the log.
                QdYield => {}
                ScfYield if owner.is(ScfIf) => {
                    pending.extend(self.frame(user));
                    self.take_value(owner.result(position), pending);
                }
                ScfYield | ScfCondition => pending.push(owner),
                _ => pending.push(user),
            }
        }
    }

    /// The part runs as plain iterations, after the blocks have ended. So the threads of a block cannot rely on it.
    fn check_blocks(&self) -> PassResult<'c> {
        let has_barrier = self.parallel.contains(QdBarrier);
        let mut first_accesses = FxHashMap::default();
        for op in self.ops() {
            let may_cross_barrier = Access::of(op).is_some_and(|access| {
                let first = *first_accesses.entry(origin(access.memory())).or_insert(access);
                let is_like_first =
                    is_blind_update(op) && is_blind_update(first.op) && first.update() == access.update();
                has_barrier && first != access && !is_like_first && !access.memory().comes_from(QdLocal)
            });
            if op.is_simt() || may_cross_barrier {
                return Err(op.failure(
                    "with deterministic=True, the threads of a block cannot work together on something that depends on \
                     the order of atomics. Move those atomics to a loop of their own",
                ));
            }
        }
        Ok(())
    }
}

/// The ops whose order among iterations shows. Atomics that no other iteration contends for are plain by now.
fn roots<'c>(parallel: qd::ParallelOp<'c>) -> PassResult<'c, Vec<Op<'c>>> {
    let is_shared = |access: Access| access.memory().comes_from(QdShared);
    let ops = parallel.descendants();
    let accesses = ops.iter().filter_map(|&op| Access::of(op));
    let (shared, global): (Vec<_>, Vec<_>) = accesses.filter(|access| access.is_atomic()).partition(|&a| is_shared(a));
    // On a CPU, the threads of a block take their turns in a fixed order.
    if let Some(access) = shared.iter().find(|&&access| parallel.module().has(keys::GPU) && is_sensitive(access)) {
        return Err(access.op.failure(
            "with deterministic=True, a GPU allows an atomic on a shared array only for integers, with its result unused",
        ));
    }

    // Updates of integers commute only with those of their own kind.
    let kinds: FxHashSet<(Origin, _)> =
        global.iter().map(|access| (origin(access.memory()), access.update())).collect();
    let is_mixed = |&(memory, update): &(Origin<'c>, Option<Update>)| {
        kinds.iter().any(|&(other, other_update)| other_update != update && may_alias(memory, other, *parallel))
    };
    let mixed: FxHashSet<_> = kinds.iter().copied().filter(is_mixed).map(|(memory, _)| memory).collect();
    let atomics = global.into_iter().filter(|&access| is_sensitive(access) || mixed.contains(&origin(access.memory())));

    let functions = calls::definitions(parallel.module());
    let may_update = |op: Op| matches!(op.kind(), QdAtomic | QdCompareSwap | QdAppend | QdVolatileLoad);
    let calls_matter = functions.iter().any(|function| function.descendants().into_iter().any(may_update));
    let others = ops.into_iter().filter(|&op| match op.kind() {
        QdAppend => true,
        QdVolatileLoad => Access::of(op).is_some_and(|access| !is_shared(access)),
        FuncCall => calls_matter,
        _ => false,
    });
    Ok(atomics.map(|access| access.op).chain(others).collect())
}

/// Whether the order of an atomic shows even against itself.
fn is_sensitive(access: Access) -> bool {
    let Some(atomic) = access.op.dyn_cast::<qd::AtomicOp>() else { return true };
    let shows = atomic.result().ty().is_float() || atomic.result().is_used() || atomic.update() == Update::Exchange;
    shows && !atomic.any_order()
}
