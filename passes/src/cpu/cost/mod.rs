//! Rough costs of scalar code, in the units of [`table`].

pub mod table;

use qd_dialect::OpKind::*;
use qd_dialect::{Block, Op, TypedOp, keys, scf};

use crate::support::rounding::is_transcendental;

/// Whether the op becomes a call into the C library.
pub fn calls_libm(op: Op) -> bool {
    is_transcendental(op) || op.is(ArithRemF)
}

/// Whether the op divides integers by a value that is not constant.
pub fn divides_integers(op: Op) -> bool {
    matches!(op.kind(), ArithDivSI | ArithDivUI | ArithRemSI | ArithRemUI) && op.operand(1).as_int().is_none()
}

/// Whether only one worker thread runs an op, so that an atomic there becomes a plain update.
pub fn is_exclusive(op: Op) -> bool {
    op.ancestors().any(|outer| outer.has(keys::EXCLUSIVE))
}

/// The cost of an op, without what its regions hold.
pub fn of_op(op: Op) -> u64 {
    match op.kind() {
        ArithConstant | ScfYield | QdYield | ArithBitcast => 0,
        QdAtomic | QdCompareSwap if is_exclusive(op) => table::PLAIN_UPDATE,
        QdAtomic | QdCompareSwap => table::ATOMIC,
        ArithDivF | MathSqrt | MathRsqrt => table::FLOAT_DIVISION,
        _ if calls_libm(op) => table::LIBRARY_CALL,
        _ if divides_integers(op) => table::INTEGER_DIVISION,
        _ => 1,
    }
}

/// An upper bound on the iterations of a loop, if it is a constant.
pub fn constant_trips(counted: scf::ForOp) -> Option<u64> {
    counted.dimensions()[0].constant_extent()
}

/// Whether a loop may have enough iterations for LLVM to vectorise it: 32 fill four registers of `f32`.
pub fn is_long(counted: scf::ForOp) -> bool {
    constant_trips(counted).is_none_or(|trips| trips >= 32)
}

/// The cost of running a block once, if the code alone bounds it.
pub fn bound(block: Block) -> Option<u64> {
    sum(block, &of_op)
}

/// As [`bound`], with other costs for the ops.
pub fn sum<'c>(block: Block<'c>, of_op: &dyn Fn(Op<'c>) -> u64) -> Option<u64> {
    let mut total = 0u64;
    for op in block.ops() {
        let trips = match op.typed() {
            TypedOp::ScfFor(counted) => constant_trips(counted)?,
            TypedOp::ScfWhile(_) | TypedOp::FuncCall(_) | TypedOp::QdParallel(_) => return None,
            _ => 1,
        };
        total = total.saturating_add(of_op(op));
        for inner in op.blocks() {
            total = total.saturating_add(sum(inner, of_op)?.saturating_mul(trips));
        }
    }
    Some(total)
}
