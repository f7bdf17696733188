//! An array argument as a launch sees it: an ndarray, or another library's array on the host or on the GPU.

use std::ops::Range;

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_abi::arguments::{ArraySlots, NARROW_ELEMENTS};
use qd_runtime::{Home, Span};

use crate::bridge::{Bridge, Class, scalar_named};
use crate::session::Session;
use crate::storage::{Array, Kind};
use crate::sys::buffer::{Held, Layout, Sizes};
use crate::sys::cpython::instance_attribute;

/// What compiled code assumes about an array.
#[derive(Clone, PartialEq, Hash, serde::Serialize, serde::Deserialize)]
pub struct ArrayType {
    pub dtype: Scalar,
    pub axes: usize,
    pub element: Vec<i64>,
    /// The axes of a packed array, outermost in memory first. `None` if it has strides of its own.
    pub order: Option<Vec<i64>>,
    pub wide: bool,
    /// Whether its last axis has the extent 1. `None` if the code serves both kinds.
    pub thin: Option<bool>,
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
    Foreign(Held<'py, Buffer<'py>>),
}

/// What is known of another library's array.
pub struct Buffer<'py> {
    /// What keeps an array on the GPU in place. One on the host has a buffer instead.
    capsule: Option<Bound<'py, PyAny>>,
    /// The `HostCopy` that this is the data of.
    copy: Option<Bound<'py, PyAny>>,
    start: u64,
    is_read_only: bool,
    dtype: Scalar,
    shape: Sizes,
    /// In elements. `None` for a packed row-major array.
    strides: Option<Sizes>,
    /// If not, a kernel gets a copy with strides of its own, and those here are in bytes.
    is_aligned: bool,
}

impl Default for Buffer<'_> {
    fn default() -> Self {
        Self {
            capsule: None,
            copy: None,
            start: 0,
            is_read_only: true,
            dtype: Scalar::U8,
            shape: Sizes::new(),
            strides: None,
            is_aligned: true,
        }
    }
}

/// The type that a format of the `struct` module stands for, if kernels have it.
fn scalar_of(format: &[u8], item_bytes: i64) -> Option<Scalar> {
    let ([code] | [b'@' | b'=' | b'<', code]) = format else { return None };
    let by_size = match code {
        b'?' => return Some(Scalar::U1),
        b'b' | b'h' | b'i' | b'l' | b'q' => &[Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][..],
        b'B' | b'H' | b'I' | b'L' | b'Q' => &[Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64],
        b'e' | b'f' | b'd' => &[Scalar::F16, Scalar::F32, Scalar::F64],
        _ => return None,
    };
    by_size.iter().copied().find(|dtype| dtype.bytes() as i64 == item_bytes)
}

impl<'py> Buffer<'py> {
    /// From a `DeviceArray`.
    fn on_device(object: &Bound<'py, PyAny>) -> PyResult<Held<'py, Self>> {
        let (mut this, (dtype, shape, strides));
        this = Self::default();
        (this.start, dtype, shape, strides, this.is_read_only, this.capsule) =
            object.extract::<(_, String, Vec<i64>, Option<Vec<i64>>, _, _)>()?;
        let dtype = scalar_named(&dtype)?;
        let packed_stride = |axis: usize| shape[axis + 1..].iter().product::<i64>() * dtype.bytes() as i64;
        let is_packed = |strides: &&[i64]| (0..shape.len()).all(|at| shape[at] < 2 || strides[at] == packed_stride(at));
        let strides = strides.as_deref().filter(|strides| !is_packed(strides));
        if !is_aligned(this.start, dtype, &shape, strides.unwrap_or_default()) {
            return Err(PyValueError::new_err(
                "Kernels cannot use an array on a GPU whose elements are not aligned; pass a copy",
            ));
        }
        this.arrange(dtype, shape[..].into(), strides)?;
        Ok(Held::without_buffer(object.py(), this))
    }

    fn of_copy(copy: Bound<'py, PyAny>) -> PyResult<Held<'py, Self>> {
        let mut this = Self::of(&copy.getattr("data")?)?;
        this.copy = Some(copy);
        Ok(this)
    }

    fn of(object: &Bound<'py, PyAny>) -> PyResult<Held<'py, Self>> {
        Held::of(object, |this: &mut Self, layout| {
            let Layout { start, is_read_only, format, item_bytes, shape, strides, is_packed } = layout;
            let Some(dtype) = scalar_of(format, item_bytes) else {
                let message = format!("Kernels cannot use arrays of type {}", object.getattr("dtype")?);
                return Err(PyValueError::new_err(message));
            };
            (this.start, this.is_read_only) = (start, is_read_only);
            this.is_aligned = is_aligned(start, dtype, &shape, &strides);
            this.arrange(dtype, shape, (!is_packed || !this.is_aligned).then_some(&strides[..]))
        })
    }

    /// `strides` are in bytes, and `None` for a packed row-major array.
    fn arrange(&mut self, dtype: Scalar, shape: Sizes, strides: Option<&[i64]>) -> PyResult<()> {
        if shape.iter().any(|&size| size > i32::MAX.into()) {
            return Err(PyValueError::new_err(format!(
                "An array of shape {shape:?} has an axis that exceeds the range of i32"
            )));
        }
        (self.dtype, self.shape) = (dtype, shape);
        self.strides = strides.map(|strides| strides.iter().map(|stride| stride / self.stride_unit()).collect());
        Ok(())
    }

    /// The bytes that a stride of 1 stands for.
    fn stride_unit(&self) -> i64 {
        if self.is_aligned { self.dtype.bytes() as i64 } else { 1 }
    }

    fn span(&self) -> Range<u64> {
        let (start, bytes) = (self.start, self.dtype.bytes() as i64);
        let length = self.shape.iter().product::<i64>() * bytes;
        let Some(strides) = self.strides.as_ref().filter(|_| length > 0) else {
            return start..start + length as u64;
        };
        let reaches = strides.iter().zip(&self.shape).map(|(stride, size)| stride * (size - 1) * self.stride_unit());
        let (low, high) = reaches.fold((0, bytes), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
        start.wrapping_add_signed(low)..start.wrapping_add_signed(high)
    }
}

impl<'py> View<'py> {
    /// `None` if the object is no kind of array. A `BufferView` is passed as its array, offset and size.
    pub fn of(object: &Bound<'py, PyAny>, bridge: &Bridge) -> PyResult<Option<Self>> {
        match Self::own(object, bridge)? {
            None if !bridge.is(object, Class::BufferView) => Self::of_foreign(object, bridge),
            own => Ok(own),
        }
    }

    /// `None` unless the object is a whole ndarray.
    #[inline(always)]
    pub fn own(object: &Bound<'py, PyAny>, bridge: &Bridge) -> PyResult<Option<Self>> {
        let name = intern!(object.py(), "_array");
        let array = if bridge.is_plain_ndarray(object) {
            instance_attribute(object, name)?
        } else if bridge.is(object, Class::Ndarray) && !bridge.is(object, Class::BufferView) {
            object.getattr(name)?
        } else {
            return Ok(None);
        };
        Ok(Some(Self::Own(array.cast_into_exact()?)))
    }

    fn of_foreign(object: &Bound<'py, PyAny>, bridge: &Bridge) -> PyResult<Option<Self>> {
        let py = object.py();
        let buffer = if bridge.is(object, Class::NumpyArray) {
            Buffer::of(object)
        } else {
            match bridge.call(py, "foreign_array", (object, true))? {
                array if array.is_none() => return Ok(None),
                array if bridge.is(&array, Class::NumpyArray) => Buffer::of(&array),
                array if array.hasattr(intern!(py, "write_back"))? => Buffer::of_copy(array),
                array => Buffer::on_device(&array),
            }
        };
        buffer.map(|buffer| Some(Self::Foreign(buffer)))
    }

    /// Whose memory it is, given the slot for its address.
    #[inline]
    fn home(&self, slot: usize) -> Home {
        match self {
            Self::Own(_) => Home::Own,
            Self::Foreign(buffer) if buffer.capsule.is_some() => Home::Borrowed,
            Self::Foreign(_) => Home::Host { slot },
        }
    }

    /// The `HostCopy` that stands for the argument, if kernels cannot reach that.
    #[inline]
    pub fn copy(&self) -> Option<&Bound<'py, PyAny>> {
        if let Self::Foreign(buffer) = self { buffer.copy.as_ref() } else { None }
    }

    #[inline]
    pub fn dtype(&self) -> Scalar {
        match self {
            Self::Own(array) => array.get().dtype,
            Self::Foreign(buffer) => buffer.dtype,
        }
    }

    /// The sizes of the axes, and the shape of an element where the array knows it.
    #[inline]
    pub fn shape(&self) -> (&[i64], Option<&[i64]>) {
        match self {
            Self::Own(array) => (&array.get().shape, Some(&array.get().element)),
            Self::Foreign(buffer) => (&buffer.shape, None),
        }
    }

    /// Its memory, given the slot for its address.
    #[inline(always)]
    pub fn span(&self, session: &Session, slot: usize, written: bool) -> PyResult<Span> {
        let bytes = match self {
            Self::Own(array) => array.get().storage.span_in(session)?,
            Self::Foreign(buffer) => buffer.span(),
        };
        Ok(Span { bytes, written, home: self.home(slot) })
    }

    #[inline]
    pub fn is_aligned(&self) -> bool {
        !matches!(self, Self::Foreign(buffer) if !buffer.is_aligned)
    }

    /// The NumPy array that it is, if it is one.
    pub fn numpy(&self) -> Option<Bound<'py, PyAny>> {
        let Self::Foreign(buffer) = self else { return None };
        buffer.exporter()
    }

    #[inline]
    pub fn is_writable(&self) -> bool {
        !matches!(self, Self::Foreign(buffer) if buffer.is_read_only)
    }

    #[inline]
    fn is_wide(&self) -> bool {
        let (bytes, unit) = match self {
            Self::Own(array) => (array.get().storage.bytes as u64, self.dtype().bytes() as u64),
            Self::Foreign(buffer) => (buffer.span().end - buffer.span().start, buffer.stride_unit() as u64),
        };
        bytes > NARROW_ELEMENTS * unit
    }

    /// Whether the last of its axes, of which it has this many, has the extent 1.
    pub fn is_thin(&self, axes: usize) -> bool {
        self.shape().0[..axes].last() == Some(&1)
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
            thin: None,
            foreign,
        }
    }

    #[inline(always)]
    pub fn has_type(&self, ty: &ArrayType) -> bool {
        let has_layout = match (self, &ty.order) {
            (Self::Own(array), Some(order)) => {
                !ty.foreign
                    && are_equal(&array.get().element, &ty.element)
                    && order_of(array.get()).is_some_and(|own| are_equal(own, order))
            }
            (Self::Own(_), None) => false,
            (Self::Foreign(buffer), order) => {
                ty.foreign
                    && buffer.shape.get(ty.axes..).is_some_and(|element| are_equal(element, &ty.element))
                    && buffer.strides.is_some() == order.is_none()
            }
        };
        has_layout
            && self.dtype() == ty.dtype
            && self.is_wide() == ty.wide
            && ty.thin.is_none_or(|thin| thin == self.is_thin(ty.axes))
    }

    #[inline(always)]
    pub fn pack(&self, session: &Session, slots: ArraySlots, block: &mut [u64]) -> PyResult<()> {
        let (address, strides) = match self {
            Self::Own(array) => (array.get().storage.address_in(session)?, None),
            Self::Foreign(buffer) => (buffer.start, buffer.strides.as_ref()),
        };
        block[slots.address] = address;
        for (axis, &size) in self.shape().0[..slots.axes].iter().enumerate() {
            block[slots.extent(axis)] = size as u64;
        }
        for (dimension, &stride) in strides.map_or(&[][..], |strides| strides).iter().enumerate() {
            block[slots.stride(dimension)] = stride as u64;
        }
        Ok(())
    }
}

/// `==` would call `memcmp`. With AVX-512, glibc's does a masked load even for no bytes, which takes the processor over
/// 100 ns at the dangling address of an empty `Vec`.
#[inline]
fn are_equal(left: &[i64], right: &[i64]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| left == right)
}

/// Whether the address of each element is a multiple of its size. `strides` are in bytes.
fn is_aligned(start: u64, dtype: Scalar, shape: &[i64], strides: &[i64]) -> bool {
    let bytes = dtype.bytes() as i64;
    let keeps_alignment = |(stride, &size): (&i64, &i64)| size < 2 || stride % bytes == 0;
    start as i64 % bytes == 0 && strides.iter().zip(shape).all(keeps_alignment)
}

fn order_of(array: &Array) -> Option<&[i64]> {
    match &array.kind {
        Kind::Ndarray { order } => Some(order),
        Kind::Field { .. } | Kind::Range => None,
    }
}
