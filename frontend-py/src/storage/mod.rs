//! Device memory as Python holds it.

mod array;
mod tree;

use std::ffi::c_int;
use std::sync::{Arc, Mutex, Weak};

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use qd_runtime::Allocation;

use crate::bridge::raise;
use crate::session::{Resource, Session, lock};
pub use array::{Array, Kind, allocate_ndarray};
pub use tree::{FieldLayout, allocate_tree};

/// One allocation. It is freed when its last array goes, or when its session ends.
pub struct Storage {
    allocation: Mutex<Option<Arc<dyn Allocation>>>,
    session: u64,
    address: u64,
    host_address: usize,
    pub bytes: usize,
    /// The kernels that have been compiled against the fields in it.
    users: Mutex<Vec<Weak<dyn Resource>>>,
}

impl Storage {
    /// `None` stands for a size that overflowed.
    fn allocate(bytes: Option<i64>) -> PyResult<Arc<Self>> {
        let session = Session::current()?;
        let Some(allocation) = bytes.and_then(|bytes| session.device.allocate(bytes as usize)) else {
            let size = bytes.map_or("more than 2**63".into(), |bytes| bytes.to_string());
            return Err(PyMemoryError::new_err(format!("Cannot allocate {size} bytes")));
        };
        let storage = Arc::new(Self {
            session: session.number,
            address: allocation.address(),
            host_address: allocation.host_pointer() as usize,
            bytes: allocation.bytes(),
            allocation: Mutex::new(Some(allocation)),
            users: Mutex::default(),
        });
        session.adopt(Arc::<Self>::downgrade(&storage));
        Ok(storage)
    }

    pub fn add_user(&self, user: Weak<dyn Resource>) {
        let mut users = lock(&self.users);
        users.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&user));
        users.push(user);
    }

    fn release_users(&self) {
        let users = std::mem::take(&mut *lock(&self.users));
        users.iter().filter_map(Weak::upgrade).for_each(|user| user.release());
    }

    fn require_alive(&self) -> PyResult<()> {
        if !Session::is_current(self.session) {
            raise!(QuadrantsRuntimeError, "This field or ndarray was freed by a later qd.init() or qd.reset()");
        }
        Ok(())
    }

    /// The address that kernels use.
    pub fn address(&self) -> PyResult<u64> {
        self.require_alive().map(|()| self.address)
    }

    /// It stays valid until Python code next runs.
    fn host_pointer(&self) -> PyResult<*mut u8> {
        self.require_alive().map(|()| self.host_address as *mut u8)
    }

    fn export(&self) -> PyResult<Memory> {
        self.require_alive()?;
        Ok(Memory(lock(&self.allocation).clone().expect("storage of the current session")))
    }
}

impl Resource for Storage {
    fn release(&self) {
        lock(&self.allocation).take();
    }
}

#[pyclass(frozen, module = "quadrants._core")]
pub struct Memory(Arc<dyn Allocation>);

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(this: Bound<Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let (start, bytes) = (this.get().0.host_pointer().cast(), this.get().0.bytes() as isize);
        // SAFETY: Python passes a view to fill, which takes a reference to `this` and so keeps the memory alive.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, bytes, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}
