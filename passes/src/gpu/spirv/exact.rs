//! Correctly rounded quotients, square roots and narrowings of `f32`, none of which Vulkan promises.
//!
//! A quotient or a root takes the device's estimate for the 24 digits alone, and mends it in integers. The remainder is
//! small, so its low 32 bits are all of it. Denormals count as zero.

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, Compare, Value};

const LEADING_ONE: i64 = 1 << 23;
const SIGN: i64 = i32::MIN as i64;
const BIAS: i64 = 127;
/// The exponent of infinity and NaN.
const SPECIAL: i64 = 255;
/// More than the error of an estimate in its last digit, which is at most 2.5 for a quotient.
const SLACK: i64 = 8;
/// The digits that `f16` lacks, the exponent of its smallest normal number, and the first number that it rounds to infinity.
const HALF_LACKS: i64 = 13;
const HALF_MIN_EXPONENT: i64 = -14;
const HALF_OVERFLOW: f64 = 65520.0;

/// A number that is `digits * 2^(exponent - 150)`, if it is normal.
struct Parts<'c> {
    bits: Value<'c>,
    digits: Value<'c>,
    exponent: Value<'c>,
    is_normal: Value<'c>,
}

impl<'c> Parts<'c> {
    fn of(b: Builder<'c>, x: Value<'c>) -> Self {
        let bits = b.to_bits(x, 32);
        let exponent = b.apply_int(ArithAndI, b.apply_int(ArithShRUI, bits, 23), SPECIAL);
        let digits = b.apply_int(ArithOrI, b.apply_int(ArithAndI, bits, LEADING_ONE - 1), LEADING_ONE);
        let is_normal = b.compare_unsigned(Compare::Lt, b.apply_int(ArithSubI, exponent, 1), b.i32(SPECIAL - 1));
        Self { bits, digits, exponent, is_normal }
    }

    /// ±1 for a normal number, ±0 for a smaller one, and otherwise itself. The device is exact on these.
    fn class(&self, b: Builder<'c>) -> Value<'c> {
        let sign = b.apply_int(ArithAndI, self.bits, SIGN);
        let finite = b.select(self.is_normal, b.apply_int(ArithOrI, sign, BIAS * LEADING_ONE), sign);
        real(b, b.select(b.compare_int(Compare::Eq, self.exponent, SPECIAL), self.bits, finite))
    }
}

fn real<'c>(b: Builder<'c>, bits: Value<'c>) -> Value<'c> {
    b.bitcast(bits, b.context().float(32))
}

fn to_real<'c>(b: Builder<'c>, whole: Value<'c>) -> Value<'c> {
    b.convert(ArithSIToFP, whole, b.context().float(32))
}

/// `numerator / denominator`, rounded to the nearest, if that is within the slack.
fn small_quotient<'c>(b: Builder<'c>, numerator: Value<'c>, denominator: Value<'c>) -> Value<'c> {
    let positive = b.add(b.add(numerator, numerator), b.apply_int(ArithMulI, denominator, 2 * SLACK + 1));
    b.apply_int(ArithSubI, b.apply(ArithDivUI, &[positive, b.add(denominator, denominator)]), SLACK)
}

fn compose<'c>(b: Builder<'c>, digits: Value<'c>, exponent: Value<'c>) -> Value<'c> {
    b.add(b.apply_int(ArithShLI, b.apply_int(ArithSubI, exponent, 1), 23), digits)
}

pub fn quotient<'c>(b: Builder<'c>, x: Value<'c>, y: Value<'c>) -> Value<'c> {
    let (top, bottom) = (Parts::of(b, x), Parts::of(b, y));
    let is_less = b.select(b.compare(Compare::Lt, top.digits, bottom.digits), b.i32(1), b.i32(0));
    let dividend = b.apply(ArithShLI, &[top.digits, is_less]);
    let ratio = b.apply(ArithDivF, &[to_real(b, dividend), to_real(b, bottom.digits)]);
    let guess = b.convert(ArithFPToSI, b.apply_int(ArithMulF, ratio, LEADING_ONE), dividend.ty());
    let remainder = b.sub(b.apply_int(ArithShLI, dividend, 23), b.mul(guess, bottom.digits));
    let digits = b.add(guess, small_quotient(b, remainder, bottom.digits));

    let exponent = b.sub(b.apply_int(ArithAddI, b.sub(top.exponent, bottom.exponent), BIAS), is_less);
    let size = b.select(b.compare_int(Compare::Lt, exponent, 1), b.i32(0), compose(b, digits, exponent));
    let size = b.select(b.compare_int(Compare::Lt, exponent, SPECIAL), size, b.i32(SPECIAL * LEADING_ONE));
    let signed = real(b, b.or(size, b.apply_int(ArithAndI, b.xor(top.bits, bottom.bits), SIGN)));
    b.select(b.and(top.is_normal, bottom.is_normal), signed, b.apply(ArithDivF, &[top.class(b), bottom.class(b)]))
}

pub fn root<'c>(b: Builder<'c>, x: Value<'c>) -> Value<'c> {
    let parts = Parts::of(b, x);
    let twice_exponent = b.apply_int(ArithAddI, parts.exponent, BIAS);
    let square = b.apply(ArithShLI, &[parts.digits, b.apply_int(ArithAndI, twice_exponent, 1)]);
    let estimate = b.apply(MathSqrt, &[b.apply_int(ArithMulF, to_real(b, square), LEADING_ONE)]);
    let guess = b.convert(ArithFPToSI, estimate, square.ty());
    let remainder = |root| b.sub(b.apply_int(ArithShLI, square, 23), b.mul(root, root));
    // A step of Newton's method is right, or one too high.
    let better = b.add(guess, small_quotient(b, remainder(guess), b.add(guess, guess)));
    let is_high = b.compare_int(Compare::Le, b.add(remainder(better), better), 0);
    let digits = b.select(is_high, b.apply_int(ArithSubI, better, 1), better);

    let exact = real(b, compose(b, digits, b.apply_int(ArithShRUI, twice_exponent, 1)));
    let is_positive = b.and(parts.is_normal, b.compare_int(Compare::Gt, parts.bits, 0));
    b.select(is_positive, exact, b.apply(MathSqrt, &[parts.class(b)]))
}

/// The nearest number that `f16` holds, still as an `f32`. It then makes no difference how a driver rounds the conversion,
/// or whether it skips one that is undone.
pub fn nearest_half<'c>(b: Builder<'c>, x: Value<'c>) -> Value<'c> {
    let (parts, size) = (Parts::of(b, x), b.apply(MathAbsF, &[x]));
    // The last digit of this power of two is worth that of the `f16`, so adding it rounds the others off.
    let exponent =
        b.apply_int(ArithAddI, b.apply_int(ArithMaxSI, parts.exponent, BIAS + HALF_MIN_EXPONENT), HALF_LACKS);
    let shifter = real(b, b.apply_int(ArithShLI, exponent, 23));
    let rounded = b.to_bits(b.sub(b.add(size, shifter), shifter), 32);
    let overflows = b.compare(Compare::Ge, size, b.float(x.ty(), HALF_OVERFLOW));
    real(b, b.or(b.select(overflows, b.i32(SPECIAL * LEADING_ONE), rounded), b.apply_int(ArithAndI, parts.bits, SIGN)))
}
