//! Sends the math functions of vectors to the C library's vector versions, where it has them.
//!
//! glibc documents those as within 4 ulps, so this applies to ops that allow approximation (`afn`).

use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Value};
use rustc_hash::FxHashSet;

pub const PASS: Pass = Pass { name: "qd-call-vector-math", summary: "Call vector versions of math functions", run };

/// An attribute of the module: the letter that the vector function ABI has for the target.
pub const ISA: &str = "qd.vector_math";

fn function(op: Op) -> Option<&'static str> {
    const NAMES: [&str; 10] = ["sin", "cos", "tan", "asin", "acos", "atan2", "tanh", "exp", "log", "pow"];
    let name = op.name().strip_prefix("math.")?.trim_end_matches('f');
    let is_suitable = op.result(0).ty().bits() >= 32 && super::expand_math::may_approximate(op);
    NAMES.into_iter().find(|known| *known == name && is_suitable)
}

/// Whether a vector of this op will be one call.
pub fn applies_to(op: Op) -> bool {
    function(op).is_some() && op.ancestors().last().is_some_and(|module| module.has(ISA))
}

fn run<'c>(module: Op<'c>) -> PassResult<'c> {
    let mut declared = FxHashSet::default();
    for op in module.descendants().into_iter().filter(|&op| applies_to(op)) {
        let (b, ty, operands) = (Builder::before(op), op.result(0).ty(), op.operands());
        let width = module.int(super::VECTOR_BITS) as usize / ty.bits() as usize;
        let (Some(lanes), Some(name)) = (ty.lanes(), function(op)) else { continue };
        let (part, suffix) = (ty.element().vector(width), if ty.bits() == 32 { "f" } else { "" });
        let name = format!("_ZGV{}N{width}{}_{name}{suffix}", module.str(ISA), "v".repeat(operands.len()));
        if declared.insert(name.clone()) {
            b.append_to(module.body(0)).declare_function(&name, &vec![part; operands.len()], &[part]);
        }
        let call = |first: usize| {
            let piece =
                |&operand: &Value<'c>| shuffle(b, [operand; 2], (first..first + width).map(|lane| lane % lanes));
            b.call(&name, &operands.iter().map(piece).collect::<Vec<_>>(), &[part]).result(0)
        };
        let mut parts: Vec<_> = (0..lanes).step_by(width).map(call).collect();
        while parts.len() > 1 {
            let count = 2 * lanes / parts.len();
            parts = parts.chunks(2).map(|pair| shuffle(b, [pair[0], pair[1]], 0..count)).collect();
        }
        let mut result = shuffle(b, [parts[0]; 2], 0..lanes);
        if op.is("math.tan") {
            // With denormals flushed, the library loses the tangent of the smallest numbers, which is the number itself.
            let is_tiny = b.compare(Compare::Lt, b.apply("math.absf", &operands), b.float(ty, 1e-30));
            result = b.select(is_tiny, operands[0], result);
        }
        op.replace_with(&[result]);
    }
    Ok(())
}

fn shuffle<'c>(b: Builder<'c>, vectors: [Value<'c>; 2], picks: impl Iterator<Item = usize>) -> Value<'c> {
    let picks: Vec<_> = picks.map(|pick| pick as i64).collect();
    let op = b.op("vector.shuffle").operands(&vectors).attr("mask", b.context().i64s(&picks));
    op.value(vectors[0].ty().element().vector(picks.len()))
}
