//! Python's buffer protocol, as a consumer and as an exporter.

use std::ffi::{CStr, c_int};
use std::ops::{Deref, DerefMut};

use pyo3::buffer::PyBuffer;
use pyo3::ffi;
use pyo3::prelude::*;
use qd_runtime::{Allocation, Queue};
use smallvec::SmallVec;

pub type Sizes = SmallVec<[i64; 6]>;

/// What an exporter says of its memory.
pub struct Layout<'b> {
    pub start: u64,
    pub is_read_only: bool,
    /// As the `struct` module spells it.
    pub format: &'b [u8],
    pub item_bytes: i64,
    pub shape: Sizes,
    /// In bytes.
    pub strides: Sizes,
    /// Whether it is row-major with no gaps.
    pub is_packed: bool,
}

/// A value, and the buffer that it describes, if any. The exporter keeps the memory in place until this is dropped.
///
/// A `Py_buffer` may point into itself, so it needs a box. The value shares that, to save a launch an allocation.
pub struct Held<'py, T>(Box<(ffi::Py_buffer, T)>, Python<'py>);

impl<'py, T> Held<'py, T> {
    pub fn without_buffer(py: Python<'py>, value: T) -> Self {
        Self(Box::new((ffi::Py_buffer::new(), value)), py)
    }

    /// Takes the buffer of `object`, and has `describe` fill in the value.
    pub fn of(object: &Bound<'py, PyAny>, describe: impl FnOnce(&mut T, Layout) -> PyResult<()>) -> PyResult<Self>
    where
        T: Default,
    {
        let mut this = Self::without_buffer(object.py(), T::default());
        let (raw, value) = &mut *this.0;
        // SAFETY: the box keeps the buffer in place, and on success Python has filled in its format, shape and strides.
        let layout = unsafe {
            if ffi::PyObject_GetBuffer(object.as_ptr(), raw, ffi::PyBUF_RECORDS_RO) != 0 {
                return Err(PyErr::fetch(object.py()));
            }
            let list = |start: *mut isize| (0..raw.ndim as usize).map(|at| *start.add(at) as i64).collect();
            Layout {
                start: raw.buf as u64,
                is_read_only: raw.readonly != 0,
                format: CStr::from_ptr(raw.format).to_bytes(),
                item_bytes: raw.itemsize as i64,
                shape: list(raw.shape),
                strides: list(raw.strides),
                is_packed: ffi::PyBuffer_IsContiguous(raw, b'C' as _) != 0,
            }
        };
        describe(value, layout)?;
        Ok(this)
    }

    /// The object whose buffer this holds.
    pub fn exporter(&self) -> Option<Bound<'py, PyAny>> {
        // SAFETY: a buffer holds a reference to its object, and an empty one has none.
        unsafe { Bound::from_borrowed_ptr_or_opt(self.1, self.0.0.obj) }
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.1
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0.1
    }
}

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the buffer is filled or still empty, and the thread is attached.
        unsafe { ffi::PyBuffer_Release(&mut self.0.0) }
    }
}

/// Fills a buffer from device memory. It panics unless the buffer is contiguous and writable.
pub fn download(queue: &Queue, from: &Allocation, offset: usize, to: &PyBuffer<u8>) -> qd_runtime::Result<()> {
    assert!(to.is_c_contiguous() && !to.readonly(), "a buffer that cannot be filled");
    // SAFETY: the buffer is contiguous and writable, and no Python code runs while it is borrowed.
    queue.read(from, offset, unsafe { std::slice::from_raw_parts_mut(to.buf_ptr().cast(), to.len_bytes()) })
}

/// Copies a buffer to device memory. It panics unless the buffer is contiguous.
pub fn upload(queue: &Queue, to: &Allocation, offset: usize, from: &PyBuffer<u8>) -> qd_runtime::Result<()> {
    assert!(from.is_c_contiguous(), "a buffer with gaps");
    // SAFETY: the buffer is contiguous, and no Python code runs while it is borrowed.
    queue.write(to, offset, unsafe { std::slice::from_raw_parts(from.buf_ptr().cast(), from.len_bytes()) })
}

#[pyclass(frozen, module = "quadrants._core")]
pub struct Memory {
    start: usize,
    allocation: Allocation,
}

impl Memory {
    /// `None` if the memory is not the host's.
    pub fn of(allocation: Allocation) -> Option<Self> {
        allocation.host_pointer().map(|start| Self { start: start as usize, allocation })
    }
}

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(this: Bound<Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let (start, bytes) = (this.get().start as _, this.get().allocation.bytes() as isize);
        // SAFETY: Python passes a view to fill, which takes a reference to `this` and so keeps the memory alive.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, bytes, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}
