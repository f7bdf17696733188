//! `exp`, `log`, `tanh` and `pow`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, Compare, Value};

use super::{Reals, inverse_factorial};

/// With what an `f64` drops of it.
const LONG_LN_2: [f64; 2] = [LN_2, 2.319_046_813_846_299_6e-17];
/// A whole exponent up to this is applied by multiplying, so that small powers are exact.
const LARGEST_WHOLE_POWER: f64 = 32.0;

impl<'c> Reals<'c> {
    /// `exp(r) - 1` for `|r| ≤ ln(2) / 2`.
    fn small_growth(self, r: Value<'c>) -> Value<'c> {
        self.series(r, self.by_width(7, 13), inverse_factorial)
    }

    pub(super) fn exp(self, x: Value<'c>) -> Value<'c> {
        if self.rough { self.b.apply(MathExp, &[x]) } else { self.exp_of_sum(x, None) }
    }

    /// Beyond this, `exp` is infinite or zero.
    fn largest_logarithm(self) -> f64 {
        self.by_width(110.0, 750.0)
    }

    /// `tail` has further digits of `x`.
    fn exp_of_sum(self, x: Value<'c>, tail: Option<Value<'c>>) -> Value<'c> {
        let (b, x) = (self.b, self.clamp(x, self.largest_logarithm()));
        let with_tail = |head| tail.map_or(head, |tail| b.add(head, tail));
        let [count, power] = self.count(with_tail(x), LOG2_E);
        let near_one = b.add(self.small_growth(with_tail(self.reduce(x, count, LONG_LN_2, 2))), self.number(1.0));
        // The power of two can be out of range when the result is not, so it is applied in two halves.
        let half = b.apply_int(ArithShRSI, power, 1);
        let two_to = |power| {
            let biased = b.resize(b.apply_int(ArithAddI, power, self.by_width(127, 1023)), self.ty.bits(), true);
            b.of_bits(b.apply_int(ArithShLI, biased, self.by_width(23, 52)), self.ty)
        };
        b.mul(b.mul(near_one, two_to(half)), two_to(b.sub(power, half)))
    }

    /// A positive number as a factor between √½ and √2, and a power of two.
    fn normalise(self, x: Value<'c>) -> [Value<'c>; 2] {
        let (b, point) = (self.b, self.by_width(23, 52));
        let power = b.apply_int(ArithShRSI, b.sub(self.bits(x), self.bits(self.number(FRAC_1_SQRT_2))), point);
        let near_one = b.of_bits(b.sub(self.bits(x), b.apply_int(ArithShLI, power, point)), self.ty);
        [near_one, b.convert(ArithSIToFP, b.resize(power, 32, true), self.ty)]
    }

    /// `log((1 + s) / (1 - s)) - 2s`, which is `2s (s²/3 + s⁴/5 + ...)`.
    fn rest_of_logarithm(self, s: Value<'c>, terms: i32) -> Value<'c> {
        self.b.mul(self.b.add(s, s), self.series(self.b.mul(s, s), terms, |n| 1.0 / f64::from(2 * n + 1)))
    }

    /// The logarithm of a positive normal number as two terms, the first with half of the digits. Their sum has about five
    /// bits more than the type.
    fn long_log(self, x: Value<'c>) -> [Value<'c>; 2] {
        let (b, one, [near_one, power]) = (self.b, self.number(1.0), self.normalise(x));
        let (below, above) = (b.sub(near_one, one), b.add(near_one, one));
        let s = self.div(below, above);
        let ([s_high, _], [above_high, _]) = (self.halves(s), self.halves(above));
        let above_low = b.sub(near_one, b.sub(above_high, one));
        let s_low = self.div(b.sub(b.sub(below, b.mul(s_high, above_high)), b.mul(s_high, above_low)), above);

        let head = b.add(s_high, s_high);
        let tail = b.add(b.add(s_low, s_low), self.rest_of_logarithm(s, self.by_width(6, 12)));
        let [high, _] = self.halves(b.add(b.mul(power, self.number(LN_2)), b.add(head, tail)));
        let [ln_2_high, ln_2_low] = self.pieces(LONG_LN_2, 2).try_into().expect("two pieces");
        let cancelled = b.add(b.sub(b.mul(power, self.number(ln_2_high)), high), head);
        [high, b.add(b.add(cancelled, tail), b.mul(power, self.number(ln_2_low)))]
    }

    pub(super) fn log(self, x: Value<'c>) -> Value<'c> {
        let b = self.b;
        let finite = if self.rough {
            b.apply(MathLog, &[x])
        } else {
            let [near_one, power] = self.normalise(x);
            let s = self.div(b.sub(near_one, self.number(1.0)), b.add(near_one, self.number(1.0)));
            let of_factor = b.add(b.add(s, s), self.rest_of_logarithm(s, self.by_width(4, 10)));
            self.reduce(of_factor, b.apply(ArithNegF, &[power]), LONG_LN_2, 2)
        };
        let smallest = self.smallest();
        let positive = b.select(self.is(x, Compare::Lt, f64::INFINITY), finite, x);
        let is_zero = self.is(self.abs(x), Compare::Lt, smallest);
        let otherwise = b.select(is_zero, self.number(f64::NEG_INFINITY), self.number(f64::NAN));
        b.select(self.is(x, Compare::Ge, smallest), positive, otherwise)
    }

    pub(super) fn tanh(self, x: Value<'c>) -> Value<'c> {
        let (b, size) = (self.b, self.abs(x));
        let twice = self.clamp(b.add(size, size), 40.0);
        let is_small = self.is(twice, Compare::Lt, LN_2 / 2.0);
        let growth = b.select(is_small, self.small_growth(twice), b.sub(self.exp(twice), self.number(1.0)));
        self.negated_if(self.has_minus(x), self.div(growth, b.add(growth, self.number(2.0))))
    }

    pub(super) fn pow(self, x: Value<'c>, y: Value<'c>) -> Value<'c> {
        let (b, one, base) = (self.b, self.number(1.0), self.abs(x));
        let is_whole = |y| b.compare(Compare::Eq, self.floor(y), y);
        let is_trivial = b.or(self.is(y, Compare::Eq, 0.0), self.is(base, Compare::Eq, 1.0));
        let mut magnitude = b.select(is_trivial, one, self.power_by_logarithm(base, y));
        if !self.rough || y.comes_from(ArithSIToFP) || y.comes_from(ArithUIToFP) {
            let is_small = b.and(is_whole(y), self.is(self.abs(y), Compare::Le, LARGEST_WHOLE_POWER));
            let power = self.whole_power(base, b.select(is_small, self.abs(y), self.number(0.0)));
            let power = b.select(self.is(y, Compare::Lt, 0.0), self.div(one, power), power);
            magnitude = b.select(is_small, power, magnitude);
        }
        let is_odd = b.and(is_whole(y), b.invert(is_whole(b.mul(y, self.number(0.5)))));
        let is_negative = b.and(self.is(x, Compare::Lt, 0.0), self.is(x, Compare::Gt, f64::NEG_INFINITY));
        let signed = self.negated_if(b.and(is_odd, self.has_minus(x)), magnitude);
        b.select(b.and(is_negative, b.invert(is_whole(y))), self.number(f64::NAN), signed)
    }

    fn power_by_logarithm(self, base: Value<'c>, y: Value<'c>) -> Value<'c> {
        let (b, estimate) = (self.b, self.b.mul(y, self.log(base)));
        if self.rough && !y.comes_from(ArithSIToFP) && !y.comes_from(ArithUIToFP) {
            return self.exp(estimate);
        }
        // An error in the product becomes a relative one in the result, so the product needs more digits than the type has.
        let ([high, low], [y_high, y_low]) = (self.long_log(base), self.halves(y));
        let is_in_range = self.is(self.abs(estimate), Compare::Lt, self.largest_logarithm() - 1.0);
        let head = b.select(is_in_range, b.mul(y_high, high), estimate);
        let tail = b.select(is_in_range, b.add(b.mul(y_low, high), b.mul(y, low)), self.number(0.0));
        self.exp_of_sum(head, Some(tail))
    }

    fn whole_power(self, base: Value<'c>, exponent: Value<'c>) -> Value<'c> {
        let state = [self.number(1.0), base, self.b.convert(ArithFPToSI, exponent, self.b.context().int(32))];
        let square = |b: Builder<'c>, state: &[Value<'c>]| {
            let is_odd = b.compare_int(Compare::Ne, b.apply_int(ArithAndI, state[2], 1), 0);
            let product = b.select(is_odd, b.mul(state[0], state[1]), state[0]);
            vec![product, b.mul(state[1], state[1]), b.apply_int(ArithShRUI, state[2], 1)]
        };
        let test = |b: Builder<'c>, state: &[Value<'c>]| (b.compare_int(Compare::Ne, state[2], 0), state.to_vec());
        self.b.while_loop(&state, &state.map(Value::ty), test, square)[0]
    }
}
