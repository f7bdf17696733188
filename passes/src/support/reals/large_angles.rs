//! Reduces an `f32` angle of any size, in integer arithmetic (Payne and Hanek, 1983).

use std::f64::consts::FRAC_PI_2;

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, Compare, Value};

/// The bits of 2/π after the point, 64 at a time, below a word of zeros.
const TWO_OVER_PI: [u64; 5] =
    [0, 0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561];
/// Quarter turns are counted in fixed point, with this many bits after the point. Whole turns overflow, and so drop out.
const POINT: i64 = 62;

/// `x` as a rest of at most π/4 either way, and a number of quarter turns from 0 to 3. `|x|` must be at least 1.
pub fn reduce<'c>(b: Builder<'c>, x: Value<'c>) -> [Value<'c>; 2] {
    let bits = b.to_bits(x, 64);
    let digits = b.apply_int(ArithOrI, b.apply_int(ArithAndI, bits, (1 << 23) - 1), 1 << 23);
    // x is `digits * 2^(exponent - 150)`.
    let exponent = b.apply_int(ArithAndI, b.apply_int(ArithShRUI, bits, 23), 255);
    let window = |extra: i64| scaled_two_over_pi(b, b.apply_int(ArithAddI, exponent, POINT - 150 + extra));
    let carry = b.apply_int(ArithShRUI, b.mul(digits, b.apply_int(ArithAndI, window(32), u32::MAX.into())), 32);
    let turns = b.add(b.mul(digits, window(0)), carry);
    let turns = b.select(b.compare_int(Compare::Lt, x, 0), b.sub(b.i64(0), turns), turns);

    let quadrant = b.apply_int(ArithShRUI, b.apply_int(ArithAddI, turns, 1 << (POINT - 1)), POINT);
    let fraction = b.sub(turns, b.apply_int(ArithShLI, quadrant, POINT));
    // In two pieces of 24 bits, each of which converts exactly.
    let piece = |whole: Value<'c>, scale: i32| {
        b.mul(b.convert(ArithSIToFP, b.resize(whole, 32, true), x.ty()), b.float(x.ty(), 2f64.powi(-scale)))
    };
    let high = piece(b.apply_int(ArithShRSI, fraction, POINT - 24), 24);
    let low = piece(b.apply_int(ArithAndI, b.apply_int(ArithShRSI, fraction, POINT - 48), (1 << 24) - 1), 48);
    let rest = b.mul(b.add(high, low), b.float(x.ty(), FRAC_PI_2));
    let is_finite = b.compare_int(Compare::Ne, exponent, 255);
    [b.select(is_finite, rest, b.float(x.ty(), f64::NAN)), b.resize(quadrant, 32, false)]
}

/// The low 64 bits of `⌊2/π · 2^power⌋`.
fn scaled_two_over_pi<'c>(b: Builder<'c>, power: Value<'c>) -> Value<'c> {
    let (position, shift) = (b.apply_int(ArithShRUI, power, 6), b.apply_int(ArithAndI, power, 63));
    let word = |words: &[u64]| {
        let choose =
            |others, (&word, at)| b.select(b.compare_int(Compare::Eq, position, at), b.i64(word as i64), others);
        words.iter().zip(0..).fold(b.i64(0), choose)
    };
    // In two steps, as a shift by 64 is undefined.
    let below = b.apply(ArithShRUI, &[b.apply_int(ArithShRUI, word(&TWO_OVER_PI[1..]), 1), b.sub(b.i64(63), shift)]);
    b.or(b.apply(ArithShLI, &[word(&TWO_OVER_PI[..4]), shift]), below)
}
