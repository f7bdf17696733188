//! `sin`, `cos` and `atan2`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use qd_dialect::OpKind::*;
use qd_dialect::{Compare, Value, keys};

use super::{Reals, inverse_factorial, large_angles};

/// With what an `f64` drops of it.
const LONG_HALF_PI: [f64; 2] = [FRAC_PI_2, 6.123_233_995_736_766e-17];
/// Up to this, the count of quarter turns in an `f32` angle has at most 13 bits, as [`Reals::reduce`] needs.
const LARGEST_SMALL_ANGLE: f64 = 8192.0;

impl<'c> Reals<'c> {
    /// An angle as a rest of about π/4 at most either way, and a number of quarter turns modulo 4.
    fn reduce_angle(self, x: Value<'c>) -> Vec<Value<'c>> {
        let (b, [count, quadrant]) = (self.b, self.count(x, FRAC_2_PI));
        let rest = self.reduce(x, count, LONG_HALF_PI, self.by_width(4, 3));
        if self.ty.bits() == 64 {
            return vec![self.clamp(rest, 1.0), quadrant];
        }
        let is_large = self.is(self.abs(x), Compare::Gt, LARGEST_SMALL_ANGLE);
        let reduced = b.when(is_large, &[rest, quadrant], |b| large_angles::reduce(b, x).into());
        reduced[0].definition().expect("an scf.if").set_flag(keys::UNLIKELY, true);
        reduced
    }

    pub(super) fn sine_and_cosine(self, x: Value<'c>) -> (Value<'c>, Value<'c>) {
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
        // The sums above lose the sign of a zero.
        (b.select(self.is(x, Compare::Eq, 0.0), x, wave(quadrant)), wave(b.apply_int(ArithAddI, quadrant, 1)))
    }

    pub(super) fn atan2(self, y: Value<'c>, x: Value<'c>) -> Value<'c> {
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
}
