//! The driver's streams and events, and which stream the launches of a thread go to.

use std::cell::RefCell;
use std::sync::Arc;

use pyo3::prelude::*;
use qd_runtime::Queue;

use super::state::{Session, device_error};
use crate::bridge::raise;

thread_local! {
    static CURRENT: RefCell<Option<Stream>> = const { RefCell::new(None) };
}

/// It belongs to a device, and so may outlive its session.
#[derive(Clone)]
#[pyclass(frozen, from_py_object, module = "quadrants._core")]
pub struct Stream(pub Arc<Queue>);

#[pymethods]
impl Stream {
    #[getter]
    fn handle(&self) -> usize {
        self.0.handle()
    }

    #[getter]
    fn is_foreign(&self) -> bool {
        self.0.is_foreign()
    }

    fn synchronize(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).map_err(device_error)
    }
}

#[pyclass(frozen, module = "quadrants._core")]
pub struct Event(pub qd_runtime::Event);

#[pymethods]
impl Event {
    #[getter]
    fn handle(&self) -> usize {
        self.0.handle()
    }

    fn synchronize(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).map_err(device_error)
    }
}

/// `None` stands for the session's queue.
#[pyfunction]
pub fn current_stream() -> Option<Stream> {
    CURRENT.with_borrow(Clone::clone)
}

/// Returns the one that was current.
#[pyfunction]
#[pyo3(signature = (stream, /))]
pub fn switch_stream(stream: Option<Stream>) -> Option<Stream> {
    CURRENT.replace(stream)
}

/// Keeps a stream current until it is dropped.
pub struct OnStream(Option<Stream>);

impl OnStream {
    pub fn enter(stream: Stream, session: &Session) -> PyResult<Self> {
        let (owner, user) = (stream.0.device(), session.device.id());
        if owner != user {
            raise!(QuadrantsRuntimeError, "qd_stream is a stream of {owner}, and kernels now run on {user}");
        }
        Ok(Self(switch_stream(Some(stream))))
    }
}

impl Drop for OnStream {
    fn drop(&mut self) {
        switch_stream(self.0.take());
    }
}
