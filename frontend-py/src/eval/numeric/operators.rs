//! Operators on whole values: static ones by Python's rules, and run-time ones by the kernel language's.

use pyo3::prelude::*;
use pyo3::types::PyString;
use qd_abi::Scalar;
use qd_dialect::{Compare, OpKind};

use super::{Binary, Emitter, Operand, Unary, broadcast_shape, promote};
use crate::bridge::raise;
use crate::eval::Evaluator;
use crate::eval::value::{Shape, Tensor, Val, type_text};
use crate::numbers::Number;

/// A real is raised to a whole power up to this by multiplying.
const LARGEST_UNROLLED_POWER: f64 = 32.0;

impl<'a> Evaluator<'a> {
    pub fn emitter(&self, dtype: Scalar) -> Emitter<'a> {
        Emitter { b: self.b(), dtype }
    }

    fn real(&self, dtype: Scalar) -> Scalar {
        if dtype.is_float() { dtype } else { self.options.default_fp }
    }

    /// Flags are counted as integers, as in Python.
    fn counting(&self, dtype: Scalar) -> Scalar {
        if dtype == Scalar::U1 { self.options.default_ip } else { dtype }
    }

    pub fn unary(&self, op: Unary, value: Val<'a>) -> PyResult<Val<'a>> {
        match (op, value.as_static()) {
            (Unary::Plus, Some(_)) => return self.operate("pos", &[&value]),
            (Unary::Negate, Some(_)) => return self.operate("neg", &[&value]),
            (Unary::Invert, Some(_)) => return self.operate("invert", &[&value]),
            (Unary::Not, _) if let Some(truth) = self.known_truth(&value)? => return self.constant(!truth),
            _ => {}
        }
        let operand = self.operand(&value)?;
        let refuse = |name: &str, wanted: &str, advice: &str| {
            raise!(QuadrantsTypeError, "'{name}' takes {wanted} inputs only, but got '{}'; {advice}", operand.dtype)
        };
        let mnemonic = |kind: OpKind| &kind.name()[kind.dialect().len() + 1..];
        let dtype = match (op, operand.dtype.is_float()) {
            (Unary::Rounding(kind), false) => return refuse(mnemonic(kind), "real", "an integer is whole already"),
            (Unary::Bits(kind), true) => return refuse(mnemonic(kind), "integral", "convert it with int(...)"),
            (Unary::Invert, true) => return refuse("~", "integral", "convert it with int(...)"),
            (Unary::Not, true) => return refuse("not", "integral", "write `== 0`"),
            (Unary::Real(_), _) => self.real(operand.dtype),
            (Unary::Negate, _) => self.counting(operand.dtype),
            _ => operand.dtype,
        };
        let emitter = self.emitter(dtype);
        let result = if op == Unary::Not { Scalar::U1 } else { dtype };
        Ok(Val::Tensor(self.coerce(&operand, dtype)?.map(result, |entry| emitter.unary(op, entry))))
    }

    pub fn binary(&self, op: Binary, left: Val<'a>, right: Val<'a>) -> PyResult<Val<'a>> {
        if op == Binary::Mod
            && let Some(text) = left.as_static().filter(|left| left.is_instance_of::<PyString>())
        {
            let values = self.export(right)?;
            self.escape(&values)?;
            return self.import(self.helper("percent_format", (text, values))?);
        }
        if matches!(op, Binary::Compare(_)) {
            let is_number = |value: &Val<'a>| value.as_static().is_some_and(|object| object.extract::<f64>().is_ok());
            for (array, other) in [(&left, &right), (&right, &left)] {
                if self.is_whole_array(array) && is_number(other) {
                    self.refuse_whole_array(array)?;
                }
            }
        }
        if let (Some(_), Some(_), Some(function)) = (left.as_static(), right.as_static(), op.python_function()) {
            return self.operate(function, &[&left, &right]);
        }
        let unsupported = |advice: &str| {
            raise!(
                QuadrantsTypeError,
                "unsupported operand type(s) for '{}': '{}' and '{}'{advice}",
                op.symbol(),
                left.describe(),
                right.describe()
            )
        };
        for side in [&left, &right] {
            if !self.is_numeric(side)? {
                return unsupported(&self.advice_for_operand(side)?);
            }
        }
        let (left, right) = (self.operand(&left)?, self.operand(&right)?);
        let common = promote(left.dtype, right.dtype);
        let (dtype, right_dtype) = match op {
            Binary::And
            | Binary::Or
            | Binary::Xor
            | Binary::ShiftLeft
            | Binary::ShiftRight
            | Binary::LogicalShiftRight
                if common.is_float() =>
            {
                return unsupported(
                    "; it works on the bits of integers. A power is `**`, and conditions join with `and` or `or`.",
                );
            }
            Binary::MatMul => return self.matmul(&left, &right).map(Val::Tensor),
            Binary::ShiftLeft | Binary::ShiftRight | Binary::LogicalShiftRight => {
                (self.counting(left.dtype), Some(promote(right.dtype, Scalar::I32)))
            }
            Binary::Pow if !common.is_float() => (self.counting(left.dtype), Some(Scalar::I64)),
            Binary::TrueDiv | Binary::Atan2 => (promote(self.real(left.dtype), self.real(right.dtype)), None),
            Binary::LogicalAnd | Binary::LogicalOr => (Scalar::U1, None),
            Binary::Add | Binary::Sub | Binary::FloorDiv | Binary::Mod | Binary::RawDiv | Binary::RawMod => {
                (self.counting(common), None)
            }
            _ => (common, None),
        };
        let Some(shape) = broadcast_shape(&[&left.shape, &right.shape]) else {
            return unsupported("; give both the same shape, or write `@` for a product of matrices");
        };
        let left = self.spread(&left, dtype, &shape)?;
        if op == Binary::Pow
            && let Some(power) = self.constant_power(&left, right.as_constant())?
        {
            return Ok(Val::Tensor(power));
        }
        let is_signed_power = op == Binary::Pow && !dtype.is_float() && right.dtype.is_signed();
        let right = self.spread(&right, right_dtype.unwrap_or(dtype), &shape)?;
        if !dtype.is_float() && matches!(op, Binary::FloorDiv | Binary::Mod | Binary::RawDiv | Binary::RawMod) {
            self.check_divisors(&right);
        }
        self.report_overflow(op, &left, &right)?;
        let (emitter, mut others) = (self.emitter(dtype), right.entries.into_iter());
        let result = if matches!(op, Binary::Compare(_)) { Scalar::U1 } else { dtype };
        Ok(Val::Tensor(left.map(result, |entry| {
            let other = others.next().expect("equal shapes");
            if is_signed_power { emitter.signed_power(entry, other) } else { emitter.binary(op, entry, other) }
        })))
    }

    fn check_divisors(&self, divisors: &Tensor<'a>) {
        for &divisor in
            divisors.entries.iter().filter(|divisor| self.options.debug && divisor.as_int().unwrap_or(0) == 0)
        {
            qd_passes::check(
                self.b(),
                self.b().compare_int(Compare::Ne, divisor, 0),
                "Integer division by zero",
                "",
                &[],
            );
        }
    }

    fn constant_power(&self, base: &Tensor<'a>, exponent: Option<Number>) -> PyResult<Option<Tensor<'a>>> {
        let (Some(exponent), emitter) = (exponent, self.emitter(base.dtype)) else { return Ok(None) };
        let (b, size, is_negative) = (self.b(), exponent.as_f64().abs(), exponent.as_f64() < 0.0);
        if !base.dtype.is_float() {
            if is_negative {
                raise!(
                    QuadrantsRuntimeError,
                    "An integer cannot be raised to a negative power; convert it to a real first"
                );
            }
            return Ok(Some(
                base.map(base.dtype, |entry| emitter.constant_power(entry, exponent.as_int(Scalar::U64) as u64)),
            ));
        }
        let is_unrolled =
            size.fract() == 0.0 && size <= if self.options.fast_math { LARGEST_UNROLLED_POWER } else { 2.0 };
        let power = |entry| {
            let power = emitter.constant_power(entry, size as u64);
            if is_negative { b.apply(OpKind::ArithDivF, &[b.int(entry.ty(), 1), power]) } else { power }
        };
        Ok(is_unrolled.then(|| base.map(base.dtype, power)))
    }

    /// A vector is a row on the left and a column on the right.
    fn matmul(&self, left: &Operand<'a>, right: &Operand<'a>) -> PyResult<Tensor<'a>> {
        let Some((&inner, rows)) = left.shape.split_last().filter(|(inner, _)| right.shape.first() == Some(inner))
        else {
            let (left, right) = (type_text(left.dtype, &left.shape), type_text(right.dtype, &right.shape));
            raise!(
                QuadrantsTypeError,
                "Dimension mismatch in `@` between '{left}' and '{right}'; the left needs as many columns as the right has rows"
            );
        };
        let (b, dtype) = (self.b(), self.counting(promote(left.dtype, right.dtype)));
        let shape: Shape = rows.iter().chain(&right.shape[1..]).copied().collect();
        let (left, right) = (self.coerce(left, dtype)?.entries, self.coerce(right, dtype)?.entries);
        let width = right.len() / inner;
        self.size.require_room(2 * (left.len() * width) as u64)?;
        let entry = |at: usize| {
            let term = |k: usize| b.mul(left[at / width * inner + k], right[k * width + at % width]);
            self.visit_part().map(|()| (1..inner).fold(term(0), |sum, k| b.add(sum, term(k))))
        };
        Ok(Tensor { dtype, entries: (0..shape.iter().product()).map(entry).collect::<PyResult<_>>()?, shape })
    }

    /// Chooses entry by entry between two values that have both been evaluated.
    pub fn select(&self, condition: &Val<'a>, then: &Val<'a>, otherwise: &Val<'a>) -> PyResult<Val<'a>> {
        let (flags, then, otherwise) = (self.operand(condition)?, self.operand(then)?, self.operand(otherwise)?);
        let (dtype, shape) =
            (promote(then.dtype, otherwise.dtype), common_shape(&[&flags.shape, &then.shape, &otherwise.shape])?);
        let mut flags = self.spread(&flags, Scalar::U1, &shape)?.entries.into_iter();
        let (then, mut otherwise) =
            (self.spread(&then, dtype, &shape)?, self.spread(&otherwise, dtype, &shape)?.entries.into_iter());
        let choose = |entry| {
            self.b().select(flags.next().expect("equal shapes"), entry, otherwise.next().expect("equal shapes"))
        };
        Ok(Val::Tensor(then.map(dtype, choose)))
    }
}

/// The shape of a choice between values of these shapes.
pub fn common_shape(shapes: &[&Shape]) -> PyResult<Shape> {
    match broadcast_shape(shapes) {
        Some(shape) => Ok(shape),
        None => raise!(QuadrantsTypeError, "Cannot broadcast tensor to tensor: the shapes are {shapes:?}"),
    }
}
