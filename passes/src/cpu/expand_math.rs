//! Replaces `exp`, `log`, `sin` and `cos` on `f32` by polynomials, which vectorise where a call to libm does not.
//!
//! ```mlir
//! %y = math.exp %x fastmath<afn> : f32    =>    %r = math.fma %count, %minus_ln_2, %x    // reduce the range
//!                                               %p = math.fma %c4, %r, %c3 ...           // a polynomial
//!                                               %y = arith.mulf %p, %two_to_count
//! ```
//!
//! It applies to ops that allow approximation (`afn`), on targets with a fused multiply-add. The coefficients are
//! minimax fits of the relative error on the reduced range. The expansions carry no fast-math flags, as the order of
//! their operations matters. The power ½ becomes a square root.

use std::f64::consts::{FRAC_1_PI, LOG2_E};

use qd_dialect::OpKind::{self, *};
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Value, keys};

use crate::support::reals::half_power;
use crate::support::rounding::may_approximate;
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-expand-math", "Expand common f32 functions into polynomials", run);

/// `(exp(r) - 1 - r) / r²` for `|r| ≤ ln(2) / 2`, lowest power first.
const EXP: [f64; 5] = [0.49999994, 0.166665211, 0.041668389, 0.00836871006, 0.00138146128];
/// `(log(1 + f) - f) / f²` for `√½ ≤ 1 + f ≤ √2`.
const LOG: [f64; 9] = [
    -0.499999881,
    0.333333254,
    -0.250015825,
    0.200019747,
    -0.166090816,
    0.141818136,
    -0.132429853,
    0.129044935,
    -0.0762185603,
];
/// `(sin(r) - r) / r³` as a polynomial in `r²`, for `|r| ≤ π / 2`.
const SIN: [f64; 4] = [-0.166666597, 0.0083330553, -0.000198087815, 2.60387128e-6];
/// Constants as sums of `f32` terms.
const LN_2: [f64; 2] = [0.6931471824645996, -1.904654299957768e-9];
const PI: [f64; 3] = [3.1415927410125732, -8.742277657347586e-8, -3.4302490200117637e-15];
/// Adding this rounds a small number to an integer, and leaves that integer in the low bits.
const ROUNDER: f64 = 12_582_912.0;
/// Below this, the cosine rounds to one.
const FLAT_ANGLE: f64 = 1.0 / 4096.0;
/// Beyond this, three terms of π are too few, and libm takes over.
const LARGEST_ANGLE: f64 = 100_000.0;

fn run(module: Op) -> PassResult {
    if !target::cpu(module).fma {
        return Ok(());
    }
    for op in module.descendants() {
        if op.is(MathPowF) && op.operand(1).as_float() == Some(0.5) && may_approximate(op) {
            op.replace_with(&[half_power(Builder::before(op), op.operand(0))]);
            continue;
        }
        let expand = match op.kind() {
            MathExp => Math::exp,
            MathLog => Math::log,
            MathSin => Math::sin,
            MathCos => Math::cos,
            _ => continue,
        };
        if op.result(0).ty() == op.context().float(32) && may_approximate(op) {
            op.replace_with(&[expand(Math(Builder::before(op)), op.operand(0))]);
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Math<'c>(Builder<'c>);

impl<'c> Math<'c> {
    fn number(self, value: f64) -> Value<'c> {
        self.0.float(self.0.context().float(32), value)
    }

    fn fma(self, x: Value<'c>, y: Value<'c>, z: Value<'c>) -> Value<'c> {
        self.0.apply(MathFma, &[x, y, z])
    }

    fn bits(self, x: Value<'c>) -> Value<'c> {
        self.0.bitcast(x, self.0.context().int(32))
    }

    fn with_bits(self, bits: Value<'c>) -> Value<'c> {
        self.0.bitcast(bits, self.0.context().float(32))
    }

    fn polynomial(self, x: Value<'c>, coefficients: &[f64]) -> Value<'c> {
        let terms = coefficients.iter().rev().map(|&coefficient| self.number(coefficient));
        terms.collect::<Vec<_>>().into_iter().reduce(|sum, term| self.fma(sum, x, term)).expect("a coefficient")
    }

    /// `x - count * period`, with almost no rounding error.
    fn reduce(self, x: Value<'c>, count: Value<'c>, period: &[f64]) -> Value<'c> {
        period.iter().fold(x, |rest, &term| self.fma(count, self.number(-term), rest))
    }

    fn exp(self, x: Value<'c>) -> Value<'c> {
        let b = self.0;
        let clamp = |x, beyond, limit| b.select(b.compare(beyond, x, self.number(limit)), self.number(limit), x);
        let x = clamp(clamp(x, Compare::Gt, 89.0), Compare::Lt, -104.0);
        let rounded = self.fma(x, self.number(LOG2_E), self.number(ROUNDER));
        let r = self.reduce(x, b.sub(rounded, self.number(ROUNDER)), &LN_2);
        let near_one = b.add(self.fma(self.polynomial(r, &EXP), b.mul(r, r), r), self.number(1.0));
        // The power of two can be out of range when the result is not, so it is applied in two halves.
        let power = b.sub(self.bits(rounded), self.bits(self.number(ROUNDER)));
        let half = b.apply_int(ArithShRSI, power, 1);
        let two_to = |power| self.with_bits(b.apply_int(ArithShLI, b.apply_int(ArithAddI, power, 127), 23));
        b.mul(b.mul(near_one, two_to(half)), two_to(b.sub(power, half)))
    }

    fn log(self, x: Value<'c>) -> Value<'c> {
        let b = self.0;
        let root_half = std::f32::consts::FRAC_1_SQRT_2.to_bits().into();
        let power = b.apply_int(ArithShRSI, b.apply_int(ArithSubI, self.bits(x), root_half), 23);
        let f = b.sub(self.with_bits(b.sub(self.bits(x), b.apply_int(ArithShLI, power, 23))), self.number(1.0));
        let power = b.convert(ArithSIToFP, power, x.ty());
        let near_one = self.fma(self.polynomial(f, &LOG), b.mul(f, f), f);
        let finite = LN_2.iter().rev().fold(near_one, |sum, &term| self.fma(power, self.number(term), sum));
        let is = |how, limit| b.compare(how, x, self.number(limit));
        let positive = b.select(is(Compare::Lt, f64::INFINITY), finite, x);
        let otherwise = b.select(is(Compare::Eq, 0.0), self.number(f64::NEG_INFINITY), self.number(f64::NAN));
        b.select(is(Compare::Gt, 0.0), positive, otherwise)
    }

    fn sin(self, x: Value<'c>) -> Value<'c> {
        self.wave(MathSin, x, 0.0)
    }

    fn cos(self, x: Value<'c>) -> Value<'c> {
        // The polynomial is one step short of its peak, and programs rely on `cos(0)` being one.
        let is_peak = self.0.compare(Compare::Lt, self.0.apply(MathAbsF, &[x]), self.number(FLAT_ANGLE));
        self.0.select(is_peak, self.number(1.0), self.wave(MathCos, x, 0.5))
    }

    /// `sin(x + phase π)`.
    fn wave(self, function: OpKind, x: Value<'c>, phase: f64) -> Value<'c> {
        let b = self.0;
        let rounded = b.add(self.fma(x, self.number(FRAC_1_PI), self.number(phase)), self.number(ROUNDER));
        let r = self.reduce(x, b.sub(b.sub(rounded, self.number(ROUNDER)), self.number(phase)), &PI);
        let square = b.mul(r, r);
        let sine = self.fma(b.mul(self.polynomial(square, &SIN), square), r, r);
        let signed = self.with_bits(b.xor(self.bits(sine), b.apply_int(ArithShLI, self.bits(rounded), 31)));
        let is_large = b.compare(Compare::Gt, b.apply(MathAbsF, &[x]), self.number(LARGEST_ANGLE));
        let result = b.when(is_large, &[signed], |b| vec![b.apply(function, &[x])])[0];
        result.definition().expect("an scf.if").set_flag(keys::UNLIKELY, true);
        result
    }
}
