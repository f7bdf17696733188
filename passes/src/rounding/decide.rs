//! Makes every choice that fast math allows, and leaves strict ops.
//!
//! The choices depend on the ops around, such as on how often a product is used. So a kernel and the copy that is
//! differentiated must reach this pass by the same passes. A gradient kernel comes here a second time, when only the
//! arithmetic on its adjoints still has flags.

use qd_dialect::{Builder, Op, Pass, PassResult};

use super::fuse::Fuser;
use super::{FAST_MATH, HAS_FMA, flags, has_quicker_form, is_fast};

pub const PASS: Pass =
    Pass { name: "qd-decide-rounding", summary: "Use the freedom of fast math once, and leave strict ops", run };

fn run(module: Op) -> PassResult {
    let context = module.context();
    if module.has(HAS_FMA) {
        module.find("arith.addf").into_iter().filter(|&op| is_fast(op)).for_each(drop_zero_term);
        module.find("arith.divf").into_iter().filter(|&op| is_fast(op)).for_each(use_exact_reciprocal);
        let mut fuser = Fuser::default();
        module.descendants().into_iter().for_each(|op| fuser.visit(op));
    }

    let [strict, approximate] = ["none", "afn"].map(|names| flags(context, names));
    let mut was_fast = false;
    for op in module.descendants() {
        if is_fast(op) {
            op.set_attr("fastmath", if has_quicker_form(op) { approximate } else { strict });
            was_fast = true;
        } else if op.is("qd.atomic") {
            was_fast |= op.remove_attr("fast");
        }
    }
    if was_fast {
        module.set_attr(FAST_MATH, context.unit());
    }
    Ok(())
}

/// Sums often start from zero. Adding that changes nothing but the sign of a negative zero.
fn drop_zero_term(sum: Op) {
    if let Some(zero) = (0..2).find(|&position| sum.operand(position).as_float() == Some(0.0)) {
        sum.replace_with(&[sum.operand(1 - zero)]);
    }
}

/// Only for a power of two does multiplying by the reciprocal give the same: `41 * (1 / 41)` is not 1.
fn use_exact_reciprocal(quotient: Op) {
    /// The powers of two whose reciprocals are normal numbers even in `f16`.
    const EXPONENTS: std::ops::RangeInclusive<i32> = -14..=14;
    let is_power_of_two = |divisor: &f64| EXPONENTS.into_iter().any(|exponent| divisor.abs() == 2f64.powi(exponent));
    if let Some(divisor) = quotient.operand(1).as_float().filter(is_power_of_two) {
        let (b, dividend) = (Builder::before(quotient).fast(true), quotient.operand(0));
        quotient.replace_with(&[b.mul(dividend, b.float(dividend.ty(), divisor.recip()))]);
    }
}
