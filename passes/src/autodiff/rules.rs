//! The derivative of each scalar op. Multiplying by a partial derivative is the same in both modes.

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, Compare, Op, PassResult, Type, Value, arith, qd};

use super::activity::Activity;

/// Whether the derivative is zero wherever there is one.
pub fn is_flat(op: Op) -> bool {
    matches!(op.kind(), MathFloor | MathCeil | MathRound | MathRoundEven | MathTrunc | QdDetach)
}

/// Whether an op is a choice whose value is that of its last operand, and whose derivative is that of the one before.
///
/// Its condition compares a detached NaN with a constant. So it is right as an ordinary choice too, which folds away once
/// the ops that steer differentiation are stripped.
pub fn is_surrogate(op: Op) -> bool {
    let hidden =
        || op.operand(0).defining_op::<arith::CmpFOp>()?.lhs().defining_op::<qd::DetachOp>()?.value().as_float();
    op.is(ArithSelect) && hidden().is_some_and(f64::is_nan)
}

/// Whether a surrogate is of use only together with the others of its kernel. Its condition then compares with one.
pub fn is_fragile(surrogate: Op) -> bool {
    surrogate.operand(0).definition().is_some_and(|test| test.operand(1).as_float() == Some(1.0))
}

/// The condition of a surrogate, in the type that another's `test` has.
pub fn never_like<'c>(b: Builder<'c>, test: Op<'c>) -> Value<'c> {
    let ty = test.operand(0).ty();
    b.compare_int(Compare::Eq, qd::DetachOp::create(b, ty, b.float(ty, f64::NAN)).result(), 0)
}

/// The operands that the derivative of an op's result may depend on, with their positions.
pub fn differentiable_operands(op: Op) -> impl Iterator<Item = (usize, Value)> {
    op.operands().into_iter().enumerate().take(if is_surrogate(op) { 2 } else { usize::MAX })
}

/// Whether finite operands can give a result, or a derivative, that is not finite.
pub fn has_pole(op: Op) -> bool {
    match op.kind() {
        ArithDivF | ArithRemF => op.operand(1).as_float().is_none(),
        MathSqrt | MathRsqrt | MathLog | MathExp | MathPowF => true,
        MathAsin | MathAcos | MathAtan2 => true,
        _ => false,
    }
}

/// `factor` times the derivative of an op's result with respect to one operand, as a number of type `wanted`.
///
/// A factor of zero gives zero even at a pole, so that the operand that a select discards does no harm.
/// `stays_differentiable` says whether the result may itself be differentiated.
pub fn chain<'c>(
    b: Builder<'c>,
    activity: &Activity<'c>,
    (op, position): (Op<'c>, usize),
    factor: Value<'c>,
    wanted: Type<'c>,
    stays_differentiable: bool,
) -> PassResult<'c, Value<'c>> {
    let zero = b.int(factor.ty(), 0);
    let zero_unless = |flag| b.select(flag, factor, zero);
    let zero_if = |flag| b.select(flag, zero, factor);
    let negated = || b.apply(ArithNegF, &[factor]);
    let (x, result) = (op.operand(position), op.result(0));
    Ok(match (op.kind(), position) {
        (ArithAddF, _) | (ArithSubF | ArithRemF, 0) | (MathFma, 2) => factor,
        (ArithSubF | ArithNegF, _) => negated(),
        (ArithExtF | ArithTruncF, _) => {
            b.convert(if wanted.bits() > factor.ty().bits() { ArithExtF } else { ArithTruncF }, factor, wanted)
        }
        (ArithSelect, 1) if is_surrogate(op) => factor,
        (ArithSelect, 1) => zero_unless(op.operand(0)),
        (ArithSelect, _) => zero_if(op.operand(0)),
        // A tie goes to the second operand.
        (ArithMinNumF | ArithMaxNumF, 0) => zero_if(b.compare(Compare::Eq, result, op.operand(1))),
        (ArithMinNumF | ArithMaxNumF, _) => zero_unless(b.compare(Compare::Eq, result, x)),
        (MathAbsF, _) => {
            b.select(b.compare(Compare::Lt, x, zero), negated(), zero_unless(b.compare(Compare::Gt, x, zero)))
        }
        _ => {
            let product = times_partial(b, op, position, factor)
                .ok_or_else(|| op.failure(format!("{} has no rule for its derivative", op.name())))?;
            match activity.singular.contains(&result) {
                // Elsewhere the product stays, as it has a derivative of its own with respect to the factor.
                true if stays_differentiable => {
                    let is_undefined = b.compare(Compare::Ne, product, product);
                    b.select(b.and(b.compare(Compare::Eq, factor, zero), is_undefined), zero, product)
                }
                true => b.select(b.compare(Compare::Eq, factor, zero), zero, product),
                false => product,
            }
        }
    })
}

/// `factor` times a partial derivative of a smooth op, in terms of its result where that saves work.
fn times_partial<'c>(b: Builder<'c>, op: Op<'c>, position: usize, factor: Value<'c>) -> Option<Value<'c>> {
    let (x, result) = (op.operand(position), op.result(0));
    let number = |value: f64| b.float(result.ty(), value);
    let of = |kind, value| b.apply(kind, &[value]);
    let divide = |left, right| b.apply(ArithDivF, &[left, right]);
    let square = |value| b.mul(value, value);
    let zero_where_zero = |test, value| b.select(b.compare_int(Compare::Eq, test, 0), number(0.0), value);
    let partial = match (op.kind(), position) {
        (ArithMulF | MathFma, _) => op.operand(1 - position),
        (ArithDivF, 0) => return Some(divide(factor, op.operand(1))),
        (ArithDivF, _) => return Some(b.mul(divide(factor, x), of(ArithNegF, result))),
        (ArithRemF, _) => divide(b.sub(result, op.operand(0)), x),
        (MathSqrt, _) => return Some(divide(factor, b.add(result, result))),
        (MathRsqrt, _) => divide(b.mul(result, number(-0.5)), x),
        (MathExp, _) => result,
        (MathLog, _) => return Some(divide(factor, x)),
        (MathSin, _) => of(MathCos, x),
        (MathCos, _) => of(ArithNegF, of(MathSin, x)),
        (MathTan, _) => b.add(number(1.0), square(result)),
        (MathTanh, _) => b.sub(number(1.0), square(result)),
        (MathAsin, _) => of(MathRsqrt, b.sub(number(1.0), square(x))),
        (MathAcos, _) => of(ArithNegF, of(MathRsqrt, b.sub(number(1.0), square(x)))),
        (MathAtan2, _) => {
            let other = op.operand(1 - position);
            divide(if position == 0 { other } else { of(ArithNegF, other) }, b.add(square(x), square(other)))
        }
        (MathPowF, 0) => {
            let exponent = op.operand(1);
            zero_where_zero(exponent, b.mul(exponent, b.apply(MathPowF, &[x, b.sub(exponent, number(1.0))])))
        }
        (MathPowF, _) => zero_where_zero(result, b.mul(result, of(MathLog, op.operand(0)))),
        _ => return None,
    };
    Some(b.mul(factor, partial))
}
