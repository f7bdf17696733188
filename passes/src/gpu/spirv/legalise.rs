//! Rewrites what SPIR-V has no instruction for, or none with the meaning that kernels rely on.

use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Value};

use super::functions::Reals;
use crate::support::rounding::may_approximate;

pub const PASS: Pass = Pass::new("qd-legalise-for-spirv", "Expand the ops that SPIR-V lacks", run);

/// A table of more entries than this is cleared by a loop.
const LONGEST_UNROLLED: i64 = 32;

fn run(module: Op) -> PassResult {
    for op in module.descendants() {
        if op.is("qd.local") {
            clear(op.result(0));
        } else if let Some(value) = expand(op) {
            op.replace_with(&[value]);
        }
    }
    Ok(())
}

fn clear(table: Value) {
    let b = Builder::after(table.definition().expect("a qd.local"));
    let (zero, size) = (b.int(table.ty().element(), 0), table.ty().shape()[0]);
    if size <= LONGEST_UNROLLED {
        return (0..size).for_each(|index| b.store(zero, table, &[b.i32(index)]));
    }
    b.for_loop([b.i32(0), b.i32(size), b.i32(1)], &[], |b, index, _| {
        b.store(zero, table, &[index]);
        vec![]
    });
}

fn expand(op: Op) -> Option<Value> {
    if !(op.name().starts_with("arith.") || op.name().starts_with("math.")) || op.operand_count() == 0 {
        return None;
    }
    let (b, operands, ty) = (Builder::before(op), op.operands(), op.result(0).ty());
    let x = operands[0];
    Some(match op.name() {
        "arith.select" | "arith.andi" | "arith.ori" | "arith.xori" => return None,
        "arith.bitcast" if x.ty() == ty => x,
        "arith.trunci" if ty.bits() == 1 => b.compare_int(Compare::Ne, b.apply_int("arith.andi", x, 1), 0),
        "arith.extui" | "arith.uitofp" if x.ty().bits() == 1 => b.select(x, b.int(ty, 1), b.int(ty, 0)),
        "arith.extsi" | "arith.sitofp" if x.ty().bits() == 1 => b.select(x, b.int(ty, -1), b.int(ty, 0)),
        "math.ctpop" | "math.ctlz" | "math.cttz" if ty.bits() != 32 => count_bits(b, op.name(), x),
        "arith.index_castui" => return None,
        _ if x.ty().bits() == 1 => on_flags(op),
        // Vulkan leaves the remainder of negative numbers undefined.
        "arith.remsi" => b.sub(x, b.mul(b.apply("arith.divsi", &operands), operands[1])),
        "arith.minnumf" => extreme(b, Compare::Lt, x, operands[1]),
        "arith.maxnumf" => extreme(b, Compare::Gt, x, operands[1]),
        name if ty.is_float() && ty.bits() == 16 && Reals::expands(name) => {
            let single = b.context().float(32);
            let wide: Vec<_> = operands.iter().map(|&half| b.convert("arith.extf", half, single)).collect();
            b.convert("arith.truncf", Reals::new(b, single, true).apply(name, &wide), ty)
        }
        name if Reals::expands(name) => Reals::new(b, ty, may_approximate(op)).apply(name, &operands),
        _ => return None,
    })
}

/// `x` if it is beyond `y` or that is NaN, or else `y`.
fn extreme<'c>(b: Builder<'c>, beyond: Compare, x: Value<'c>, y: Value<'c>) -> Value<'c> {
    let is_beyond = b.compare(beyond, x, y);
    let is_number = y.as_float().is_some_and(|constant| !constant.is_nan());
    b.select(if is_number { is_beyond } else { b.or(is_beyond, b.compare(Compare::Ne, y, y)) }, x, y)
}

/// SPIR-V's flags are not numbers, so arithmetic on them is done on words.
fn on_flags(op: Op) -> Value {
    let (b, word) = (Builder::before(op), op.context().int(32));
    let is_comparison = op.is("arith.cmpi");
    let is_signed = op.name().ends_with("si") || is_comparison && (2..6).contains(&op.int("predicate"));
    let widen = |flag| b.select(flag, b.i32(if is_signed { -1 } else { 1 }), b.i32(0));
    let operands: Vec<_> = op.operands().into_iter().map(widen).collect();
    let result = b.copy(op, &operands, &[if is_comparison { op.result(0).ty() } else { word }]).result(0);
    if is_comparison { result } else { b.compare_int(Compare::Ne, b.apply_int("arith.andi", result, 1), 0) }
}

/// Vulkan counts the bits of 32-bit words only.
fn count_bits<'c>(b: Builder<'c>, name: &str, value: Value<'c>) -> Value<'c> {
    let (bits, count) = (value.ty().bits(), |word| b.apply(name, &[word]));
    if bits == 1 {
        return if name == "math.ctpop" { value } else { b.invert(value) };
    }
    let low = count(b.resize(value, 32, false));
    let total = if bits == 64 {
        let high = count(b.resize(b.apply_int("arith.shrui", value, 32), 32, false));
        let leading = if name == "math.ctlz" { high } else { low };
        let both = b.add(low, high);
        if name == "math.ctpop" { both } else { b.select(b.compare_int(Compare::Eq, leading, 32), both, leading) }
    } else if name == "math.ctlz" {
        b.apply_int("arith.subi", low, (32 - bits).into())
    } else {
        b.apply_int("arith.minui", low, bits.into())
    };
    b.resize(total, bits, false)
}
