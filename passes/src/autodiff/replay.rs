//! Computing values of the original kernel again, with only the ops that they depend on.
//!
//! A replay writes tables and variables, but no array. It reads arrays as they are now, which is right only if
//! nothing has overwritten what the original read. So it notes those reads, for [`hazards`](super::hazards) to check.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Block, Builder, Mapping, Op, PassResult, TypedOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::variables::is_local;
use crate::support::region_edges::region_edges;

pub struct Replay<'c> {
    original: Op<'c>,
    /// What each block argument and each result of an `scf` op may be.
    sources: FxHashMap<Value<'c>, Vec<Value<'c>>>,
    /// The accesses to arrays whose value has been needed again.
    pub reread: FxHashSet<Op<'c>>,
    /// For each value that is not to be computed again, an earlier one of its block that is equal.
    substitutes: FxHashMap<Value<'c>, Value<'c>>,
    /// Those of them that have been needed.
    pub substituted: FxHashSet<Value<'c>>,
}

/// Some ops of a block and of the blocks inside, and those of their values that matter.
pub struct Slice<'c> {
    block: Block<'c>,
    /// Restricts the slice to one op of the block.
    only: Option<Op<'c>>,
    pub ops: FxHashSet<Op<'c>>,
    values: FxHashSet<Value<'c>>,
}

/// The values that decide whether, and how often, an op runs its regions; or all that a plain op uses.
fn inputs(op: Op) -> Vec<Value> {
    match op.typed() {
        TypedOp::ScfFor(counted) => vec![counted.lower_bound(), counted.upper_bound(), counted.step()],
        TypedOp::ScfWhile(conditional) => vec![conditional.condition_op().condition()],
        _ => op.operands(),
    }
}

/// What the copy of an op with regions keeps, as positions among its operands and its results.
struct Kept {
    operands: Vec<usize>,
    results: Vec<usize>,
    /// For each block, the positions among its arguments and among the operands of its terminator.
    blocks: Vec<(Vec<usize>, Vec<usize>)>,
}

/// The first `fixed` positions, and then the `kept` ones of those that follow.
fn after_fixed(fixed: usize, kept: &[usize]) -> Vec<usize> {
    (0..fixed).chain(kept.iter().map(|position| position + fixed)).collect()
}

fn pick<'c>(values: Vec<Value<'c>>, positions: &[usize]) -> Vec<Value<'c>> {
    positions.iter().map(|&position| values[position]).collect()
}

impl<'c> Slice<'c> {
    /// Whether an op is in the part of the kernel that the slice is taken from.
    fn covers(&self, op: Op<'c>) -> bool {
        let mut outwards = op.self_and_ancestors().take_while(|op| !op.is(QdKernel));
        outwards.find(|op| op.block() == self.block).is_some_and(|top| self.only.is_none_or(|only| only == top))
    }

    /// Adds an op and those around it, and queues the values that they need.
    fn keep(&mut self, op: Op<'c>, pending: &mut Vec<Value<'c>>) {
        let mut next = Some(op);
        while let Some(op) = next.filter(|&op| self.ops.insert(op)) {
            pending.extend(inputs(op));
            next = op.parent().filter(|_| op.block() != self.block);
        }
    }

    /// The positions at which one of two lists has a value that matters.
    fn positions(&self, first: &[Value<'c>], second: &[Value<'c>]) -> Vec<usize> {
        (0..first.len()).filter(|&at| self.values.contains(&first[at]) || self.values.contains(&second[at])).collect()
    }

    /// What matters of an `scf` op or a parallel loop.
    fn kept_of(&self, op: Op<'c>) -> Kept {
        let results = op.results();
        match op.typed() {
            TypedOp::ScfIf(_) => {
                let kept = self.positions(&results, &results);
                Kept { operands: vec![0], blocks: vec![(vec![], kept.clone()); 2], results: kept }
            }
            TypedOp::ScfFor(counted) => {
                let kept = self.positions(&results, &counted.iter_args());
                let body = (after_fixed(1, &kept), kept.clone());
                Kept { operands: after_fixed(3, &kept), results: kept, blocks: vec![body] }
            }
            TypedOp::ScfWhile(conditional) => {
                let arguments = conditional.before().arguments();
                let state = self.positions(&arguments, &arguments);
                let passed = self.positions(&results, &conditional.after().arguments());
                let blocks = vec![(state.clone(), after_fixed(1, &passed)), (passed.clone(), state.clone())];
                Kept { operands: state, results: passed, blocks }
            }
            _ => {
                let body = (after_fixed(op.body(0).argument_count(), &[]), vec![]);
                Kept { operands: after_fixed(op.operand_count(), &[]), results: vec![], blocks: vec![body] }
            }
        }
    }
}

impl<'c> Replay<'c> {
    pub fn of(original: Op<'c>, substitutes: FxHashMap<Value<'c>, Value<'c>>) -> Self {
        let mut sources: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for edge in original.descendants().into_iter().flat_map(region_edges) {
            sources.entry(edge.target).or_default().push(edge.source);
        }
        Self { original, sources, reread: FxHashSet::default(), substitutes, substituted: FxHashSet::default() }
    }

    /// The uses of an original value in new code, which have yet to be given a replayed one.
    pub fn wanted(&self, value: Value<'c>) -> Vec<(Op<'c>, usize)> {
        value.uses().into_iter().filter(|(user, _)| !user.is_inside(self.original)).collect()
    }

    /// Makes the [wanted](Self::wanted) uses of an original value use a replayed one.
    pub fn supply(&self, value: Value<'c>, replayed: Value<'c>) {
        self.wanted(value).into_iter().for_each(|(user, position)| user.set_operand(position, replayed));
    }

    /// The accesses to original tables among some new ops, and inside them.
    pub fn table_accesses(&self, ops: Vec<Op<'c>>) -> Vec<Access<'c>> {
        let accesses = ops.into_iter().flat_map(|op| Access::of(op).into_iter().chain(Access::all_in(op)));
        accesses.filter(|access| is_local(access.memory()) && access.memory().is_inside(self.original)).collect()
    }

    /// What it takes, within a block or within `only` one of its ops, to compute some values and to run some ops.
    pub fn slice(
        &self,
        block: Block<'c>,
        only: Option<Op<'c>>,
        mut pending: Vec<Value<'c>>,
        ops: &[Op<'c>],
    ) -> Slice<'c> {
        let mut slice = Slice { block, only, ops: FxHashSet::default(), values: FxHashSet::default() };
        ops.iter().for_each(|&op| slice.keep(op, &mut pending));
        while let Some(value) = pending.pop() {
            if !slice.values.insert(value) {
                continue;
            }
            if let Some(&substitute) = self.substitutes.get(&value) {
                pending.extend(substitute.definition().is_some_and(|op| slice.covers(op)).then_some(substitute));
                continue;
            }
            // What a table holds may depend on any write to it.
            if is_local(value) {
                for (user, _) in value.uses() {
                    if Access::of(user).is_some_and(Access::writes) && slice.covers(user) {
                        slice.keep(user, &mut pending);
                    }
                }
            }
            if let Some(owner) = value.definition().or_else(|| value.block().parent()).filter(|&op| slice.covers(op)) {
                slice.keep(owner, &mut pending);
                pending.extend(self.sources.get(&value).into_iter().flatten());
            }
        }
        slice
    }

    /// Copies a slice. Where the copy needs a value from outside the slice, it uses the original.
    pub fn emit(&mut self, b: Builder<'c>, slice: &Slice<'c>) -> PassResult<'c, Mapping<'c>> {
        let mut mapping = Mapping::default();
        self.copy_all(b, slice.only.map_or_else(|| slice.block.statements(), |op| vec![op]), slice, &mut mapping)?;
        Ok(mapping)
    }

    fn copy_all(
        &mut self,
        b: Builder<'c>,
        ops: Vec<Op<'c>>,
        slice: &Slice<'c>,
        mapping: &mut Mapping<'c>,
    ) -> PassResult<'c> {
        for op in ops {
            if !slice.ops.contains(&op) {
                self.substitute(op, slice, mapping);
            } else if op.region_count() > 0 {
                self.copy_regions(b.located(op.location()), op, slice, mapping)?;
            } else {
                self.require_repeatable(op, slice)?;
                mapping.clone_op(b, op);
            }
        }
        Ok(())
    }

    /// Maps the results that are needed of an op that is not copied.
    fn substitute(&mut self, op: Op<'c>, slice: &Slice<'c>, mapping: &mut Mapping<'c>) {
        if self.substitutes.is_empty() {
            return;
        }
        for result in op.results().into_iter().filter(|result| slice.values.contains(result)) {
            mapping.insert(result, mapping.get(self.substitutes[&result]));
            self.substituted.insert(result);
        }
    }

    /// Refuses an op whose result is needed, and would be another if the op ran again.
    fn require_repeatable(&mut self, op: Op<'c>, slice: &Slice<'c>) -> PassResult<'c> {
        let what = match op.kind() {
            QdLoad if !is_local(op.operand(0)) => {
                self.reread.insert(op);
                return Ok(());
            }
            QdShared | QdShuffle | QdBallot => "value from another thread",
            QdLoad | QdLocal | QdIsActive | QdActiveRun | QdLength => return Ok(()),
            _ if op.is_pure() || !op.results().iter().any(|result| slice.values.contains(result)) => return Ok(()),
            QdRandom => "random number",
            QdAtomic | QdCompareSwap => "result of an atomic update",
            _ => "value",
        };
        Err(op.failure(format!(
            "the gradient needs this {what}, and cannot compute it again. Launch the kernel under qd.ad.Tape, or have \
             an earlier kernel store it in an array"
        )))
    }

    /// Copies an `scf` op or a parallel loop, without the values that it carries in vain.
    fn copy_regions(
        &mut self,
        b: Builder<'c>,
        op: Op<'c>,
        slice: &Slice<'c>,
        mapping: &mut Mapping<'c>,
    ) -> PassResult<'c> {
        let kept = slice.kept_of(op);
        let results = pick(op.results(), &kept.results);
        let types: Vec<_> = results.iter().map(|result| result.ty()).collect();
        let copy = b.copy(op, &mapping.get_all(&pick(op.operands(), &kept.operands)), &types);
        for (region, (block, (arguments, yielded))) in op.blocks().zip(kept.blocks).enumerate() {
            let b = b.append_to(copy.region(region).add_block(&[]));
            for argument in pick(block.arguments(), &arguments) {
                mapping.insert(argument, b.block().add_argument(argument.ty()));
            }
            self.copy_all(b, block.statements(), slice, mapping)?;
            b.copy(block.terminator(), &mapping.get_all(&pick(block.terminator().operands(), &yielded)), &[]);
        }
        mapping.insert_all(&results, &copy.results());
        Ok(())
    }
}
