//! Under fast math, builds `f32` quotients and square roots from the device's estimates and one correction.
//!
//! ```mlir
//!                                                   %r = llvm.nvvm.rcp.approx.ftz.f(%y)
//! %q = arith.divf %x, %y fastmath<afn>      =>      %guess = %x * %r
//!                                                   %q = fma(fma(-%guess, %y, %x), %r, %guess)
//! ```
//!
//! The exact instructions branch for rare operands, which keeps the assembler from overlapping the rounds of a loop.
//! These forms have no branch, and a result that `f32` can hold still comes out exactly.

use qd_dialect::OpKind::ArithNegF;
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, TypedOp, Value};

use super::memory::intrinsic;
use crate::gpu::invariants::TARGET_TAKES_PTX;
use crate::support::rounding::may_approximate;

pub const PASS: Pass =
    Pass::new("qd-estimates-to-nvvm", "Divide and take roots of f32 without branches, under fast math", run)
        .requiring(&[TARGET_TAKES_PTX])
        .creating("nvvm");

fn run(module: Op) -> PassResult {
    let single = module.context().float(32);
    for op in module.descendants() {
        let applies = || op.result(0).ty() == single && may_approximate(op);
        let replacement = match op.typed() {
            TypedOp::ArithDivF(division) if applies() => quotient(Builder::before(op), division.lhs(), division.rhs()),
            TypedOp::MathSqrt(_) if applies() => root(Builder::before(op), op.operand(0)),
            _ => continue,
        };
        op.replace_with(&[replacement]);
    }
    Ok(())
}

fn estimate<'c>(b: Builder<'c>, function: &str, x: Value<'c>) -> Value<'c> {
    intrinsic(b, &format!("llvm.nvvm.{function}.approx.ftz.f"), &[x], &[x.ty()]).result(0)
}

/// `guess + (x - guess * factor) * slope`, with the difference taken exactly.
fn corrected<'c>(b: Builder<'c>, x: Value<'c>, guess: Value<'c>, factor: Value<'c>, slope: Value<'c>) -> Value<'c> {
    let fused = |operands: [Value<'c>; 3]| intrinsic(b, "llvm.fma", &operands, &[x.ty()]).result(0);
    fused([fused([b.apply(ArithNegF, &[guess]), factor, x]), slope, guess])
}

fn quotient<'c>(b: Builder<'c>, x: Value<'c>, y: Value<'c>) -> Value<'c> {
    let number = |value| b.float(x.ty(), value);
    // The reciprocal of the largest numbers would be flushed.
    let is_huge = b.compare(Compare::Gt, intrinsic(b, "llvm.fabs", &[y], &[y.ty()]).result(0), number(2f64.powi(125)));
    let scale = b.select(is_huge, number(0.125), number(1.0));
    let (x, y) = (b.mul(x, scale), b.mul(y, scale));
    let reciprocal = estimate(b, "rcp", y);
    let guess = b.mul(x, reciprocal);
    let better = corrected(b, x, guess, y, reciprocal);
    // The correction turns an infinity into NaN, and loses the sign of a zero.
    b.select(b.or(b.compare(Compare::Lt, better, guess), b.compare(Compare::Gt, better, guess)), better, guess)
}

fn root<'c>(b: Builder<'c>, x: Value<'c>) -> Value<'c> {
    let reciprocal = estimate(b, "rsqrt", x);
    let (guess, half) = (b.mul(x, reciprocal), b.mul(reciprocal, b.float(x.ty(), 0.5)));
    // Only for zero and infinity, which are their own roots, is the reciprocal its own half.
    b.select(b.compare(Compare::Eq, reciprocal, half), x, corrected(b, x, guess, guess, half))
}
