//! Sends math functions to the C library's vector versions, where it has them.
//!
//! ```mlir
//! %y = math.tanh %x fastmath<afn> : vector<8xf32>    =>    %y = func.call @_ZGVdN8v_tanhf(%x)
//! ```
//!
//! glibc documents those as within 4 ulps, so this applies to ops that allow approximation (`afn`). A scalar goes
//! to the same function, in every lane, as the scalar version rounds differently. No op has flags afterwards.

use qd_dialect::OpKind::{MathAbsF, MathTan};
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Value};
use rustc_hash::FxHashSet;

use super::cost::vector_function;
use crate::support::{rounding, target};

pub const PASS: Pass = Pass::new("qd-call-vector-math", "Call vector versions of math functions", run);

fn run<'c>(module: Op<'c>) -> PassResult<'c> {
    let (cpu, mut declared) = (target::cpu(module), FxHashSet::default());
    for op in module.descendants() {
        let Some(name) = vector_function(op, &cpu) else { continue };
        let (b, ty, operands) = (Builder::before(op), op.result(0).ty(), op.operands());
        let width = cpu.vector_bits as usize / ty.bits() as usize;
        let (part, suffix) = (ty.element().vector(width), if ty.bits() == 32 { "f" } else { "" });
        // As the vector function ABI mangles it: unmasked, with this many lanes, and a vector for each parameter.
        let name = format!("_ZGV{}N{width}{}_{name}{suffix}", cpu.vector_math, "v".repeat(operands.len()));
        if declared.insert(name.clone()) {
            b.append_to(module.body(0)).declare_function(&name, &vec![part; operands.len()], &[part]);
        }
        let call = |pieces: Vec<Value<'c>>| b.call(&name, &pieces, &[part]).result(0);
        let mut result = match ty.lanes() {
            Some(lanes) => in_parts(b, &operands, [lanes, width], call),
            None => {
                let spread = |&operand: &Value<'c>| b.op("vector.broadcast").operands(&[operand]).value(part);
                let all = call(operands.iter().map(spread).collect());
                b.op("vector.extract").operands(&[all]).attr("static_position", b.context().i64s(&[0])).value(ty)
            }
        };
        if op.is(MathTan) {
            // With denormals flushed, the library loses the tangent of the smallest numbers, which is the number itself.
            let is_tiny = b.compare(Compare::Lt, b.apply(MathAbsF, &operands), b.float(ty, 1e-30));
            result = b.select(is_tiny, operands[0], result);
        }
        op.replace_with(&[result]);
    }
    rounding::make_strict(module);
    Ok(())
}

/// Applies a function of vectors of `width` lanes to vectors of another length.
fn in_parts<'c>(
    b: Builder<'c>,
    operands: &[Value<'c>],
    [lanes, width]: [usize; 2],
    call: impl Fn(Vec<Value<'c>>) -> Value<'c>,
) -> Value<'c> {
    let part = |first: usize| {
        let piece = |&operand: &Value<'c>| shuffle(b, [operand; 2], (first..first + width).map(|lane| lane % lanes));
        call(operands.iter().map(piece).collect())
    };
    let mut parts: Vec<_> = (0..lanes).step_by(width).map(part).collect();
    while parts.len() > 1 {
        let count = 2 * lanes / parts.len();
        parts = parts.chunks(2).map(|pair| shuffle(b, [pair[0], pair[1]], 0..count)).collect();
    }
    shuffle(b, [parts[0]; 2], 0..lanes)
}

fn shuffle<'c>(b: Builder<'c>, vectors: [Value<'c>; 2], picks: impl Iterator<Item = usize>) -> Value<'c> {
    let picks: Vec<_> = picks.map(|pick| pick as i64).collect();
    let op = b.op("vector.shuffle").operands(&vectors).attr("mask", b.context().i64s(&picks));
    op.value(vectors[0].ty().element().vector(picks.len()))
}
