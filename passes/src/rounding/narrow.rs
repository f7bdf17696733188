//! Converts `f64` to `f16` with the effect of one rounding, which few targets have an instruction for.
//!
//! Rounding to the nearest `f32` on the way could land on a tie between two `f16`s. Rounding to odd cannot: it cuts
//! the extra digits off, and sets the last bit if any was not zero.

use qd_dialect::{Builder, Op, Pass, PassResult};

pub const PASS: Pass = Pass { name: "qd-narrow-to-half", summary: "Round f64 to f16 once, by way of f32", run };

/// The bits of an `f64` that an `f32` has no room for.
const EXTRA_DIGITS: i64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;

fn run(module: Op) -> PassResult {
    let (single, word) = (module.context().float(32), module.context().int(64));
    for op in module.find("arith.truncf") {
        let (b, exact, half) = (Builder::before(op), op.operand(0), op.result(0).ty());
        if (exact.ty().bits(), half.bits()) != (64, 16) {
            continue;
        }
        let bits = b.convert("arith.bitcast", exact, word);
        // The sum carries into the last bit that is kept, unless the extra digits are all zero.
        let sticky = b.apply_int("arith.addi", b.apply_int("arith.andi", bits, EXTRA_DIGITS), EXTRA_DIGITS);
        let odd = b.convert("arith.bitcast", b.apply_int("arith.andi", b.or(bits, sticky), !EXTRA_DIGITS), exact.ty());
        op.replace_with(&[b.convert("arith.truncf", b.convert("arith.truncf", odd, single), half)]);
    }
    Ok(())
}
