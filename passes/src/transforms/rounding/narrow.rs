//! Converts `f64` to `f16` with the effect of one rounding, which few targets have an instruction for.
//!
//! ```mlir
//! %h = arith.truncf %x : f64 to f16    =>    %s = arith.truncf round_to_odd(%x) : f64 to f32
//!                                            %h = arith.truncf %s : f32 to f16
//! ```
//!
//! Rounding to the nearest `f32` on the way could land on a tie between two `f16`s. Rounding to odd cannot: it cuts
//! the extra digits off, and sets the last bit if any was not zero.

use qd_dialect::OpKind::{ArithAddI, ArithAndI, ArithTruncF};
use qd_dialect::{Builder, Op, Pass, PassResult, arith};

pub const PASS: Pass = Pass::new("qd-narrow-to-half", "Round f64 to f16 once, by way of f32", run);

/// The bits of an `f64` that an `f32` has no room for.
const EXTRA_DIGITS: i64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;

fn run(module: Op) -> PassResult {
    let (single, word) = (module.context().float(32), module.context().int(64));
    for op in module.find_all::<arith::TruncFOp>() {
        let (b, exact, half) = (Builder::before(op), op.input(), op.result().ty());
        if (exact.ty().bits(), half.bits()) != (64, 16) {
            continue;
        }
        let bits = b.bitcast(exact, word);
        // The sum carries into the last bit that is kept, unless the extra digits are all zero.
        let sticky = b.apply_int(ArithAddI, b.apply_int(ArithAndI, bits, EXTRA_DIGITS), EXTRA_DIGITS);
        let odd = b.bitcast(b.apply_int(ArithAndI, b.or(bits, sticky), !EXTRA_DIGITS), exact.ty());
        op.replace_with(&[b.convert(ArithTruncF, b.convert(ArithTruncF, odd, single), half)]);
    }
    Ok(())
}
