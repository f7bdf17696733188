//! The ops for one scalar operation. None of them traps or is undefined: `docs/language.md` states each odd case.

use qd_abi::Scalar;
use qd_dialect::OpKind::{self, *};
use qd_dialect::{Builder, Compare, Type, Value};

use super::{Binary, Unary, type_of};
use crate::numbers::Number;

/// Emits operations on operands of one type.
#[derive(Clone, Copy)]
pub struct Emitter<'a> {
    pub b: Builder<'a>,
    pub dtype: Scalar,
}

impl<'a> Emitter<'a> {
    fn ty(self) -> Type<'a> {
        type_of(self.b.context(), self.dtype)
    }

    fn int(self, value: i64) -> Value<'a> {
        self.b.int(self.ty(), value)
    }

    /// A denormal constant is flushed to zero, as the result of an operation would be.
    pub fn number(self, number: Number) -> Value<'a> {
        let real = if self.dtype == Scalar::F32 { number.as_f32().into() } else { number.as_f64() };
        match self.dtype {
            Scalar::F32 if (real as f32).is_subnormal() => self.b.float(self.ty(), 0.0 * real),
            Scalar::F64 if real.is_subnormal() => self.b.float(self.ty(), 0.0 * real),
            dtype if dtype.is_float() => self.b.float(self.ty(), real),
            dtype => self.int(number.as_int(dtype)),
        }
    }

    /// Converts a value of another type to this one.
    pub fn convert(self, value: Value<'a>, from: Scalar) -> Value<'a> {
        let (b, to) = (self.b, self.dtype);
        if from == to {
            return value;
        } else if let Some(bits) = value.as_int() {
            return self.number(Number::from_bits(bits as u64, from));
        }
        match (from.is_float(), to.is_float()) {
            _ if to == Scalar::U1 => b.compare_int(Compare::Ne, value, 0),
            (false, false) => b.resize(value, to.bits(), from.is_signed()),
            (false, true) => b.convert(if from.is_signed() { ArithSIToFP } else { ArithUIToFP }, value, self.ty()),
            (true, true) => b.convert(if from.bits() < to.bits() { ArithExtF } else { ArithTruncF }, value, self.ty()),
            (true, false) if from == Scalar::F16 => self.saturate(b.convert(ArithExtF, value, b.context().float(32))),
            (true, false) => self.saturate(value),
        }
    }

    /// Truncates a real towards zero. One that is out of range gives the nearest integer, and NaN gives zero.
    fn saturate(self, real: Value<'a>) -> Value<'a> {
        let (b, (lowest, highest)) = (self.b, self.dtype.range().into_inner());
        let is = |how, limit: i128| b.compare(how, real, b.float(real.ty(), limit as f64));
        let exact = b.convert(if self.dtype.is_signed() { ArithFPToSI } else { ArithFPToUI }, real, self.ty());
        let below = if lowest == 0 {
            self.int(0)
        } else {
            b.select(is(Compare::Lt, lowest), self.int(lowest as i64), self.int(0))
        };
        b.select(
            is(Compare::Ge, highest + 1),
            self.int(highest as i64),
            b.select(is(Compare::Ge, lowest), exact, below),
        )
    }

    pub fn unary(self, op: Unary, value: Value<'a>) -> Value<'a> {
        let (b, is_float) = (self.b, self.dtype.is_float());
        match op {
            Unary::Negate if is_float => b.apply(ArithNegF, &[value]),
            Unary::Negate => b.sub(self.int(0), value),
            Unary::Abs if is_float => b.apply(MathAbsF, &[value]),
            Unary::Abs if self.dtype.is_signed() => b.apply(MathAbsI, &[value]),
            Unary::Abs | Unary::Plus => value,
            Unary::Invert => b.invert(value),
            Unary::Not => b.compare_int(Compare::Eq, value, 0),
            Unary::Real(kind) | Unary::Rounding(kind) | Unary::Bits(kind) => b.apply(kind, &[value]),
        }
    }

    /// The count of a shift and the exponent of an integer have at least 32 bits, and are read as unsigned.
    pub fn binary(self, op: Binary, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        let (b, is_float) = (self.b, self.dtype.is_float());
        let is_unsigned = !is_float && !self.dtype.is_signed();
        let apply = |kind| b.apply(kind, &[left, right]);
        match op {
            Binary::Add => b.add(left, right),
            Binary::Sub => b.sub(left, right),
            Binary::Mul | Binary::MatMul => b.mul(left, right),
            Binary::TrueDiv => apply(ArithDivF),
            Binary::RawDiv if is_float => apply(ArithDivF),
            Binary::RawMod if is_float => apply(ArithRemF),
            Binary::FloorDiv | Binary::Mod if is_float => {
                // A fused product could leave a remainder below zero.
                let b = b.fast(false);
                let quotient = b.apply(MathFloor, &[b.apply(ArithDivF, &[left, right])]);
                if op == Binary::Mod { b.sub(left, b.mul(quotient, right)) } else { quotient }
            }
            Binary::FloorDiv | Binary::Mod | Binary::RawDiv | Binary::RawMod => self.divide(op, left, right),
            Binary::Pow if is_float => apply(MathPowF),
            Binary::Pow => self.unsigned_power(left, right),
            Binary::Min if is_unsigned => apply(ArithMinUI),
            Binary::Max if is_unsigned => apply(ArithMaxUI),
            Binary::Min => b.min(left, right),
            Binary::Max => b.max(left, right),
            Binary::Atan2 => apply(MathAtan2),
            Binary::And | Binary::LogicalAnd => b.and(left, right),
            Binary::Or | Binary::LogicalOr => b.or(left, right),
            Binary::Xor => b.xor(left, right),
            Binary::ShiftLeft => self.shift(ArithShLI, left, right),
            Binary::ShiftRight if !is_unsigned => {
                let count = b.apply_int(ArithMinUI, right, (self.dtype.bits() - 1).into());
                b.apply(ArithShRSI, &[left, b.resize(count, self.dtype.bits(), false)])
            }
            Binary::ShiftRight | Binary::LogicalShiftRight => self.shift(ArithShRUI, left, right),
            Binary::Compare(how) if is_unsigned => b.compare_unsigned(how, left, right),
            Binary::Compare(how) => b.compare(how, left, right),
        }
    }

    /// Whether the true result of an addition, subtraction, multiplication or left shift does not fit.
    pub fn overflows(self, op: Binary, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        let (b, wrapped) = (self.b, self.binary(op, left, right));
        if op == Binary::ShiftLeft {
            return b.compare(Compare::Ne, self.binary(Binary::ShiftRight, wrapped, right), left);
        }
        if self.dtype.bits() == 64 {
            return self.wrapped_around(op, left, right, wrapped);
        }
        let widen = |value| b.resize(value, 2 * self.dtype.bits(), self.dtype.is_signed());
        b.compare(Compare::Ne, self.binary(op, widen(left), widen(right)), widen(wrapped))
    }

    /// The same without a wider type, which GPUs lack at 64 bits.
    fn wrapped_around(self, op: Binary, left: Value<'a>, right: Value<'a>, wrapped: Value<'a>) -> Value<'a> {
        let b = self.b;
        let is_less = |first, second| self.binary(Binary::Compare(Compare::Lt), first, second);
        let is_negative = |value| is_less(value, self.int(0));
        match op {
            Binary::Add => b.xor(is_less(wrapped, left), is_negative(right)),
            Binary::Sub => b.xor(is_less(left, wrapped), is_negative(right)),
            _ => {
                let is_undone = b.compare(Compare::Eq, self.divide(Binary::RawDiv, wrapped, left), right);
                // The lowest integer times -1 is undone by the division, which wraps too.
                let has_wrong_sign = b.and(b.and(is_negative(left), is_negative(right)), is_negative(wrapped));
                b.and(b.compare_int(Compare::Ne, left, 0), b.or(b.invert(is_undone), has_wrong_sign))
            }
        }
    }

    /// A shift that fills with zeros. A count beyond the width leaves nothing else.
    fn shift(self, kind: OpKind, value: Value<'a>, count: Value<'a>) -> Value<'a> {
        let (b, bits) = (self.b, self.dtype.bits());
        let in_range = b.compare_unsigned(Compare::Lt, count, b.int(count.ty(), bits.into()));
        let count = b.apply_int(ArithAndI, b.resize(count, bits, false), (bits - 1).into());
        b.select(in_range, b.apply(kind, &[value, count]), self.int(0))
    }

    /// Integer division by zero gives zero, and so does its remainder. The lowest integer divided by -1 wraps.
    fn divide(self, op: Binary, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        let (b, signed) = (self.b, self.dtype.is_signed());
        let wants_quotient = matches!(op, Binary::FloorDiv | Binary::RawDiv);
        let floors = signed && matches!(op, Binary::FloorDiv | Binary::Mod);
        let constant = right.as_int().filter(|&divisor| divisor > 0);
        if let Some(divisor) = constant.filter(|divisor| floors && divisor.count_ones() == 1) {
            let (kind, operand) =
                if wants_quotient { (ArithShRSI, divisor.ilog2().into()) } else { (ArithAndI, divisor - 1) };
            return b.apply_int(kind, left, operand);
        }
        let is_odd_case =
            || b.compare_unsigned(Compare::Le, b.apply_int(ArithAddI, right, signed.into()), self.int(signed.into()));
        let odd_case = constant.is_none().then(is_odd_case);
        let divisor = odd_case.map_or(right, |odd| b.select(odd, self.int(1), right));
        let mut quotient = b.apply(if signed { ArithDivSI } else { ArithDivUI }, &[left, divisor]);
        let mut remainder = b.sub(left, b.mul(quotient, divisor));
        if floors {
            let signs_differ = b.compare_int(Compare::Lt, b.xor(remainder, divisor), 0);
            let adjust = b.and(signs_differ, b.compare_int(Compare::Ne, remainder, 0));
            quotient = b.sub(quotient, b.resize(adjust, self.dtype.bits(), false));
            remainder = b.select(adjust, b.add(remainder, divisor), remainder);
        }
        match odd_case {
            _ if !wants_quotient => remainder,
            // For a divisor of 0 or -1, the product is the quotient wanted.
            Some(odd) => b.select(odd, b.mul(left, right), quotient),
            None => quotient,
        }
    }

    /// A power by repeated squaring, written out.
    pub fn constant_power(self, base: Value<'a>, exponent: u64) -> Value<'a> {
        match exponent {
            0 => self.int(1),
            1 => base,
            _ => {
                let root = self.constant_power(base, exponent / 2);
                let square = self.b.mul(root, root);
                if exponent % 2 == 1 { self.b.mul(square, base) } else { square }
            }
        }
    }

    fn unsigned_power(self, base: Value<'a>, exponent: Value<'a>) -> Value<'a> {
        let state = [self.int(1), base, exponent];
        self.b.while_loop(
            &state,
            &state.map(Value::ty),
            |b, state| (b.compare_int(Compare::Ne, state[2], 0), state.to_vec()),
            |b, state| {
                let is_odd = b.resize(state[2], 1, false);
                let product = b.select(is_odd, b.mul(state[0], state[1]), state[0]);
                vec![product, b.mul(state[1], state[1]), b.apply_int(ArithShRUI, state[2], 1)]
            },
        )[0]
    }

    /// A power of an integer. A negative exponent gives the true power rounded towards zero.
    pub fn signed_power(self, base: Value<'a>, exponent: Value<'a>) -> Value<'a> {
        let (b, power) = (self.b, self.unsigned_power(base, self.b.apply(MathAbsI, &[exponent])));
        let is_unit = b.compare_int(Compare::Eq, self.unary(Unary::Abs, base), 1);
        b.select(b.or(is_unit, b.compare_int(Compare::Ge, exponent, 0)), power, self.int(0))
    }

    /// A uniform number from 64 random bits.
    pub fn random(self, bits: Value<'a>) -> Value<'a> {
        let digits = match self.dtype {
            Scalar::F16 => 11,
            Scalar::F32 => 24,
            Scalar::F64 => 53,
            _ => return self.b.resize(bits, self.dtype.bits(), false),
        };
        let (b, top) = (self.b, self.b.apply_int(ArithShRUI, bits, 64 - digits));
        let whole = b.convert(ArithSIToFP, b.resize(top, self.dtype.bits().max(32), false), self.ty());
        b.mul(whole, b.float(self.ty(), 0.5f64.powi(digits as i32)))
    }
}
