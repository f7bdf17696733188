//! Computing values of the original kernel again, with only the ops that they depend on.
//!
//! A replay writes tables and variables, but no array. It reads arrays as they are now.

use qd_dialect::{Access, Block, Builder, Mapping, Op, PassResult, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::is_local;
use crate::common::links::links;

pub struct Replay<'c> {
    original: Op<'c>,
    /// What each block argument and each result of an `scf` op may be.
    sources: FxHashMap<Value<'c>, Vec<Value<'c>>>,
    /// The accesses to arrays whose value has been needed again.
    pub reread: FxHashSet<Op<'c>>,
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
    match op.name() {
        "scf.for" => op.operands()[..3].to_vec(),
        "scf.while" => vec![op.body(0).terminator().operand(0)],
        _ => op.operands(),
    }
}

impl<'c> Slice<'c> {
    fn covers(&self, op: Op<'c>) -> bool {
        let mut outwards = op.self_and_ancestors().take_while(|op| !op.is("qd.kernel"));
        outwards.find(|op| op.block() == self.block).is_some_and(|top| self.only.is_none_or(|only| only == top))
    }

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
}

impl<'c> Replay<'c> {
    pub fn of(original: Op<'c>) -> Self {
        let mut sources: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for link in original.descendants().into_iter().flat_map(links) {
            sources.entry(link.target).or_default().push(link.source);
        }
        Self { original, sources, reread: FxHashSet::default() }
    }

    /// The uses of an original value in new code, which have yet to be given a replayed one.
    pub fn wanted(&self, value: Value<'c>) -> Vec<(Op<'c>, usize)> {
        value.uses().into_iter().filter(|(user, _)| !user.is_inside(self.original)).collect()
    }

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
            for (user, _) in if is_local(value) { value.uses() } else { Vec::new() } {
                if Access::of(user).is_some_and(Access::writes) && slice.covers(user) {
                    slice.keep(user, &mut pending);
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
        for op in ops.into_iter().filter(|op| slice.ops.contains(op)) {
            if op.region_count() > 0 {
                self.copy_regions(b.located(op.location()), op, slice, mapping)?;
            } else {
                self.require_repeatable(op, slice)?;
                mapping.clone_op(b, op);
            }
        }
        Ok(())
    }

    fn require_repeatable(&mut self, op: Op<'c>, slice: &Slice<'c>) -> PassResult<'c> {
        let what = match op.name() {
            "qd.load" if !is_local(op.operand(0)) => {
                self.reread.insert(op);
                return Ok(());
            }
            "qd.load" | "qd.local" | "qd.is_active" | "qd.length" => return Ok(()),
            _ if op.is_pure() || !op.results().iter().any(|result| slice.values.contains(result)) => return Ok(()),
            "qd.random" => "random number",
            "qd.atomic" | "qd.compare_swap" => "result of an atomic update",
            _ => "value",
        };
        Err(op.failure(format!(
            "the gradient needs this {what}, and cannot compute it again. Have an earlier kernel store it in an array"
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
        let after =
            |fixed: usize, kept: &[usize]| (0..fixed).chain(kept.iter().map(|at| at + fixed)).collect::<Vec<_>>();
        let (results, arguments) = (op.results(), op.body(0).arguments());
        // The positions to keep among the operands, the results, and each block's arguments and terminator.
        let (operands, kept, blocks) = match op.name() {
            "scf.if" => {
                let kept = slice.positions(&results, &results);
                (vec![0], kept.clone(), vec![(vec![], kept); 2])
            }
            "scf.for" => {
                let kept = slice.positions(&results, &arguments[1..]);
                (after(3, &kept), kept.clone(), vec![(after(1, &kept), kept)])
            }
            "scf.while" => {
                let (state, kept) =
                    (slice.positions(&arguments, &arguments), slice.positions(&results, &op.body(1).arguments()));
                (state.clone(), kept.clone(), vec![(state.clone(), after(1, &kept)), (kept, state)])
            }
            _ => (after(op.operand_count(), &[]), vec![], vec![(after(arguments.len(), &[]), vec![])]),
        };
        let pick =
            |values: Vec<Value<'c>>, positions: &[usize]| positions.iter().map(|&at| values[at]).collect::<Vec<_>>();
        let results = pick(results, &kept);
        let types: Vec<_> = results.iter().map(|result| result.ty()).collect();
        let copy = b.copy(op, &mapping.get_all(&pick(op.operands(), &operands)), &types);
        for (region, (block, (arguments, yielded))) in op.blocks().zip(blocks).enumerate() {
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
