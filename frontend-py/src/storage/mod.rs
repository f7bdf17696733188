//! Device memory as Python holds it.

mod array;
mod dlpack;
mod indexed;
mod tree;

use std::ffi::c_int;
use std::sync::{Arc, Mutex, Weak};

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use qd_runtime::{Allocation, Error};

use crate::bridge::raise;
use crate::session::{Resource, Session, device_error, lock};
pub use array::{Array, Kind, allocate_ndarray};
pub use dlpack::{Lease, read_capsule};
pub use indexed::Indexed;
pub use tree::{FieldLayout, allocate_tree};

/// One allocation. It is freed when its last array goes, or when its session ends.
pub struct Storage {
    allocation: Mutex<Option<Arc<dyn Allocation>>>,
    session: u64,
    address: u64,
    pub bytes: usize,
    /// The kernels that have been compiled against the fields in it.
    users: Mutex<Vec<Weak<dyn Resource>>>,
}

impl Storage {
    /// `None` stands for a size that overflowed.
    fn allocate(bytes: Option<i64>) -> PyResult<Arc<Self>> {
        let session = Session::current()?;
        let allocated = bytes.map_or(Err(Error::OutOfMemory), |bytes| session.device.allocate(bytes as usize));
        let allocation = allocated.map_err(|error| match error {
            Error::OutOfMemory => {
                let size = bytes.map_or("more than 2**63".into(), |bytes| bytes.to_string());
                PyMemoryError::new_err(format!("Cannot allocate {size} bytes"))
            }
            _ => device_error(error),
        })?;
        let storage = Arc::new(Self {
            session: session.number,
            address: allocation.address(),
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

    /// Every access from the host starts here.
    fn allocation(&self) -> PyResult<Arc<dyn Allocation>> {
        self.require_alive().and_then(|()| crate::eval::require_host_scope())?;
        Ok(lock(&self.allocation).clone().expect("storage of the current session"))
    }

    /// Reads or writes the memory from the host.
    pub fn access(&self, action: impl FnOnce(&dyn Allocation) -> Result<(), Error>) -> PyResult<()> {
        action(&*self.allocation()?).map_err(device_error)
    }

    /// `None` if the memory is not the host's.
    fn export(&self) -> PyResult<Option<Memory>> {
        let allocation = self.allocation()?;
        Ok(allocation.host_pointer().map(|start| Memory { start: start as usize, allocation }))
    }
}

impl Resource for Storage {
    fn release(&self) {
        lock(&self.allocation).take();
    }
}

#[pyclass(frozen, module = "quadrants._core")]
pub struct Memory {
    start: usize,
    allocation: Arc<dyn Allocation>,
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
