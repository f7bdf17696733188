//! Whether one iteration of a serial loop can touch memory that another writes. It works before layouts are lowered.
//!
//! The test is that of a batched simulator. Each memory that the loop writes must have an axis on which every access, read
//! or write, has one and the same index, which differs from each iteration to the next. Every iteration then has a slice
//! of that memory to itself, whatever the other indices are.

use qd_dialect::OpKind::{QdLocal, QdVolatileLoad};
use qd_dialect::{Access, Op, Value, scf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::affine::{Affine, split_constant};
use super::alias::{Alias, Origin, StridedArrays, is_private_to, origin, worst_alias};
use super::tree::{quantised_fields, sparse_fields};

/// An index with a larger step could wrap around to the same value within the iterations that are run side by side.
const LARGEST_STEP: i64 = 1 << 16;
/// How many ops an index is followed through.
const DEEPEST_INDEX: usize = 8;

/// What the iterations of a loop may have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence<'c> {
    None,
    /// Nothing, unless two arguments overlap.
    IfArgumentsOverlap,
    /// An element of this memory.
    Through(Value<'c>),
    /// The effects of an op that is no access, such as a print or a call.
    Effect(Op<'c>),
}

/// What the analysis must know of a module's declarations.
pub struct Memories<'c> {
    strided: StridedArrays<'c>,
    sparse_or_quantised: FxHashSet<&'c str>,
}

impl<'c> Memories<'c> {
    pub fn of(module: Op<'c>) -> Self {
        let sparse_or_quantised = &sparse_fields(module) | &quantised_fields(module);
        Self { strided: StridedArrays::of(module), sparse_or_quantised }
    }

    /// Whether an access touches only a scalar that no other index leads to. Two indices of a strided array may be one
    /// place, a write to a sparse field may activate a whole block, and quantised numbers share their words.
    pub fn has_separate_elements(&self, memory: Value<'c>) -> bool {
        !self.strided.contains(memory)
            && memory.symbol().is_none_or(|symbol| !self.sparse_or_quantised.contains(symbol))
    }

    pub fn dependence_in(&self, counted: scf::ForOp<'c>) -> Dependence<'c> {
        let mut accesses = Vec::new();
        for op in counted.descendants() {
            match Access::of(op) {
                Some(_) if op.is(QdVolatileLoad) => return Dependence::Effect(op),
                Some(access) if origin(access.memory()) == Origin::Log => {}
                Some(access) if !is_private_to(access.memory(), *counted) => accesses.push(access),
                None if op.region_count() == 0 && !op.is(QdLocal) && !op.is_pure() => return Dependence::Effect(op),
                _ => {}
            }
        }
        let mut by_origin: FxHashMap<Origin, Vec<Access>> = FxHashMap::default();
        for &access in &accesses {
            by_origin.entry(origin(access.memory())).or_default().push(access);
        }

        let (mut dependence, mut seen) = (Dependence::None, FxHashSet::default());
        for write in accesses.iter().filter(|access| access.writes()) {
            let (memory, written) = (write.memory(), origin(write.memory()));
            if !seen.insert(written) {
                continue;
            }
            let others = by_origin.keys().copied().filter(|&other| other != written || other == Origin::Unknown);
            match worst_alias(written, others) {
                Alias::Possibly => return Dependence::Through(memory),
                _ if !self.has_slice_for_each_iteration(&by_origin[&written], counted) => {
                    return Dependence::Through(memory);
                }
                Alias::IfArgumentsOverlap => dependence = Dependence::IfArgumentsOverlap,
                Alias::Never => {}
            }
        }
        dependence
    }

    /// `accesses` are all those to one memory.
    fn has_slice_for_each_iteration(&self, accesses: &[Access<'c>], counted: scf::ForOp<'c>) -> bool {
        if !self.has_separate_elements(accesses[0].memory()) {
            return false;
        }
        let indices: Vec<_> = accesses.iter().map(|access| access.indices()).collect();
        let parts = |index| split_constant(index, i64::MIN..i64::MAX);
        (0..indices[0].len()).any(|axis| {
            let (base, constant) = parts(indices[0][axis]);
            step_of(base, counted, DEEPEST_INDEX)
                .is_some_and(|step| (1..=LARGEST_STEP).contains(&step.saturating_abs()))
                && indices.iter().all(|of_access| parts(of_access[axis]) == (base, constant))
        })
    }
}

/// How much a value grows with each iteration, if it depends only on the loop's index and on values from outside the loop.
fn step_of<'c>(value: Value<'c>, counted: scf::ForOp<'c>, depth: usize) -> Option<i64> {
    if value == counted.index() {
        return counted.step().as_int();
    }
    if !value.is_inside(*counted) {
        return Some(0);
    }
    let depth = depth.checked_sub(1)?;
    Affine::of_value(value)?.step(|term| step_of(term, counted, depth))
}
