//! The memory behind an ndarray or a tree of fields, which belongs to one session.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use qd_runtime::{Allocation, Error, Queue};

use super::turns::TreeLock;
use crate::bridge::errors::QuadrantsRuntimeError;
use crate::session::scope::require_host_scope;
use crate::session::{Resource, Session, device_error, lock};

/// One allocation. It is freed when its last array goes, or when its session ends.
pub struct Storage {
    allocation: Mutex<Option<Allocation>>,
    session: Weak<Session>,
    address: u64,
    pub bytes: usize,
    /// What a launch must hold, if this is a sparse tree.
    pub tree_lock: Option<Arc<TreeLock>>,
    /// The kernels that have been compiled against the fields in it.
    users: Mutex<Vec<Weak<dyn Resource>>>,
}

#[cold]
fn freed() -> PyErr {
    QuadrantsRuntimeError::new_err("This field or ndarray was freed by a later qd.init() or qd.reset()")
}

impl Storage {
    /// `None` stands for a size that overflowed.
    pub(super) fn allocate(session: &Arc<Session>, bytes: Option<i64>, is_sparse: bool) -> PyResult<Arc<Self>> {
        let allocated = bytes.map_or(Err(Error::OutOfMemory), |bytes| session.queue.allocate(bytes as usize));
        let allocation = allocated.map_err(|error| match error {
            Error::OutOfMemory => {
                let size = bytes.map_or("more than 2**63".into(), |bytes| bytes.to_string());
                PyMemoryError::new_err(format!("Cannot allocate {size} bytes"))
            }
            _ => device_error(error),
        })?;
        let storage = Arc::new(Self {
            session: Arc::downgrade(session),
            address: allocation.address(),
            bytes: allocation.bytes(),
            allocation: Mutex::new(Some(allocation)),
            tree_lock: is_sparse.then(Arc::default),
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

    pub(super) fn release_users(&self) {
        let users = std::mem::take(&mut *lock(&self.users));
        users.iter().filter_map(Weak::upgrade).for_each(|user| user.release());
    }

    /// The address that the kernels of `session` use. A session has one device, so memory of any other is refused here.
    #[inline]
    pub fn address_in(&self, session: &Session) -> PyResult<u64> {
        let is_owner = std::ptr::eq(self.session.as_ptr(), session);
        if is_owner && session.is_running() { Ok(self.address) } else { Err(freed()) }
    }

    /// The addresses of its first byte and past its last.
    #[inline]
    pub fn span_in(&self, session: &Session) -> PyResult<Range<u64>> {
        self.address_in(session).map(|start| start..start + self.bytes as u64)
    }

    /// Every access from the host starts here.
    pub(super) fn access<T>(&self, action: impl FnOnce(&Queue, &Allocation) -> Result<T, Error>) -> PyResult<T> {
        let session = self.session.upgrade().filter(|session| session.is_running()).ok_or_else(freed)?;
        require_host_scope()?;
        let allocation = lock(&self.allocation).clone().ok_or_else(freed)?;
        action(&session.queue, &allocation).map_err(device_error)
    }

    /// Whether anything else holds its memory, such as a NumPy view.
    pub(super) fn is_shared(&self) -> bool {
        lock(&self.allocation).as_ref().is_some_and(Allocation::is_shared)
    }

    pub fn allocation(&self) -> PyResult<Allocation> {
        self.access(|_, allocation| Ok(allocation.clone()))
    }
}

impl Resource for Storage {
    fn release(&self) {
        lock(&self.allocation).take();
    }
}
