//! Rough costs of scalar code, in instructions.

use qd_dialect::{Block, Op, Value};

/// A load, an operation and a store.
pub const PLAIN_UPDATE: u64 = 3;

/// Whether the op becomes a call into the C library.
pub fn calls_libm(op: Op) -> bool {
    let name = op.name().strip_prefix("math.").unwrap_or(op.name());
    matches!(name, "sin" | "cos" | "tan" | "asin" | "acos" | "atan2" | "tanh" | "exp" | "log" | "powf" | "arith.remf")
}

/// Whether the op divides integers by a value that is not constant.
pub fn divides_integers(op: Op) -> bool {
    matches!(op.name(), "arith.divsi" | "arith.divui" | "arith.remsi" | "arith.remui")
        && op.operand(1).as_int().is_none()
}

/// The cost of an op, without what its regions hold.
pub fn of_op(op: Op) -> u64 {
    match op.name() {
        "arith.constant" | "scf.yield" | "qd.yield" | "arith.bitcast" => 0,
        "qd.atomic" | "qd.compare_swap" if op.ancestors().any(|outer| outer.has(super::EXCLUSIVE)) => PLAIN_UPDATE,
        // It drains the pipeline, where other instructions run several at a time.
        "qd.atomic" | "qd.compare_swap" => 60,
        "arith.divf" | "math.sqrt" | "math.rsqrt" => 4,
        _ if calls_libm(op) => 30,
        _ if divides_integers(op) => 10,
        _ => 1,
    }
}

pub fn constant_extent(lower: Value, upper: Value) -> Option<u64> {
    Some(upper.as_int()?.saturating_sub(lower.as_int()?).max(0) as u64)
}

/// An upper bound on the iterations of an `scf.for`, if it is a constant.
pub fn constant_trips(op: Op) -> Option<u64> {
    op.is("scf.for").then(|| constant_extent(op.operand(0), op.operand(1)))?
}

/// Whether an `scf.for` may have enough iterations for LLVM to vectorise it: 32 fill four registers of `f32`.
pub fn is_long(op: Op) -> bool {
    constant_trips(op).is_none_or(|trips| trips >= 32)
}

/// The cost of running a block once, if the code alone bounds it.
pub fn bound(block: Block) -> Option<u64> {
    sum(block, &of_op)
}

/// As [`bound`], with other costs for the ops.
pub fn sum<'c>(block: Block<'c>, of_op: &dyn Fn(Op<'c>) -> u64) -> Option<u64> {
    block.ops().into_iter().try_fold(0u64, |total, op| {
        let trips = match op.name() {
            "scf.for" => constant_trips(op)?,
            "scf.while" | "func.call" | "qd.parallel" => return None,
            _ => 1,
        };
        let inner = op.blocks().try_fold(0u64, |all, block| Some(all.saturating_add(sum(block, of_op)?)))?;
        Some(total.saturating_add(of_op(op)).saturating_add(inner.saturating_mul(trips)))
    })
}
