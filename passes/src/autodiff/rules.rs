//! The derivative of each scalar op. Multiplying by a partial derivative is the same in both modes.

use qd_dialect::{Builder, Compare, Op, PassResult, Type, Value};

use super::flow::Activity;

/// Whether the derivative is zero wherever there is one.
pub fn is_flat(op: Op) -> bool {
    matches!(op.name(), "math.floor" | "math.ceil" | "math.round" | "math.roundeven" | "math.trunc" | "qd.detach")
}

/// Whether finite operands can give a result, or a derivative, that is not finite.
pub fn has_pole(op: Op) -> bool {
    match op.name() {
        "arith.divf" | "arith.remf" => op.operand(1).as_float().is_none(),
        "math.sqrt" | "math.rsqrt" | "math.log" | "math.exp" | "math.powf" => true,
        "math.asin" | "math.acos" | "math.atan2" => true,
        _ => false,
    }
}

/// `factor` times the derivative of an op's result with respect to one operand, as a number of type `wanted`.
///
/// A factor of zero gives zero even at a pole, so that the operand that a select discards does no harm.
pub fn chain<'c>(
    b: Builder<'c>,
    activity: &Activity<'c>,
    (op, position): (Op<'c>, usize),
    factor: Value<'c>,
    wanted: Type<'c>,
) -> PassResult<'c, Value<'c>> {
    let zero = b.int(factor.ty(), 0);
    let only_if = |flag| b.select(flag, factor, zero);
    let unless = |flag| b.select(flag, zero, factor);
    let negated = || b.apply("arith.negf", &[factor]);
    let (x, result) = (op.operand(position), op.result(0));
    Ok(match (op.name(), position) {
        ("arith.addf", _) | ("arith.subf" | "arith.remf", 0) | ("math.fma", 2) => factor,
        ("arith.subf" | "arith.negf", _) => negated(),
        ("arith.extf" | "arith.truncf", _) => {
            b.convert(if wanted.bits() > factor.ty().bits() { "arith.extf" } else { "arith.truncf" }, factor, wanted)
        }
        ("arith.select", 1) => only_if(op.operand(0)),
        ("arith.select", _) => unless(op.operand(0)),
        // A tie goes to the second operand.
        ("arith.minnumf" | "arith.maxnumf", 0) => unless(b.compare(Compare::Eq, result, op.operand(1))),
        ("arith.minnumf" | "arith.maxnumf", _) => only_if(b.compare(Compare::Eq, result, x)),
        ("math.absf", _) => {
            b.select(b.compare(Compare::Lt, x, zero), negated(), only_if(b.compare(Compare::Gt, x, zero)))
        }
        (name, _) => {
            let product = times_partial(b, op, position, factor)
                .ok_or_else(|| op.failure(format!("{name} has no rule for its derivative")))?;
            match activity.singular.contains(&result) {
                true => b.select(b.compare(Compare::Eq, factor, zero), zero, product),
                false => product,
            }
        }
    })
}

fn times_partial<'c>(b: Builder<'c>, op: Op<'c>, position: usize, factor: Value<'c>) -> Option<Value<'c>> {
    let (x, result) = (op.operand(position), op.result(0));
    let number = |value: f64| b.float(result.ty(), value);
    let of = |name, value| b.apply(name, &[value]);
    let divide = |left, right| b.apply("arith.divf", &[left, right]);
    let square = |value| b.mul(value, value);
    let zero_where_zero = |test, value| b.select(b.compare_int(Compare::Eq, test, 0), number(0.0), value);
    let partial = match (op.name(), position) {
        ("arith.mulf" | "math.fma", _) => op.operand(1 - position),
        ("arith.divf", 0) => return Some(divide(factor, op.operand(1))),
        ("arith.divf", _) => return Some(b.mul(divide(factor, x), of("arith.negf", result))),
        ("arith.remf", _) => divide(b.sub(result, op.operand(0)), x),
        ("math.sqrt", _) => return Some(divide(factor, b.add(result, result))),
        ("math.rsqrt", _) => divide(b.mul(result, number(-0.5)), x),
        ("math.exp", _) => result,
        ("math.log", _) => return Some(divide(factor, x)),
        ("math.sin", _) => of("math.cos", x),
        ("math.cos", _) => of("arith.negf", of("math.sin", x)),
        ("math.tan", _) => b.add(number(1.0), square(result)),
        ("math.tanh", _) => b.sub(number(1.0), square(result)),
        ("math.asin", _) => of("math.rsqrt", b.sub(number(1.0), square(x))),
        ("math.acos", _) => of("arith.negf", of("math.rsqrt", b.sub(number(1.0), square(x)))),
        ("math.atan2", _) => {
            let other = op.operand(1 - position);
            divide(if position == 0 { other } else { of("arith.negf", other) }, b.add(square(x), square(other)))
        }
        ("math.powf", 0) => {
            let exponent = op.operand(1);
            zero_where_zero(exponent, b.mul(exponent, b.apply("math.powf", &[x, b.sub(exponent, number(1.0))])))
        }
        ("math.powf", _) => zero_where_zero(result, b.mul(result, of("math.log", op.operand(0)))),
        _ => return None,
    };
    Some(b.mul(factor, partial))
}
