//! Finds the loops whose batches can be adjacent elements, which one 128-bit access then moves.
//!
//! No vector op is made here. A batch starts at a multiple of four and goes through addresses whose low bits are
//! cleared, which changes nothing where the host has found them aligned. From that, LLVM's code generators for CUDA and
//! AMD know the alignment, and merge the four accesses.

use qd_dialect::OpKind::{ArithAndI, QdLoad, QdStore};
use qd_dialect::{Access, Builder, Compare, Value, qd};

use crate::analysis::affine::split_constant;
use crate::gpu::build::at_address;

/// The bytes of the widest access, which must be aligned to its size.
const ALIGNMENT: i64 = 16;

/// The arrays that a loop of one dimension goes through element by element.
pub struct ContiguousArrays<'c> {
    lower: Value<'c>,
    batch_size: i64,
    arrays: Vec<qd::SlotOp<'c>>,
}

impl<'c> ContiguousArrays<'c> {
    /// `None` unless every access either can be merged, or is to one place. Any other would be coalesced less well than
    /// it is in a batch of iterations that are far apart.
    pub fn of(parallel: qd::ParallelOp<'c>, batch_size: i64) -> Option<Self> {
        let &[index] = &parallel.indices()[..] else { return None };
        let is_invariant = |value: Value<'c>| value.definition().is_some_and(|op| !op.is_inside(*parallel));
        let mut arrays = Vec::new();
        for access in Access::all_in(*parallel).into_iter().filter(|access| !is_invariant(access.indices()[0])) {
            let (base, offset) = split_constant(access.indices()[0], 0..i32::MAX.into());
            let is_unconditional =
                access.op.parent() == Some(*parallel) && matches!(access.op.kind(), QdLoad | QdStore);
            let is_contiguous = is_unconditional && base == index && offset % batch_size == 0;
            let array = access.memory().definition()?.dyn_cast::<qd::SlotOp>().filter(|_| is_contiguous)?;
            if !arrays.contains(&array) {
                arrays.push(array);
            }
        }
        let is_outside = arrays.iter().all(|array| is_invariant(array.result()));
        (is_outside && !arrays.is_empty()).then(|| Self { lower: parallel.lower()[0], batch_size, arrays })
    }

    /// Whether an array, or the start of the loop, is not aligned.
    pub fn are_unaligned(&self, b: Builder<'c>) -> Value<'c> {
        let has_low_bits = |value, size: i64| b.compare_int(Compare::Ne, b.apply_int(ArithAndI, value, size - 1), 0);
        let addresses = self.arrays.iter().map(|&array| has_low_bits(address(b, array), ALIGNMENT));
        addresses.fold(has_low_bits(self.lower, self.batch_size), |any, one| b.or(any, one))
    }

    /// The loop's lower bound and each array, paired with an equal value that shows its alignment.
    pub fn aligned(&self, b: Builder<'c>) -> (Value<'c>, Vec<(Value<'c>, Value<'c>)>) {
        let aligned = |&array: &qd::SlotOp<'c>| {
            let start = b.apply_int(ArithAndI, address(b, array), -ALIGNMENT);
            (array.result(), at_address(b, start, array.result().ty().element()))
        };
        (b.apply_int(ArithAndI, self.lower, -self.batch_size), self.arrays.iter().map(aligned).collect())
    }
}

fn address<'c>(b: Builder<'c>, array: qd::SlotOp<'c>) -> Value<'c> {
    b.slot(array.slot() as usize, b.context().int(64))
}
