//! Anything that arithmetic accepts, before it is given a type.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use qd_abi::Scalar;
use qd_dialect::OpKind::{MathCeil, MathFloor, MathRound};
use qd_dialect::{Op, Value};
use smallvec::{SmallVec, smallvec};

use super::promote;
use crate::bridge::{Class, is_sequence, raise};
use crate::eval::Evaluator;
use crate::eval::value::{Shape, Tensor, Val};
use crate::numbers::Number;

/// A literal goes straight to the type that it is used at, so `0.1` next to an `f64` is not rounded to `f32` first.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Literal(Number),
    Runtime(Scalar, Value<'a>),
}

pub struct Operand<'a> {
    /// The type that it has on its own.
    pub dtype: Scalar,
    pub shape: Shape,
    entries: SmallVec<[Entry<'a>; 4]>,
}

impl Operand<'_> {
    /// The value of a scalar that is known now.
    pub fn as_constant(&self) -> Option<Number> {
        match self.entries[..] {
            _ if !self.shape.is_empty() => None,
            [Entry::Literal(number)] => Some(number),
            [Entry::Runtime(dtype, value)] if dtype.is_float() => value.as_float().map(Number::Real),
            [Entry::Runtime(dtype, value)] => value.as_int().map(|bits| Number::from_bits(bits as u64, dtype)),
            _ => None,
        }
    }

    /// Whether no entry can have a fraction.
    pub fn is_whole(&self) -> bool {
        let is_rounding = |op: Op| matches!(op.kind(), MathFloor | MathCeil | MathRound);
        self.entries.iter().all(|entry| match *entry {
            Entry::Literal(number) => number.as_f64().fract() == 0.0,
            Entry::Runtime(dtype, _) if !dtype.is_float() => true,
            Entry::Runtime(_, value) => {
                value.as_float().is_some_and(|real| real.fract() == 0.0) || value.definition().is_some_and(is_rounding)
            }
        })
    }

    pub fn reshaped(self, shape: Shape) -> PyResult<Self> {
        if shape.iter().product::<usize>() != self.entries.len() {
            raise!(QuadrantsTypeError, "{} numbers do not fill the shape {shape:?}", self.entries.len());
        }
        Ok(Self { shape, ..self })
    }
}

/// The shape of an elementwise result. Only scalars broadcast.
pub fn broadcast_shape(shapes: &[&Shape]) -> Option<Shape> {
    let shape = shapes.iter().find(|shape| !shape.is_empty()).map_or_else(Shape::new, |&shape| shape.clone());
    shapes.iter().all(|other| other.is_empty() || **other == shape).then_some(shape)
}

impl<'a> Evaluator<'a> {
    /// Whether [`Self::operand`] is meant for a value of this kind.
    pub fn is_numeric(&self, value: &Val<'a>) -> PyResult<bool> {
        let Some(object) = value.as_static() else { return Ok(value.numeric_type().is_some()) };
        Ok(is_sequence(object) || self.bridge.is(object, Class::Matrix) || Number::of(object)?.is_some())
    }

    pub fn operand(&self, value: &Val<'a>) -> PyResult<Operand<'a>> {
        let of_tensor = |tensor: &Tensor<'a>| Operand {
            dtype: tensor.dtype,
            shape: tensor.shape.clone(),
            entries: tensor.entries.iter().map(|&entry| Entry::Runtime(tensor.dtype, entry)).collect(),
        };
        match (value, value.as_static()) {
            (Val::Tensor(tensor), _) => Ok(of_tensor(tensor)),
            (Val::Place(place), _) => Ok(of_tensor(&self.read(place))),
            (_, Some(object)) => self.static_operand(object),
            _ => self.refuse_operand(value),
        }
    }

    fn refuse_operand<T>(&self, value: &Val<'a>) -> PyResult<T> {
        let advice = self.advice_for_operand(value)?;
        raise!(QuadrantsTypeError, "Expected a number, a vector or a matrix, got {}{advice}", value.describe())
    }

    /// What to write in place of a value that is no number, as the end of a sentence. It is empty for a number.
    pub fn advice_for_operand(&self, value: &Val<'a>) -> PyResult<String> {
        self.helper("advice_for_operand", (value.as_static(), value.describe()))?.extract()
    }

    fn static_operand(&self, object: &Bound<'a, PyAny>) -> PyResult<Operand<'a>> {
        self.visit_part()?;
        if is_sequence(object) {
            let rows = object.try_iter()?.map(|row| self.operand(&self.import(row?)?)).collect::<PyResult<Vec<_>>>()?;
            let Some(first) =
                rows.first().filter(|first| first.shape.len() < 2 && rows.iter().all(|row| row.shape == first.shape))
            else {
                raise!(
                    QuadrantsTypeError,
                    "A vector is a list of numbers, and a matrix a list of vectors of one length"
                );
            };
            return Ok(Operand {
                dtype: rows.iter().fold(first.dtype, |dtype, row| promote(dtype, row.dtype)),
                shape: std::iter::once(rows.len()).chain(first.shape.iter().copied()).collect(),
                entries: rows.iter().flat_map(|row| row.entries.iter().copied()).collect(),
            });
        }
        if self.bridge.is(object, Class::Matrix) {
            let shape: Vec<usize> = object.getattr("_shape")?.extract()?;
            let operand = self.static_operand(&object.getattr("_entries")?)?.reshaped(shape.into())?;
            // Its entries are literals, so they are at least as wide as the default types.
            let declared = Some(object.getattr("_dtype")?).filter(|dtype| !dtype.is_none());
            let declared = declared.map_or(Ok(operand.dtype), |dtype| self.bridge.scalar(&dtype))?;
            return Ok(Operand { dtype: promote(operand.dtype, declared), ..operand });
        }
        let Some(number) = Number::of(object)? else {
            if self.bridge.is(object, Class::NumpyArray) {
                raise!(
                    QuadrantsTypeError,
                    "Only 0-dimensional numpy array can be used to initialize a scalar expression. Pass an array as an argument, or make a small one with qd.Vector([...])."
                );
            }
            return self.refuse_operand(&Val::Static(object.clone()));
        };
        if !object.is_instance_of::<PyInt>() && !object.is_instance_of::<PyFloat>() {
            self.escape(object)?;
        }
        let dtype = match number {
            Number::Bool(_) => Scalar::U1,
            Number::Int(_) => self.options.default_ip,
            Number::Real(_) => self.options.default_fp,
        };
        Ok(Operand { dtype, shape: Shape::new(), entries: smallvec![Entry::Literal(number)] })
    }

    /// Converts as an explicit cast does: an integer literal of any size wraps.
    pub fn cast(&self, operand: &Operand<'a>, dtype: Scalar) -> Tensor<'a> {
        let emitter = self.emitter(dtype);
        let convert = |entry: &Entry<'a>| match *entry {
            Entry::Literal(number) => emitter.number(number),
            Entry::Runtime(from, value) => emitter.convert(value, from),
        };
        Tensor { dtype, shape: operand.shape.clone(), entries: operand.entries.iter().map(convert).collect() }
    }

    /// Converts implicitly. An integer literal must fit `default_ip`, or else the type that it is used at.
    pub fn coerce(&self, operand: &Operand<'a>, dtype: Scalar) -> PyResult<Tensor<'a>> {
        let default_ip = self.options.default_ip;
        for entry in operand.entries.iter().filter(|_| !dtype.is_float()) {
            if let Entry::Literal(Number::Int(value)) = entry
                && !default_ip.range().contains(value)
                && !dtype.range().contains(value)
            {
                raise!(
                    QuadrantsTypeError,
                    "Integer literal {value} exceeded the range of default_ip: {default_ip}; give it a wider type, as in `qd.{}64({value})`",
                    if *value > i64::MAX.into() { 'u' } else { 'i' }
                );
            }
        }
        Ok(self.cast(operand, dtype))
    }

    /// As [`Self::coerce`], and repeats a scalar to fill a shape.
    pub fn spread(&self, operand: &Operand<'a>, dtype: Scalar, shape: &Shape) -> PyResult<Tensor<'a>> {
        let tensor = self.coerce(operand, dtype)?;
        if !tensor.shape.is_empty() {
            return Ok(tensor);
        }
        Ok(Tensor { dtype, shape: shape.clone(), entries: smallvec![tensor.entries[0]; shape.iter().product()] })
    }

    /// Run-time numbers of the value's own type.
    pub fn tensor(&self, value: &Val<'a>) -> PyResult<Tensor<'a>> {
        let operand = self.operand(value)?;
        self.coerce(&operand, operand.dtype)
    }

    /// Whether a scalar is not zero.
    pub fn truth(&self, value: &Val<'a>) -> PyResult<Value<'a>> {
        let operand = self.operand(value)?;
        if !operand.shape.is_empty() {
            raise!(
                QuadrantsTypeError,
                "A condition must be a scalar, got {}; write any(...) or all(...) around it",
                value.describe()
            );
        }
        Ok(self.cast(&operand, Scalar::U1).entries[0])
    }

    /// An integer as an `i32`, or an `i64` where that may not hold it.
    pub fn index(&self, value: &Val<'a>, role: &str) -> PyResult<Value<'a>> {
        let operand = self.operand(value)?;
        if operand.dtype.is_float() || !operand.shape.is_empty() {
            raise!(
                QuadrantsTypeError,
                "{role} must be integers, got {}; convert with int(...), or divide with // in place of /",
                value.describe()
            );
        }
        let fits = |value: &i128| Scalar::I32.range().contains(value);
        let is_narrow = match operand.as_constant() {
            Some(Number::Int(value)) => fits(&value),
            _ => fits(operand.dtype.range().end()),
        };
        Ok(self.cast(&operand, if is_narrow { Scalar::I32 } else { Scalar::I64 }).entries[0])
    }
}
