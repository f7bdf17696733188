//! An array argument as a launch sees it: an ndarray, a NumPy array or a torch tensor.

use std::ffi::CStr;
use std::ops::Range;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::{ffi, intern};
use qd_abi::Scalar;
use qd_abi::arguments::{ArraySlots, NARROW_ELEMENTS};
use smallvec::SmallVec;

use crate::bridge::{Bridge, Class};
use crate::storage::{Array, Kind};

type Sizes = SmallVec<[i64; 6]>;

/// What compiled code assumes about an array.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ArrayType {
    pub dtype: Scalar,
    pub axes: usize,
    pub element: Vec<i64>,
    /// The axes of a packed array, outermost in memory first. `None` if it has strides of its own.
    pub order: Option<Vec<i64>>,
    pub wide: bool,
    /// Whether the annotation, rather than the array, said which dimensions make up an element.
    pub foreign: bool,
}

impl ArrayType {
    pub fn slot_count(&self) -> usize {
        1 + self.axes + if self.order.is_none() { self.axes + self.element.len() } else { 0 }
    }
}

/// Keeps the memory of an array in place.
pub enum View<'py> {
    Own(Bound<'py, Array>),
    Foreign(Box<Buffer<'py>>),
}

pub struct Buffer<'py> {
    raw: ffi::Py_buffer,
    dtype: Scalar,
    shape: Sizes,
    /// In elements. `None` for a packed row-major array.
    strides: Option<Sizes>,
    _attached: Python<'py>,
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the buffer is filled or still empty, and the thread is attached.
        unsafe { ffi::PyBuffer_Release(&mut self.raw) }
    }
}

impl<'py> Buffer<'py> {
    fn of(object: &Bound<'py, PyAny>) -> PyResult<Box<Self>> {
        let py = object.py();
        let mut this = Box::new(Self {
            raw: ffi::Py_buffer::new(),
            dtype: Scalar::U8,
            shape: Sizes::new(),
            strides: None,
            _attached: py,
        });
        // SAFETY: the box keeps the buffer in place, and on success Python has filled in its format, shape and strides.
        let (format, shape, strides, packed) = unsafe {
            if ffi::PyObject_GetBuffer(object.as_ptr(), &mut this.raw, ffi::PyBUF_RECORDS_RO) != 0 {
                return Err(PyErr::fetch(py));
            }
            let raw = &this.raw;
            let list = |start: *mut isize| (0..raw.ndim as usize).map(|at| *start.add(at) as i64).collect::<Sizes>();
            (
                CStr::from_ptr(raw.format).to_bytes(),
                list(raw.shape),
                list(raw.strides),
                ffi::PyBuffer_IsContiguous(raw, b'C' as _) != 0,
            )
        };
        let bytes = this.raw.itemsize as i64;
        let family = match format {
            [code] | [b'@' | b'=' | b'<', code] if b"bhilq".contains(code) => 'i',
            [code] | [b'@' | b'=' | b'<', code] if b"BHILQ?".contains(code) => 'u',
            [code] | [b'@' | b'=' | b'<', code] if b"efd".contains(code) => 'f',
            _ => '-',
        };
        let bits = if format.ends_with(b"?") { 1 } else { 8 * bytes as u32 };
        let Some(dtype) =
            Scalar::ALL.into_iter().find(|dtype| dtype.name().starts_with(family) && dtype.bits() == bits)
        else {
            return Err(PyValueError::new_err(format!(
                "Kernels cannot use arrays of type {}",
                object.getattr("dtype")?
            )));
        };
        if this.raw.buf as i64 % bytes != 0
            || strides.iter().zip(&shape).any(|(stride, &size)| size > 1 && stride % bytes != 0)
        {
            return Err(PyValueError::new_err(
                "Kernels cannot use an array whose elements are not aligned; pass a copy",
            ));
        }
        if shape.iter().any(|&size| size > i32::MAX.into()) {
            return Err(PyValueError::new_err(format!(
                "An array of shape {shape:?} has an axis that exceeds the range of i32"
            )));
        }
        (this.dtype, this.shape) = (dtype, shape);
        this.strides = (!packed).then(|| strides.iter().map(|stride| stride / bytes).collect());
        Ok(this)
    }

    fn span(&self) -> Range<u64> {
        let (start, bytes) = (self.raw.buf as u64, self.dtype.bytes() as i64);
        let Some(strides) = self.strides.as_ref().filter(|_| self.raw.len > 0) else {
            return start..start + self.raw.len as u64;
        };
        let reaches = strides.iter().zip(&self.shape).map(|(stride, size)| stride * (size - 1) * bytes);
        let (low, high) = reaches.fold((0, bytes), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
        start.wrapping_add_signed(low)..start.wrapping_add_signed(high)
    }
}

impl<'py> View<'py> {
    /// `None` if the object is no kind of array. A `BufferView` is passed as its array, offset and size.
    pub fn of(object: &Bound<'py, PyAny>, bridge: &Bridge) -> PyResult<Option<Self>> {
        let py = object.py();
        if bridge.is(object, Class::BufferView) {
            return Ok(None);
        } else if bridge.is(object, Class::Ndarray) {
            return Ok(Some(Self::Own(object.getattr(intern!(py, "_array"))?.cast_into()?)));
        }
        let array = if bridge.is(object, Class::NumpyArray) {
            object.clone()
        } else {
            bridge.call(py, "as_numpy", (object,))?
        };
        (!array.is_none()).then(|| Buffer::of(&array).map(Self::Foreign)).transpose()
    }

    pub fn dtype(&self) -> Scalar {
        match self {
            Self::Own(array) => array.get().dtype,
            Self::Foreign(buffer) => buffer.dtype,
        }
    }

    /// The sizes of the axes, and the shape of an element where the array knows it.
    pub fn shape(&self) -> (&[i64], Option<&[i64]>) {
        match self {
            Self::Own(array) => (&array.get().shape, Some(&array.get().element)),
            Self::Foreign(buffer) => (&buffer.shape, None),
        }
    }

    /// The addresses of its first byte and past its last.
    pub fn span(&self) -> PyResult<Range<u64>> {
        match self {
            Self::Own(array) => {
                array.get().storage.address().map(|start| start..start + array.get().storage.bytes as u64)
            }
            Self::Foreign(buffer) => Ok(buffer.span()),
        }
    }

    pub fn is_writable(&self) -> bool {
        !matches!(self, Self::Foreign(buffer) if buffer.raw.readonly != 0)
    }

    fn is_wide(&self) -> bool {
        let bytes = match self {
            Self::Own(array) => array.get().storage.bytes as u64,
            Self::Foreign(buffer) => buffer.span().end - buffer.span().start,
        };
        bytes > NARROW_ELEMENTS * self.dtype().bytes() as u64
    }

    /// Its type, given how many trailing dimensions of a foreign array make up an element.
    pub fn array_type(&self, element_rank: usize) -> ArrayType {
        let (shape, element) = self.shape();
        let (axes, element) =
            element.map_or_else(|| shape.split_at(shape.len() - element_rank), |element| (shape, element));
        let order = match self {
            Self::Own(array) => order_of(array.get()).map(<[i64]>::to_vec),
            Self::Foreign(buffer) => buffer.strides.is_none().then(|| (0..axes.len() as i64).collect()),
        };
        let foreign = matches!(self, Self::Foreign(_));
        ArrayType {
            dtype: self.dtype(),
            axes: axes.len(),
            element: element.to_vec(),
            order,
            wide: self.is_wide(),
            foreign,
        }
    }

    pub fn has_type(&self, ty: &ArrayType) -> bool {
        let has_layout = match self {
            Self::Own(array) => {
                !ty.foreign && array.get().element == ty.element && order_of(array.get()) == ty.order.as_deref()
            }
            Self::Foreign(buffer) => {
                ty.foreign
                    && buffer.shape.get(ty.axes..) == Some(&ty.element)
                    && buffer.strides.is_some() == ty.order.is_none()
            }
        };
        has_layout && self.dtype() == ty.dtype && self.is_wide() == ty.wide
    }

    pub fn pack(&self, slots: ArraySlots, block: &mut [u64]) -> PyResult<()> {
        let (address, strides) = match self {
            Self::Own(array) => (array.get().storage.address()?, None),
            Self::Foreign(buffer) => (buffer.raw.buf as u64, buffer.strides.as_ref()),
        };
        block[slots.address] = address;
        for (axis, &size) in self.shape().0[..slots.axes].iter().enumerate() {
            block[slots.extent(axis)] = size as u64;
        }
        for (dimension, &stride) in strides.into_iter().flatten().enumerate() {
            block[slots.stride(dimension)] = stride as u64;
        }
        Ok(())
    }
}

fn order_of(array: &Array) -> Option<&[i64]> {
    match &array.kind {
        Kind::Ndarray { order } => Some(order),
        Kind::Field { .. } | Kind::Range => None,
    }
}
