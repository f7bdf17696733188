//! Elementary functions from plain arithmetic. SPIR-V has none for `f64` and promises few digits for `f32`, and a
//! deterministic module must have the same on every target.
//!
//! Each reduces its argument to a short range and sums a Taylor series that is as long as the type needs. The ops carry
//! no fast-math flags, as their order matters. None relies on a fused multiply-add, which Vulkan does not promise.

mod angles;
mod exponentials;
mod large_angles;

use qd_dialect::OpKind::{self, *};
use qd_dialect::{Builder, Compare, Op, Type, Value};

use super::rounding::has_quicker_form;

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
        let (left, right) = (self.halves(guess), self.halves(factor));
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

    /// Two terms that have half of the digits each, so that the product of a first term with any other is exact.
    fn halves(self, x: Value<'c>) -> [Value<'c>; 2] {
        let high = self.b.of_bits(self.b.apply_int(ArithAndI, self.bits(x), -1 << self.by_width(12, 27)), self.ty);
        [high, self.b.sub(x, high)]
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

    /// A constant as a sum. All pieces but the last are so short that their products with a count are exact.
    fn pieces(self, [mut rest, tail]: [f64; 2], number: usize) -> Vec<f64> {
        let (mask, mut pieces) = (u64::MAX << (53 - self.by_width(11, 26)), Vec::new());
        for _ in 1..number {
            let piece = f64::from_bits(rest.to_bits() & mask);
            rest -= piece;
            pieces.push(piece);
        }
        pieces.push(rest + tail);
        pieces
    }

    /// `x - count * period`, with almost no rounding error.
    fn reduce(self, x: Value<'c>, count: Value<'c>, period: [f64; 2], pieces: usize) -> Value<'c> {
        let less = |x, piece| self.b.sub(x, self.b.mul(count, self.number(piece)));
        self.pieces(period, pieces).into_iter().fold(x, less)
    }

    /// The nearest whole number to `x * factor`, as a real and as an `i32`.
    fn count(self, x: Value<'c>, factor: f64) -> [Value<'c>; 2] {
        // Adding this rounds to a whole number, and leaves that in the low bits.
        let (b, rounder) = (self.b, self.number(1.5 * 2f64.powi(self.by_width(23, 52))));
        let sum = b.add(b.mul(x, self.number(factor)), rounder);
        [b.sub(sum, rounder), b.resize(b.sub(self.bits(sum), self.bits(rounder)), 32, true)]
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
}
