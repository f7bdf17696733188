//! Ends the launch at an op that makes a NaN from operands that are none.
//!
//! ```mlir
//! %q = arith.divf %a, %b      =>      %q = arith.divf %a, %b
//!                                     qd.assert (%q == %q or %a != %a or %b != %b), "NaN: ..." (%a, %b, %i)
//! ```
//!
//! It runs on what the stage `differentiable` or a pass of `autodiff` leaves. Calls are inlined there, so the loops
//! around an op can be seen. A gradient's rounding is decided later, so the checks can change its last bits.

use qd_abi::message::with_title;
use qd_dialect::OpKind::*;
use qd_dialect::{Access, Builder, Compare, Op, Options, Pass, PassOption, PassResult, Update, Value, keys, qd};

use crate::support::invariants::{EXITS_LOWERED, INLINED};

/// The front end knows a report by this title.
const TITLE: &str = "NaN";

const GRADIENT: PassOption = PassOption {
    name: "gradient",
    default: "false",
    summary: "The kernel is a gradient, whose serial loops run backwards",
};

pub const PASS: Pass = Pass::with_options("qd-check-nans", "Report the op that first makes a NaN", &[GRADIENT], run)
    .requiring(&[EXITS_LOWERED, INLINED]);

/// One application of an operation that can make a NaN.
struct Suspect<'c> {
    /// How it is written, with a `_` for each operand.
    formula: &'static str,
    operands: Vec<Value<'c>>,
    result: Value<'c>,
}

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let is_gradient: bool = options.get(&GRADIENT)?;
    // Found before any check is added, as a check is a further use of its values.
    let is_real = |op: &Op| op.result_count() == 1 && op.result(0).ty().is_float();
    let ops = module.descendants().into_iter().filter(is_real);
    let found: Vec<_> = ops.filter_map(|op| Some((op, formula(op)?, selects_after(op)))).collect();
    for (op, formula, selects) in found {
        let b = Builder::after(selects.last().map_or(op, |last| last.0)).located(op.location());
        let suspect = match Access::of(op).and_then(|access| Some((access.update()?, access.values()[0]))) {
            Some((update, term)) => {
                Suspect { formula, operands: vec![op.result(0), term], result: b.update(update, op.result(0), term) }
            }
            None => Suspect { formula, operands: op.operands(), result: op.result(0) },
        };
        let is_nan = |value| b.compare(Compare::Ne, value, value);
        let is_discarded = |&(select, position): &(Op<'c>, usize)| match position {
            1 => b.invert(select.operand(0)),
            _ => select.operand(0),
        };
        let excuses = suspect.operands.iter().map(|&operand| is_nan(operand)).chain(selects.iter().map(is_discarded));
        let holds = excuses.fold(b.invert(is_nan(suspect.result)), |holds, excuse| b.or(holds, excuse));
        let indices = loop_indices(op, is_gradient);
        qd::AssertOp::create(
            b,
            holds,
            &message(&suspect, &indices, is_gradient),
            &[suspect.operands, indices].concat(),
        );
    }
    Ok(())
}

fn formula(op: Op) -> Option<&'static str> {
    Some(match (op.kind(), Access::of(op).and_then(Access::update)) {
        (ArithAddF, _) | (_, Some(Update::Add)) => "_ + _",
        (ArithMulF, _) | (_, Some(Update::Mul)) => "_ * _",
        (ArithSubF, _) => "_ - _",
        (ArithDivF, _) => "_ / _",
        (ArithRemF, _) => "fmod(_, _)",
        (MathFma, _) => "_ * _ + _",
        (MathPowF, _) => "pow(_, _)",
        (MathSqrt, _) => "sqrt(_)",
        (MathRsqrt, _) => "rsqrt(_)",
        (MathLog, _) => "log(_)",
        (MathSin, _) => "sin(_)",
        (MathCos, _) => "cos(_)",
        (MathTan, _) => "tan(_)",
        (MathAsin, _) => "asin(_)",
        (MathAcos, _) => "acos(_)",
        _ => return None,
    })
}

/// The selects that an op's result has to pass on its only way onwards, each with the position of that operand.
///
/// A NaN that one of them discards is no fault: that is how programs, and gradients, step around a pole.
fn selects_after<'c>(op: Op<'c>) -> Vec<(Op<'c>, usize)> {
    let only_use = |&(from, _): &(Op<'c>, usize)| match from.result(0).uses()[..] {
        [(user, position)] if user.block() == op.block() && is_real_arithmetic(user) => Some((user, position)),
        _ => None,
    };
    let way = std::iter::successors(is_real_arithmetic(op).then_some((op, 0)), only_use);
    way.take(LONGEST_WAY).filter(|(user, _)| user.is(ArithSelect)).collect()
}

/// More ops than lie between a quotient and its select in any rule for a derivative. The bound keeps the pass linear.
const LONGEST_WAY: usize = 16;

fn is_real_arithmetic(op: Op) -> bool {
    matches!(op.kind().dialect(), "arith" | "math") && op.result_count() == 1 && op.result(0).ty().is_float()
}

/// The indices of the counted loops around an op, outermost first. A gradient's serial loops count otherwise than the
/// user's, so they are left out.
fn loop_indices(op: Op, is_gradient: bool) -> Vec<Value> {
    let mut indices = Vec::new();
    for around in op.enclosing_loops().filter(|around| !is_gradient || around.is(QdParallel)) {
        let is_in_body =
            op.self_and_ancestors().any(|inner| inner.parent().is_some() && inner.block() == around.loop_body());
        if around.has(keys::COUNTED) && is_in_body {
            indices.push(around.loop_body().argument(0));
        }
        indices.extend(around.dimensions().iter().rev().map(|dimension| dimension.index));
    }
    indices.reverse();
    indices
}

fn message(suspect: &Suspect, indices: &[Value], is_gradient: bool) -> String {
    let operand = format!("{{f{}:g}}", suspect.result.ty().bits());
    let mut detail = format!("{} is not a number", suspect.formula.replace('_', &operand));
    if is_gradient {
        detail += " in the gradient";
    }
    if !indices.is_empty() {
        let holes: Vec<_> = indices.iter().map(|index| format!("{{index=i{}}}", index.ty().bits())).collect();
        detail += &format!(", at the loop indices [{}]", holes.join(", "));
    }
    with_title(TITLE, &detail)
}
