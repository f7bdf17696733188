//! Elementary functions from plain arithmetic. SPIR-V has none for `f64` and promises few digits for `f32`, and a
//! deterministic module must have the same on every target.
//!
//! Each reduces its argument to a short range and sums a Taylor series that is as long as the type needs. The ops carry
//! no fast-math flags, as their order matters. None relies on a fused multiply-add, which Vulkan does not promise.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use qd_dialect::OpKind::{self, *};
use qd_dialect::{Builder, Compare, Op, Type, Value, keys};

use super::large_angles;
use super::rounding::has_quicker_form;

/// Constants with what an `f64` drops of them.
const LONG_LN_2: [f64; 2] = [LN_2, 2.319_046_813_846_299_6e-17];
const LONG_HALF_PI: [f64; 2] = [FRAC_PI_2, 6.123_233_995_736_766e-17];
/// The whole part of an exponent up to this is applied by multiplying, so that small powers are exact.
const LARGEST_WHOLE_POWER: f64 = 1024.0;
/// Up to this, the count of quarter turns in an `f32` angle has at most 13 bits, as [`Reals::reduce`] needs.
const LARGEST_SMALL_ANGLE: f64 = 8192.0;

#[derive(Clone, Copy)]
pub struct Reals<'c> {
    b: Builder<'c>,
    ty: Type<'c>,
    /// Whether the device's own approximations will do.
    rough: bool,
}

fn inverse_factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product::<f64>().recip()
}

/// The square root, except that as a power it is positive for -0 and for -∞.
pub fn half_power<'c>(b: Builder<'c>, x: Value<'c>) -> Value<'c> {
    let is_lowest = b.compare(Compare::Eq, x, b.float(x.ty(), f64::NEG_INFINITY));
    b.apply(MathAbsF, &[b.select(is_lowest, x, b.apply(MathSqrt, &[x]))])
}

/// Applies a function of `f32` to operands of that type or of `f16`.
pub fn in_single<'c>(
    b: Builder<'c>,
    operands: &[Value<'c>],
    apply: impl FnOnce(&[Value<'c>]) -> Value<'c>,
) -> Value<'c> {
    let (own, single) = (operands[0].ty(), b.context().float(32));
    if own == single {
        return apply(operands);
    }
    let wide: Vec<_> = operands.iter().map(|&half| b.convert(ArithExtF, half, single)).collect();
    b.convert(ArithTruncF, apply(&wide), own)
}

impl<'c> Reals<'c> {
    /// For `f32` or `f64`.
    pub fn new(b: Builder<'c>, ty: Type<'c>, relaxed: bool) -> Self {
        Self { b, ty, rough: relaxed && ty.bits() == 32 }
    }

    pub fn expands(op: Op) -> bool {
        has_quicker_form(op) || matches!(op.kind(), ArithRemF | MathRound)
    }

    /// For the kind of an op that it [expands](Self::expands).
    pub fn apply(self, kind: OpKind, operands: &[Value<'c>]) -> Value<'c> {
        let (b, x, one) = (self.b, operands[0], || self.number(1.0));
        let cathetus = || b.apply(MathSqrt, &[b.mul(b.sub(one(), x), b.add(one(), x))]);
        match kind {
            MathSin | MathCos | MathTan if self.rough => b.apply(kind, operands),
            ArithDivF => self.quotient(x, operands[1]),
            MathSqrt => {
                let guess = b.apply(kind, operands);
                self.corrected(x, guess, guess, b.add(guess, guess))
            }
            MathSin => self.sine_and_cosine(x).0,
            MathCos => self.sine_and_cosine(x).1,
            MathTan => {
                let (sine, cosine) = self.sine_and_cosine(x);
                self.div(sine, cosine)
            }
            MathExp => self.exp(x),
            MathLog => self.log(x),
            MathPowF => self.pow(x, operands[1]),
            MathAtan2 => self.atan2(x, operands[1]),
            MathAsin => self.atan2(x, cathetus()),
            MathAcos => self.atan2(cathetus(), x),
            MathTanh => self.tanh(x),
            ArithRemF => self.remainder(x, operands[1]),
            MathRound => self.round(x),
            _ => unreachable!("{kind:?} is not expanded"),
        }
    }

    fn by_width<T>(self, single: T, double: T) -> T {
        if self.ty.bits() == 32 { single } else { double }
    }

    /// Denormals count as zero.
    fn smallest(self) -> f64 {
        self.by_width(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
    }

    fn number(self, value: f64) -> Value<'c> {
        self.b.float(self.ty, value)
    }

    fn is(self, x: Value<'c>, how: Compare, limit: f64) -> Value<'c> {
        self.b.compare(how, x, self.number(limit))
    }

    fn div(self, x: Value<'c>, y: Value<'c>) -> Value<'c> {
        self.b.apply(ArithDivF, &[x, y])
    }

    /// Two numbers with the same ratio. Vulkan promises nothing for a divisor above 2^126.
    fn scaled(self, x: Value<'c>, y: Value<'c>) -> (Value<'c>, Value<'c>) {
        let is_huge = self.is(self.abs(y), Compare::Gt, 2f64.powi(self.by_width(125, 1021)));
        let scale = self.b.select(is_huge, self.number(0.125), self.number(1.0));
        (self.b.mul(x, scale), self.b.mul(y, scale))
    }

    /// The device's own can be 2.5 ulps off, or a product with a reciprocal, and then `21.0 // 7.0` is 2.
    fn quotient(self, x: Value<'c>, y: Value<'c>) -> Value<'c> {
        let (x, y) = self.scaled(x, y);
        self.corrected(x, self.div(x, y), y, y)
    }

    /// `guess + (x - guess * factor) / slope`. The product is taken in halves, so that the difference is exact.
    fn corrected(self, x: Value<'c>, guess: Value<'c>, factor: Value<'c>, slope: Value<'c>) -> Value<'c> {
        let b = self.b;
        let halves = |value| {
            let high = b.of_bits(b.apply_int(ArithAndI, self.bits(value), -1 << self.by_width(12, 27)), self.ty);
            [high, b.sub(value, high)]
        };
        let (left, right) = (halves(guess), halves(factor));
        let products = left.into_iter().flat_map(|left| right.map(|right| b.mul(left, right)));
        let change = self.div(products.fold(x, |rest, product| b.sub(rest, product)), slope);
        // Near zero the halves are flushed, and an infinity gives NaN.
        let is_large = |value| self.is(self.abs(value), Compare::Gt, 2f64.powi(self.by_width(-100, -900)));
        let is_finite = self.is(self.abs(change), Compare::Lt, f64::INFINITY);
        b.select(
            [x, guess, factor].map(is_large).into_iter().fold(is_finite, |all, one| b.and(all, one)),
            b.add(guess, change),
            guess,
        )
    }

    fn abs(self, x: Value<'c>) -> Value<'c> {
        self.b.apply(MathAbsF, &[x])
    }

    fn floor(self, x: Value<'c>) -> Value<'c> {
        self.b.apply(MathFloor, &[x])
    }

    fn bits(self, x: Value<'c>) -> Value<'c> {
        self.b.to_bits(x, self.ty.bits())
    }

    fn has_minus(self, x: Value<'c>) -> Value<'c> {
        self.b.compare_int(Compare::Lt, self.bits(x), 0)
    }

    fn negated_if(self, condition: Value<'c>, x: Value<'c>) -> Value<'c> {
        self.b.select(condition, self.b.apply(ArithNegF, &[x]), x)
    }

    /// A NaN stays.
    fn clamp(self, x: Value<'c>, limit: f64) -> Value<'c> {
        let x = self.b.select(self.is(x, Compare::Gt, limit), self.number(limit), x);
        self.b.select(self.is(x, Compare::Lt, -limit), self.number(-limit), x)
    }

    /// The sum of `coefficient(n) * x^n` for `n` from 1 to `terms`.
    fn series(self, x: Value<'c>, terms: i32, coefficient: impl Fn(i32) -> f64) -> Value<'c> {
        let (b, last) = (self.b, self.b.mul(self.number(coefficient(terms)), x));
        (1..terms).rev().fold(last, |sum, n| b.mul(b.add(sum, self.number(coefficient(n))), x))
    }

    /// `x - count * period`. The period is taken in pieces so short that their products with the count are exact.
    fn reduce(self, x: Value<'c>, count: Value<'c>, [mut rest, tail]: [f64; 2], pieces: usize) -> Value<'c> {
        let less = |x, piece| self.b.sub(x, self.b.mul(count, self.number(piece)));
        let mask = u64::MAX << (53 - self.by_width(11, 26));
        let x = (1..pieces).fold(x, |x, _| {
            let piece = f64::from_bits(rest.to_bits() & mask);
            rest -= piece;
            less(x, piece)
        });
        less(x, rest + tail)
    }

    /// The nearest whole number to `x * factor`.
    fn count(self, x: Value<'c>, factor: f64) -> Value<'c> {
        self.floor(self.b.add(self.b.mul(x, self.number(factor)), self.number(0.5)))
    }

    fn round(self, x: Value<'c>) -> Value<'c> {
        let (b, size) = (self.b, self.abs(x));
        let below = self.floor(size);
        let rounded = b.select(self.is(b.sub(size, below), Compare::Ge, 0.5), b.add(below, self.number(1.0)), below);
        self.negated_if(self.has_minus(x), rounded)
    }

    /// Long division. Each step takes off the divisor times a power of two, which is exact.
    fn remainder(self, x: Value<'c>, y: Value<'c>) -> Value<'c> {
        let (b, dividend, divisor) = (self.b, self.abs(x), self.abs(y));
        let is_defined =
            b.and(self.is(dividend, Compare::Lt, f64::INFINITY), self.is(divisor, Compare::Ge, self.smallest()));
        let fraction = (1 << self.by_width(23, 52)) - 1;
        let digits = b.apply_int(ArithAndI, self.bits(divisor), fraction);
        let step = |b: Builder<'c>, rest: &[Value<'c>]| {
            let inner = Self { b, ..self };
            let aligned = b.of_bits(b.or(b.apply_int(ArithAndI, inner.bits(rest[0]), !fraction), digits), self.ty);
            let is_over = b.compare(Compare::Gt, aligned, rest[0]);
            vec![b.sub(rest[0], b.select(is_over, b.mul(aligned, inner.number(0.5)), aligned))]
        };
        let test = |b: Builder<'c>, rest: &[Value<'c>]| (b.compare(Compare::Ge, rest[0], divisor), rest.to_vec());
        let rest = b.while_loop(&[b.select(is_defined, dividend, self.number(f64::NAN))], &[self.ty], test, step)[0];
        self.negated_if(self.has_minus(x), rest)
    }

    /// `exp(r) - 1` for `|r| ≤ ln(2) / 2`.
    fn small_growth(self, r: Value<'c>) -> Value<'c> {
        self.series(r, self.by_width(7, 13), inverse_factorial)
    }

    fn exp(self, x: Value<'c>) -> Value<'c> {
        let b = self.b;
        if self.rough {
            return b.apply(MathExp, &[x]);
        }
        let x = self.clamp(x, self.by_width(110.0, 750.0));
        let count = self.count(x, LOG2_E);
        let near_one = b.add(self.small_growth(self.reduce(x, count, LONG_LN_2, 2)), self.number(1.0));
        // The power of two can be out of range when the result is not, so it is applied in two halves.
        let power = b.convert(ArithFPToSI, count, b.context().int(32));
        let half = b.apply_int(ArithShRSI, power, 1);
        let two_to = |power| {
            let biased = b.resize(b.apply_int(ArithAddI, power, self.by_width(127, 1023)), self.ty.bits(), true);
            b.of_bits(b.apply_int(ArithShLI, biased, self.by_width(23, 52)), self.ty)
        };
        b.mul(b.mul(near_one, two_to(half)), two_to(b.sub(power, half)))
    }

    fn log(self, x: Value<'c>) -> Value<'c> {
        let (b, point) = (self.b, self.by_width(23, 52));
        let finite = if self.rough {
            b.apply(MathLog, &[x])
        } else {
            let power = b.apply_int(ArithShRSI, b.sub(self.bits(x), self.bits(self.number(FRAC_1_SQRT_2))), point);
            let near_one = b.of_bits(b.sub(self.bits(x), b.apply_int(ArithShLI, power, point)), self.ty);
            // log((1 + s) / (1 - s)) = 2s (1 + s²/3 + s⁴/5 + ...)
            let s = self.div(b.sub(near_one, self.number(1.0)), b.add(near_one, self.number(1.0)));
            let rest = self.series(b.mul(s, s), self.by_width(4, 10), |n| 1.0 / f64::from(2 * n + 1));
            let (twice, power) = (b.add(s, s), b.convert(ArithSIToFP, b.resize(power, 32, true), self.ty));
            self.reduce(b.add(twice, b.mul(twice, rest)), b.apply(ArithNegF, &[power]), LONG_LN_2, 2)
        };
        let smallest = self.smallest();
        let positive = b.select(self.is(x, Compare::Lt, f64::INFINITY), finite, x);
        let is_zero = self.is(self.abs(x), Compare::Lt, smallest);
        let otherwise = b.select(is_zero, self.number(f64::NEG_INFINITY), self.number(f64::NAN));
        b.select(self.is(x, Compare::Ge, smallest), positive, otherwise)
    }

    /// An angle as a rest of about π/4 at most either way, and a number of quarter turns modulo 4.
    fn reduce_angle(self, x: Value<'c>) -> Vec<Value<'c>> {
        let (b, count) = (self.b, self.count(x, FRAC_2_PI));
        let rest = self.reduce(x, count, LONG_HALF_PI, self.by_width(4, 3));
        let whole = |count| b.convert(ArithFPToSI, count, b.context().int(32));
        if self.ty.bits() == 64 {
            let turns = b.mul(self.floor(b.mul(count, self.number(0.25))), self.number(4.0));
            return vec![self.clamp(rest, 1.0), whole(b.sub(count, turns))];
        }
        let is_small = self.is(self.abs(x), Compare::Le, LARGEST_SMALL_ANGLE);
        let reduced = b.when(b.invert(is_small), &[rest, whole(count)], |b| large_angles::reduce(b, x).into());
        reduced[0].definition().expect("an scf.if").set_flag(keys::UNLIKELY, true);
        reduced
    }

    fn sine_and_cosine(self, x: Value<'c>) -> (Value<'c>, Value<'c>) {
        let (b, reduced) = (self.b, self.reduce_angle(x));
        let (r, quadrant) = (reduced[0], reduced[1]);
        let alternating = |odd: i32| {
            let coefficient = |n| (-1f64).powi(n) * inverse_factorial(2 * n + odd);
            self.series(b.mul(r, r), self.by_width(5, 8), coefficient)
        };
        let (sine, cosine) = (b.add(r, b.mul(r, alternating(1))), b.add(self.number(1.0), alternating(0)));
        let wave = |quadrant| {
            let has = |bit| b.compare_int(Compare::Ne, b.apply_int(ArithAndI, quadrant, bit), 0);
            self.negated_if(has(2), b.select(has(1), cosine, sine))
        };
        (wave(quadrant), wave(b.apply_int(ArithAddI, quadrant, 1)))
    }

    fn atan2(self, y: Value<'c>, x: Value<'c>) -> Value<'c> {
        let (b, one, (across, up)) = (self.b, self.number(1.0), (self.abs(x), self.abs(y)));
        let is_steep = b.compare(Compare::Gt, up, across);
        let (near, far) = self.scaled(b.select(is_steep, across, up), b.select(is_steep, up, across));
        let slope = self.div(near, far);
        let diagonal = b.select(self.is(up, Compare::Eq, 0.0), self.number(0.0), one);
        let slope = b.select(b.compare(Compare::Eq, up, across), diagonal, slope);
        let is_high = self.is(slope, Compare::Gt, SQRT_2 - 1.0);
        let u = b.select(is_high, self.div(b.sub(slope, one), b.add(slope, one)), slope);
        let rest = self.series(b.mul(u, u), self.by_width(8, 19), |n| (-1f64).powi(n) / f64::from(2 * n + 1));
        let angle = b.add(u, b.mul(u, rest));
        let angle = b.select(is_high, b.add(self.number(FRAC_PI_4), angle), angle);
        let angle = b.select(is_steep, b.sub(self.number(FRAC_PI_2), angle), angle);
        self.negated_if(self.has_minus(y), b.select(self.has_minus(x), b.sub(self.number(PI), angle), angle))
    }

    fn tanh(self, x: Value<'c>) -> Value<'c> {
        let (b, size) = (self.b, self.abs(x));
        let twice = self.clamp(b.add(size, size), 40.0);
        let is_small = self.is(twice, Compare::Lt, LN_2 / 2.0);
        let growth = b.select(is_small, self.small_growth(twice), b.sub(self.exp(twice), self.number(1.0)));
        self.negated_if(self.has_minus(x), self.div(growth, b.add(growth, self.number(2.0))))
    }

    fn pow(self, x: Value<'c>, y: Value<'c>) -> Value<'c> {
        let (b, one, base) = (self.b, self.number(1.0), self.abs(x));
        let by_logarithm = |exponent| {
            let is_trivial = b.or(self.is(exponent, Compare::Eq, 0.0), self.is(base, Compare::Eq, 1.0));
            b.select(is_trivial, one, self.exp(b.mul(exponent, self.log(base))))
        };
        let is_integer = y.comes_from(ArithSIToFP) || y.comes_from(ArithUIToFP);
        let magnitude = if self.rough && !is_integer {
            by_logarithm(y)
        } else {
            let size = self.abs(y);
            let whole = b.select(self.is(size, Compare::Le, LARGEST_WHOLE_POWER), self.floor(size), self.number(0.0));
            let power = b.mul(self.whole_power(base, whole), by_logarithm(b.sub(size, whole)));
            b.select(self.is(y, Compare::Lt, 0.0), self.div(one, power), power)
        };
        let is_whole = |y| b.compare(Compare::Eq, self.floor(y), y);
        let is_odd = b.and(is_whole(y), b.invert(is_whole(b.mul(y, self.number(0.5)))));
        let is_negative = b.and(self.is(x, Compare::Lt, 0.0), self.is(x, Compare::Gt, f64::NEG_INFINITY));
        let signed = self.negated_if(b.and(is_odd, self.has_minus(x)), magnitude);
        b.select(b.and(is_negative, b.invert(is_whole(y))), self.number(f64::NAN), signed)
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
