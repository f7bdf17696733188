//! Makes every choice that fast math allows, and leaves strict ops.
//!
//! ```mlir
//! %p = arith.mulf %a, %b fastmath<fast>         %s = math.fma %a, %b, %c
//! %s = arith.addf %p, %c fastmath<fast>    =>   %e = math.exp %s fastmath<afn>
//! %e = math.exp %s fastmath<fast>
//! ```
//!
//! The choices depend on the ops around, such as on how often a product is used. So a kernel and the copy that is
//! differentiated must reach this pass by the same passes. A gradient kernel comes here a second time, when only the
//! arithmetic on its adjoints still has flags.

use qd_dialect::{Builder, FastMath, Op, Pass, PassResult, arith, keys, qd};

use super::fuse::Fuser;
use crate::support::rounding::{has_quicker_form, is_undecided};
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-decide-rounding", "Use the freedom of fast math once, and leave strict ops", run);

fn run(module: Op) -> PassResult {
    // Targets differ in what they can fuse and estimate, so a deterministic module takes none of that freedom.
    let is_free = !module.has(keys::DETERMINISTIC);
    if is_free && target::has_fma(module) {
        module.find_all::<arith::AddFOp>().into_iter().filter(|sum| is_undecided(**sum)).for_each(drop_zero_term);
        module.find_all::<arith::DivFOp>().into_iter().filter(|op| is_undecided(**op)).for_each(use_exact_reciprocal);
        let mut fuser = Fuser::default();
        module.descendants().into_iter().for_each(|op| fuser.visit(op));
    }

    let mut was_fast = false;
    for op in module.descendants() {
        if is_undecided(op) {
            op.set_fast_math(if is_free && has_quicker_form(op) { FastMath::APPROXIMATE } else { FastMath::NONE });
            was_fast = true;
        } else if let Some(atomic) = op.dyn_cast::<qd::AtomicOp>().filter(|atomic| atomic.fast()) {
            atomic.set_fast(false);
            was_fast = true;
        }
    }
    if is_free && was_fast {
        module.set_flag(keys::FAST_MATH, true);
    }
    Ok(())
}

/// Sums often start from zero. Adding that changes nothing but the sign of a negative zero.
fn drop_zero_term(sum: arith::AddFOp) {
    if let Some(zero) = (0..2).find(|&position| sum.operand(position).as_float() == Some(0.0)) {
        sum.replace_with(&[sum.operand(1 - zero)]);
    }
}

/// Only for a power of two does multiplying by the reciprocal give the same: `41 * (1 / 41)` is not 1.
fn use_exact_reciprocal(quotient: arith::DivFOp) {
    /// The powers of two whose reciprocals are normal numbers even in `f16`.
    const EXPONENTS: std::ops::RangeInclusive<i32> = -14..=14;
    let is_power_of_two = |divisor: &f64| EXPONENTS.into_iter().any(|exponent| divisor.abs() == 2f64.powi(exponent));
    if let Some(divisor) = quotient.rhs().as_float().filter(is_power_of_two) {
        let (b, dividend) = (Builder::before(quotient).fast(true), quotient.lhs());
        quotient.replace_with(&[b.mul(dividend, b.float(dividend.ty(), divisor.recip()))]);
    }
}
