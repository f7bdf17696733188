//! Rough costs of scalar code, in the units of [`table`].

pub mod table;
pub mod vector;

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Block, Dimension, Op, TypedOp, keys, qd, scf};

use crate::analysis::affine::split_constant;
use crate::support::rounding::{is_transcendental, may_approximate};

/// Whether the op becomes a call into the C library.
pub fn calls_libm(op: Op) -> bool {
    is_transcendental(op) || op.is(ArithRemF)
}

/// The name of an op's function in the C library, for `f64`, if a vector of the op will be one call.
pub fn vector_function(op: Op, cpu: &qd::CpuAttr) -> Option<&'static str> {
    let name = match op.kind() {
        MathSin => "sin",
        MathCos => "cos",
        MathTan => "tan",
        MathAsin => "asin",
        MathAcos => "acos",
        MathAtan2 => "atan2",
        MathTanh => "tanh",
        MathExp => "exp",
        MathLog => "log",
        MathPowF => "pow",
        _ => return None,
    };
    (!cpu.vector_math.is_empty() && op.result(0).ty().bits() >= 32 && may_approximate(op)).then_some(name)
}

/// AVX-512 and NEON have 32, and SSE and AVX2 16. Of these, only the width tells AVX-512 apart, so NEON gets too few.
pub fn vector_registers(cpu: &qd::CpuAttr) -> usize {
    if cpu.vector_bits == 512 { 32 } else { 16 }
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

/// The length of a range whose ends are constants, or a constant apart. The second kind is empty if its end wraps around.
pub fn constant_count(range: Dimension) -> Option<u64> {
    let [(lower, from), (upper, to)] = [range.lower, range.upper].map(|end| split_constant(end, 0..1 << 24));
    range.constant_extent().or_else(|| (lower == upper && from == 0 && to > 0).then_some(to as u64))
}

/// An upper bound on the iterations of a loop, if it is a constant.
pub fn constant_trips(counted: scf::ForOp) -> Option<u64> {
    constant_count(counted.dimensions()[0])
}

/// An upper bound on the iterations of a loop of one dimension, if the code has one.
pub fn max_trips(op: Op) -> Option<u64> {
    let stated = op.dyn_cast().and_then(qd::ParallelOp::max_trips).map(|trips| trips as u64);
    stated.or_else(|| constant_count(*op.dimensions().first()?))
}

/// How many iterations the model takes an op to have. A branch has one.
pub fn expected_trips(op: Op) -> f64 {
    let guess = || {
        if op.enclosing_loops().next().is_none() || op.is(QdParallel) {
            table::TOP_LEVEL_TRIPS
        } else {
            table::USUAL_TRIPS
        }
    };
    if op.is_loop() { max_trips(op).unwrap_or_else(guess).max(1) as f64 } else { 1.0 }
}

/// Each block of an op, and how often the model takes it to run when the op runs once.
pub fn expected_runs<'c>(op: Op<'c>) -> impl Iterator<Item = (Block<'c>, f64)> {
    op.blocks().enumerate().map(move |(position, block)| match op.kind() {
        ScfIf if op.has(keys::UNLIKELY) => (block, position as f64),
        ScfIf => (block, table::SHARE_OF_BRANCH),
        _ => (block, expected_trips(op)),
    })
}

/// The cost of running a block once, if the code alone bounds it.
pub fn bound(block: Block) -> Option<u64> {
    sum(block, &of_op)
}

/// How many times as long an iteration takes with its atomics as with plain updates, if the code alone bounds both.
///
/// An atomic under a branch may be rare, so it does not count.
pub fn slowdown_by_atomics(parallel: qd::ParallelOp) -> Option<f64> {
    let cost_if = |is_plain: fn(Op) -> bool| {
        let is_plain_update = |op| Access::of(op).is_some_and(Access::is_atomic) && is_plain(op);
        sum(parallel.body(), &|op| if is_plain_update(op) { table::PLAIN_UPDATE } else { of_op(op) })
    };
    let is_conditional = |op: Op| op.ancestors().any(|outer| outer.is(ScfIf));
    Some(cost_if(is_conditional)? as f64 / cost_if(|_| true)? as f64)
}

/// As [`bound`], with other costs for the ops.
fn sum<'c>(block: Block<'c>, of_op: &dyn Fn(Op<'c>) -> u64) -> Option<u64> {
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
