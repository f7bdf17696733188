//! Python numbers, and their bits as scalars.

use half::f16;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use qd_abi::Scalar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i128),
    Real(f64),
}

impl Number {
    /// A Python number, or a NumPy or torch scalar. `None` for anything else.
    #[inline]
    pub fn of(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        Self::of_builtin(object)?.map_or_else(|| Self::of_foreign(object), |number| Ok(Some(number)))
    }

    fn of_foreign(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        let py = object.py();
        let is_scalar = object.get_type().hasattr(pyo3::intern!(py, "item"))?
            && object.getattr_opt(pyo3::intern!(py, "ndim"))?.is_some_and(|ndim| ndim.eq(0).unwrap_or(false));
        if is_scalar { Self::of_builtin(&object.call_method0(pyo3::intern!(py, "item"))?) } else { Ok(None) }
    }

    #[inline(always)]
    fn of_builtin(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        Ok(if let Ok(flag) = object.cast_exact::<PyBool>() {
            Some(Self::Bool(flag.is_true()))
        } else if object.is_instance_of::<PyInt>() {
            Some(Self::Int(object.extract::<i64>().map(i128::from).or_else(|_| object.extract())?))
        } else {
            object.cast::<PyFloat>().ok().map(|real| Self::Real(real.value()))
        })
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Bool(flag) => u8::from(flag).into(),
            Self::Int(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    /// The nearest `f32`. A wide integer that went through `f64` would be rounded twice.
    pub fn as_f32(self) -> f32 {
        if let Self::Int(value) = self { value as f32 } else { self.as_f64() as f32 }
    }

    /// The value as an integer type: integers wrap, and reals saturate.
    pub fn as_int(self, dtype: Scalar) -> i64 {
        match self {
            _ if dtype == Scalar::U1 => (self.as_f64() != 0.0).into(),
            Self::Bool(flag) => flag.into(),
            Self::Int(value) => value as i64,
            Self::Real(value) => (value as i128).clamp(*dtype.range().start(), *dtype.range().end()) as i64,
        }
    }

    /// The converted value, in the low bits.
    #[inline]
    pub fn to_bits(self, dtype: Scalar) -> u64 {
        match dtype {
            Scalar::F16 => f16::from_f32(round_to_odd(self.as_f64())).to_bits().into(),
            Scalar::F32 => self.as_f32().to_bits().into(),
            Scalar::F64 => self.as_f64().to_bits(),
            _ => self.as_int(dtype) as u64,
        }
    }

    pub fn from_bits(bits: u64, dtype: Scalar) -> Self {
        let unused = 64 - 8 * dtype.bytes();
        match dtype {
            Scalar::U1 => Self::Bool(bits as u8 != 0),
            Scalar::F16 => Self::Real(f16::from_bits(bits as u16).to_f64()),
            Scalar::F32 => Self::Real(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Self::Real(f64::from_bits(bits)),
            _ if dtype.is_signed() => Self::Int(((bits << unused) as i64 >> unused).into()),
            _ => Self::Int((bits << unused >> unused).into()),
        }
    }

    pub fn to_python(self, py: Python) -> PyResult<Bound<PyAny>> {
        match self {
            Self::Bool(flag) => flag.into_bound_py_any(py),
            Self::Int(value) => {
                i64::try_from(value).map_or_else(|_| value.into_bound_py_any(py), |small| small.into_bound_py_any(py))
            }
            Self::Real(value) => value.into_bound_py_any(py),
        }
    }
}

/// Cuts off the digits that `f32` lacks, and sets the last bit if any was not zero. Rounding the result to `f16` is
/// the same as rounding `exact`, which `half` does not do in one step.
fn round_to_odd(exact: f64) -> f32 {
    let nearest = exact as f32;
    let (rounded, wanted) = (f64::from(nearest).abs(), exact.abs());
    f32::from_bits((nearest.to_bits() - u32::from(rounded > wanted)) | u32::from(rounded != wanted))
}
