//! Rewrites the arithmetic on reals that targets do differently, in terms of what they all round alike.
//!
//! ```mlir
//! %y = math.sin %x : f32                  a reduction of the range, and a polynomial
//! %r = math.rsqrt %x                =>    %r = 1 / sqrt(%x)
//! %m = arith.maxnumf %x, %y               %m = arith.maxnumf (%x + 0), (%y + 0)
//! ```
//!
//! What is left are sums, products, quotients and square roots. Functions of `f64` stay with each target's library.

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, Op, Pass, PassResult, Update, Value, keys, scf};
use rustc_hash::FxHashSet;

use crate::analysis::reduction::Reduction;
use crate::support::reals::{Reals, half_power, in_single};
use crate::support::rounding::is_transcendental;

pub const PASS: Pass =
    Pass::new("qd-make-math-portable", "In a deterministic module, expand what targets round differently", run);

fn run(module: Op) -> PassResult {
    if !module.has(keys::DETERMINISTIC) {
        return Ok(());
    }
    for op in module.descendants() {
        if let Some(value) = expand(op) {
            op.replace_with(&[value]);
        }
    }
    drop_signs_of_zeros(module);
    Ok(())
}

fn expand(op: Op) -> Option<Value> {
    let (b, operands) = (op.kind().is_arithmetic().then(|| Builder::before(op))?, op.operands());
    Some(match op.kind() {
        MathRsqrt => b.apply(ArithDivF, &[b.float(operands[0].ty(), 1.0), b.apply(MathSqrt, &operands)]),
        MathFma => b.add(b.mul(operands[0], operands[1]), operands[2]),
        MathPowF if operands[1].as_float() == Some(0.5) => half_power(b, operands[0]),
        kind if is_transcendental(op) && operands[0].ty().bits() <= 32 => {
            in_single(b, &operands, |wide| Reals::new(b, wide[0].ty(), false).apply(kind, wide))
        }
        _ => return None,
    })
}

/// The minimum or the maximum of -0 and +0 may be either. Adding +0 turns the first into the second.
fn drop_signs_of_zeros<'c>(module: Op<'c>) {
    let is_extreme = |op: &Op| matches!(op.kind(), ArithMinNumF | ArithMaxNumF);
    let extremes: Vec<_> = module.descendants().into_iter().filter(is_extreme).collect();
    let mut is_never_minus_zero: FxHashSet<Value> = extremes.iter().map(|op| op.result(0)).collect();
    // A running extreme is mended once, before its loop, so that it stays a reduction that can be vectorised.
    for counted in module.find_all::<scf::ForOp>() {
        for (position, running) in counted.iter_args().into_iter().enumerate().filter(|(_, arg)| arg.ty().is_float()) {
            if Reduction::of(counted, position).is_some_and(|found| matches!(found.update, Update::Min | Update::Max)) {
                add_zero(*counted, counted.operand_count() - counted.result_count() + position);
                is_never_minus_zero.insert(running);
            }
        }
    }
    for op in extremes {
        (0..2).filter(|&at| !is_never_minus_zero.contains(&op.operand(at))).for_each(|at| add_zero(op, at));
    }
}

fn add_zero(user: Op, position: usize) {
    let (b, value) = (Builder::before(user), user.operand(position));
    user.set_operand(position, b.add(value, b.float(value.ty(), 0.0)));
}
