//! The storage of one field or ndarray, and access to its elements from Python.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use qd_abi::Scalar;
use qd_abi::layout::{Dimension, Node, Placement};
use qd_runtime::Digest;
use smallvec::{SmallVec, smallvec};

use super::allocation::Storage;
use super::format::Format;
use super::lease::Lease;
use crate::bridge::{Bridge, scalar_named, type_name};
use crate::numbers::Number;
use crate::session::Session;
use crate::sys::buffer::{self, Memory};

/// Whether Python is told of each element that it reads or writes, as a tape has to be.
static IS_WATCHED: AtomicBool = AtomicBool::new(false);

#[pyfunction]
#[pyo3(signature = (is_watched, /))]
pub fn watch_elements(is_watched: bool) {
    IS_WATCHED.store(is_watched, Relaxed);
}

/// Where one field is.
pub struct FieldLayout {
    /// The whole tree, in which this is the field with that `number`.
    pub tree: Arc<Node>,
    pub number: usize,
    /// A number that no other tree of this process has.
    pub tree_id: i64,
    pub element: Vec<i64>,
    /// One for each component of a quantised field, and none for any other.
    pub formats: Vec<Format>,
    pub is_sparse: bool,
    /// Of the whole tree.
    pub digest: Digest,
}

pub enum Kind {
    /// `order` lists the axes, outermost in memory first.
    Ndarray { order: Vec<i64> },
    /// With `component`, the array is that one component of the field's elements.
    Field { layout: Arc<FieldLayout>, component: Option<usize> },
    /// Some elements of an ndarray, for access from Python only.
    Range,
}

#[pyclass(frozen, weakref, module = "quadrants._core")]
pub struct Array {
    pub storage: Arc<Storage>,
    pub dtype: Scalar,
    pub shape: Vec<i64>,
    pub element: Vec<i64>,
    /// The first index of each axis.
    pub origin: Vec<i64>,
    /// One for each component.
    pub placements: Vec<Placement>,
    pub kind: Kind,
}

/// Kernels count the elements of an axis in 32 bits.
pub fn check_extent(origin: i64, size: i64) -> PyResult<()> {
    if size < 0 || i32::try_from(origin).is_err() || i32::try_from(origin.saturating_add(size).max(size)).is_err() {
        return Err(PyValueError::new_err(format!(
            "An axis of {size} elements from {origin} exceeds the range of i32"
        )));
    }
    Ok(())
}

pub fn allocate_ndarray(
    session: &Arc<Session>,
    dtype: &str,
    shape: Vec<i64>,
    element_shape: Vec<i64>,
    order: Vec<usize>,
) -> PyResult<Array> {
    let dtype = scalar_named(dtype)?;
    if order.len() != shape.len() || !(0..shape.len()).all(|axis| order.contains(&axis)) {
        return Err(PyValueError::new_err(format!("{order:?} is not an order of {} axes", shape.len())));
    }
    let mut sizes = shape.iter().chain(&element_shape);
    sizes.clone().try_for_each(|&size| check_extent(0, size))?;
    let scalar_bytes = dtype.bytes() as i64;
    let bytes = sizes.try_fold(scalar_bytes, |bytes, &size| bytes.checked_mul(size));
    let storage = Storage::allocate(session, bytes, false)?;
    let components: i64 = element_shape.iter().product();
    let grid: Vec<_> = order.iter().map(|&axis| (axis, shape[axis])).collect();
    let place = |component: i64| {
        let mut placement = Placement::default();
        placement.enter(&grid, component * scalar_bytes, components * scalar_bytes);
        placement
    };
    Ok(Array {
        storage,
        dtype,
        origin: vec![0; shape.len()],
        placements: (0..components).map(place).collect(),
        kind: Kind::Ndarray { order: order.into_iter().map(|axis| axis as i64).collect() },
        shape,
        element: element_shape,
    })
}

impl Array {
    /// The index that a key stands for, counted from zero.
    fn index(&self, key: &Bound<PyAny>) -> PyResult<SmallVec<[i64; 4]>> {
        let mut index: SmallVec<[i64; 4]> = match key.cast::<PyTuple>() {
            Ok(parts) => parts.iter().map(|part| part.extract()).collect::<PyResult<_>>()?,
            Err(_) if key.is_none() => smallvec![],
            Err(_) => smallvec![key.extract()?],
        };
        if index.len() != self.shape.len() {
            return Err(PyIndexError::new_err(format!("Expected {} indices, got {}", self.shape.len(), index.len())));
        }
        for (axis, position) in index.iter_mut().enumerate() {
            let range = self.origin[axis]..self.origin[axis] + self.shape[axis];
            if !range.contains(position) {
                let message =
                    format!("Out of bound access: index {key} has {position} on axis {axis}, which spans {range:?}");
                return Err(crate::bridge::errors::OutOfBoundError::new_err(message));
            }
            *position -= range.start;
        }
        Ok(index)
    }

    fn read<'py>(&self, py: Python<'py>, index: &[i64]) -> PyResult<Bound<'py, PyAny>> {
        let read = |placement: &Placement| {
            let (offset, mut bits) = (placement.locate(index) as usize, [0; 8]);
            self.storage.access(|queue, memory| queue.read(memory, offset, &mut bits[..self.dtype.bytes()]))?;
            Number::from_bits(u64::from_le_bytes(bits), self.dtype).to_python(py)
        };
        if self.element.is_empty() {
            return read(&self.placements[0]);
        }
        Ok(PyList::new(py, self.placements.iter().map(read).collect::<PyResult<Vec<_>>>()?)?.into_any())
    }

    /// The bits of the scalar at indices as the IR has them, if it is in a dense array.
    pub fn integer_at(&self, indices: &[i64]) -> Option<i64> {
        let (rank, sizes) = (self.shape.len(), self.shape.iter().chain(&self.element));
        let index: Vec<_> =
            indices.iter().enumerate().map(|(axis, at)| at - self.origin.get(axis).unwrap_or(&0)).collect();
        let is_inside =
            index.len() == sizes.clone().count() && index.iter().zip(sizes).all(|(at, &size)| (0..size).contains(at));
        let inner = index.get(rank..).filter(|_| is_inside && !self.is_sparse())?.iter().zip(&self.element);
        let component = inner.fold(0, |flat, (at, size)| flat * size + at);
        let (offset, mut bits) = (self.placements[component as usize].locate(&index) as usize, [0; 8]);
        self.storage.access(|queue, memory| queue.read(memory, offset, &mut bits[..self.dtype.bytes()])).ok()?;
        Some(i64::from_le_bytes(bits))
    }

    fn components_of(&self, value: &Bound<PyAny>) -> PyResult<SmallVec<[u64; 4]>> {
        let values: SmallVec<[u64; 4]> = match self.element.is_empty() {
            true => smallvec![self.bits_of(value)?],
            false => value.try_iter()?.map(|entry| self.bits_of(&entry?)).collect::<PyResult<_>>()?,
        };
        if values.len() != self.placements.len() {
            return Err(PyValueError::new_err(format!(
                "Expected {} components, got {}",
                self.placements.len(),
                values.len()
            )));
        }
        Ok(values)
    }

    fn write(&self, index: &[i64], values: SmallVec<[u64; 4]>) -> PyResult<()> {
        self.storage.access(|queue, memory| {
            self.placements.iter().zip(values).try_for_each(|(placement, bits)| {
                queue.write(memory, placement.locate(index) as usize, &bits.to_le_bytes()[..self.dtype.bytes()])
            })
        })
    }

    fn check_transfer(&self, offset: usize, bytes: usize, is_suitable: bool) -> PyResult<()> {
        if !is_suitable || offset.saturating_add(bytes) > self.storage.bytes {
            return Err(PyValueError::new_err(format!("Cannot copy these {bytes} bytes at offset {offset}")));
        }
        Ok(())
    }

    fn bits_of(&self, value: &Bound<PyAny>) -> PyResult<u64> {
        let number = Number::of(value)?
            .ok_or_else(|| PyTypeError::new_err(format!("Expected a number, got {}", type_name(value))));
        Ok(number?.to_bits(self.dtype))
    }
}

#[pymethods]
impl Array {
    fn forget_kernels(&self) {
        self.storage.release_users();
    }

    #[getter]
    pub fn is_sparse(&self) -> bool {
        matches!(&self.kind, Kind::Field { layout, .. } if layout.is_sparse)
    }

    #[getter]
    fn is_quantised(&self) -> bool {
        matches!(&self.kind, Kind::Field { layout, .. } if !layout.formats.is_empty())
    }

    #[getter]
    fn needs_kernels(&self) -> bool {
        self.is_sparse() || self.is_quantised()
    }

    #[pyo3(signature = (component, /))]
    fn cell_sizes(&self, component: usize) -> Vec<i64> {
        let Kind::Field { layout, .. } = &self.kind else { return Vec::new() };
        let holds_it = |node: &&Node| node.any(&|leaf| leaf.place == Some((layout.number, component)));
        let path = std::iter::successors(Some(&*layout.tree), |node| node.children.iter().find(holds_it));
        path.map(|node| node.cell).collect()
    }

    fn identity(&self) -> (usize, String) {
        let text = match &self.kind {
            Kind::Field { layout, component } => format!("{} {:?} {component:?}", layout.digest, layout.number),
            Kind::Ndarray { .. } | Kind::Range => String::new(),
        };
        (Arc::as_ptr(&self.storage) as usize, text)
    }

    fn place(&self) -> (usize, Option<usize>, Option<usize>, i64) {
        let storage = Arc::as_ptr(&self.storage) as usize;
        match &self.kind {
            Kind::Field { layout, component } => (storage, Some(layout.number), *component, 0),
            Kind::Ndarray { .. } => (storage, None, None, 0),
            Kind::Range => (storage, None, None, self.placements[0].offset / self.placements[0].dimensions[0].stride),
        }
    }

    #[getter]
    fn is_shared(&self) -> bool {
        self.storage.is_shared()
    }

    #[getter]
    fn origin(&self) -> Vec<i64> {
        self.origin.clone()
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.dtype.name()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    fn element_shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.element)
    }

    #[pyo3(signature = (key, /))]
    pub fn get<'py>(this: &Bound<'py, Self>, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, index) = (key.py(), this.get().index(key)?);
        if IS_WATCHED.load(Relaxed) {
            Bridge::get(py)?.call(py, "note_read", (this,))?;
        }
        if this.get().needs_kernels() {
            return Bridge::get(py)?.call(py, "read_cell", (this, &index[..]));
        }
        this.get().read(py, &index)
    }

    #[pyo3(signature = (key, value, /))]
    pub fn set(this: &Bound<Self>, key: &Bound<PyAny>, value: &Bound<PyAny>) -> PyResult<()> {
        let (py, array) = (key.py(), this.get());
        let (index, values) = (array.index(key)?, array.components_of(value)?);
        if IS_WATCHED.load(Relaxed) {
            Bridge::get(py)?.call(py, "note_write", (this, &values[..], &index[..]))?;
        }
        if array.needs_kernels() {
            return Bridge::get(py)?.call(py, "write_cell", (this, &index[..], &values[..])).map(drop);
        }
        array.write(&index, values)
    }

    #[pyo3(signature = (number, /))]
    fn component(&self, number: usize) -> PyResult<Self> {
        let (Kind::Field { layout, component }, Some(placement)) = (&self.kind, self.placements.get(number)) else {
            return Err(PyIndexError::new_err(format!("This is not a field with a component {number}")));
        };
        Ok(Self {
            storage: Arc::clone(&self.storage),
            dtype: self.dtype,
            shape: self.shape.clone(),
            element: Vec::new(),
            origin: self.origin.clone(),
            placements: vec![placement.clone()],
            kind: Kind::Field { layout: Arc::clone(layout), component: component.or(Some(number)) },
        })
    }

    #[pyo3(signature = (offset, size, /))]
    fn range(&self, offset: i64, size: i64) -> PyResult<Self> {
        if self.shape.len() != 1
            || !matches!(self.kind, Kind::Ndarray { .. })
            || offset.min(size) < 0
            || size > self.shape[0] - offset
        {
            return Err(PyIndexError::new_err(format!("This is not an ndarray with {size} elements from {offset}")));
        }
        let shift = |placement: &Placement| Placement {
            offset: placement.offset + offset * placement.dimensions[0].stride,
            dimensions: vec![Dimension { size, ..placement.dimensions[0] }],
        };
        Ok(Self {
            storage: Arc::clone(&self.storage),
            dtype: self.dtype,
            shape: vec![size],
            element: self.element.clone(),
            origin: vec![0],
            placements: self.placements.iter().map(shift).collect(),
            kind: Kind::Range,
        })
    }

    fn memory(&self) -> PyResult<Option<Memory>> {
        self.storage.allocation().map(Memory::of)
    }

    fn lease(&self) -> PyResult<Lease> {
        self.storage.allocation().map(Lease::from)
    }

    #[pyo3(signature = (offset, data, /))]
    fn download(&self, offset: usize, data: PyBuffer<u8>) -> PyResult<()> {
        self.check_transfer(offset, data.len_bytes(), data.is_c_contiguous() && !data.readonly())?;
        self.storage.access(|queue, memory| buffer::download(queue, memory, offset, &data))
    }

    #[pyo3(signature = (offset, data, /))]
    fn upload(&self, offset: usize, data: PyBuffer<u8>) -> PyResult<()> {
        self.check_transfer(offset, data.len_bytes(), data.is_c_contiguous())?;
        self.storage.access(|queue, memory| buffer::upload(queue, memory, offset, &data))
    }

    #[pyo3(signature = (number, /))]
    fn repeat(&self, number: &Bound<PyAny>) -> PyResult<bool> {
        let (bits, bytes) = (self.bits_of(number)?.to_le_bytes(), self.dtype.bytes());
        let word: [u8; 4] = std::array::from_fn(|at| bits[at % bytes]);
        let last = |placement: &Placement| {
            placement.offset
                + placement.dimensions.iter().map(|dimension| (dimension.size - 1) * dimension.stride).sum::<i64>()
        };
        let start = self.placements.iter().map(|placement| placement.offset).min().unwrap_or(0) as usize;
        let size = self.shape.iter().chain(&self.element).product::<i64>() as usize * bytes;
        let is_packed = self.placements.iter().map(last).max() == Some((start + size) as i64 - bytes as i64);
        if self.needs_kernels() || !is_packed || !(start | size).is_multiple_of(4) || (bytes == 8 && bits[4..] != word)
        {
            return Ok(false);
        }
        self.storage
            .access(|queue, memory| queue.fill(memory, start / 4, size / 4, u32::from_le_bytes(word)))
            .map(|()| true)
    }

    #[allow(clippy::type_complexity, reason = "the stub names the parts")]
    fn layout(&self) -> Vec<(i64, Vec<(usize, i64, i64)>)> {
        let dimensions = |placement: &Placement| {
            placement.dimensions.iter().map(|dimension| (dimension.axis, dimension.size, dimension.stride)).collect()
        };
        self.placements.iter().map(|placement| (placement.offset, dimensions(placement))).collect()
    }
}
