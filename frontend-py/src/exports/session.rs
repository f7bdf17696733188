//! The current session, and the functions that start, stop and ask about it.

use std::sync::{Arc, Mutex, Weak};

use pyo3::prelude::*;
use qd_abi::Limits;
use qd_runtime::Timing;

use crate::bridge::raise;
use crate::session::{Options, Session, device_error, lock, open_gpu};
use crate::sys::cpython::GilCell;

static CURRENT: GilCell<Option<Arc<Session>>> = GilCell::new(None);
/// The same, for when the interpreter has gone.
static LATEST: Mutex<Weak<Session>> = Mutex::new(Weak::new());

pub fn left_running() -> Option<Arc<Session>> {
    lock(&LATEST).upgrade().filter(|session| session.is_running())
}

#[inline]
pub fn current(py: Python) -> PyResult<Arc<Session>> {
    match CURRENT.with(py, |current| current.clone()) {
        Some(session) => Ok(session),
        None => raise!(QuadrantsRuntimeError, "The runtime is not running: call qd.init() first"),
    }
}

#[pyfunction]
pub fn describe_device(api: &str, ordinal: Option<u32>) -> PyResult<(String, bool)> {
    let device = open_gpu(api, ordinal).map_err(device_error)?;
    Ok((device.name().to_owned(), device.is_emulated()))
}

#[pyfunction]
pub fn clock_rate(api: &str, ordinal: Option<u32>) -> PyResult<u64> {
    open_gpu(api, ordinal).and_then(|device| device.clock_rate()).map_err(device_error)
}

#[pyfunction]
pub fn why_unavailable(api: &str, ordinal: Option<u32>) -> Option<String> {
    open_gpu(api, ordinal).err().map(|error| error.to_string())
}

#[pyfunction]
pub fn start(py: Python, options: Options) -> PyResult<()> {
    stop(py);
    qd_runtime::take_timings();
    let folders = py.import("sys")?.getattr("path")?.try_iter()?;
    qd_passes::search_packages_in(folders.filter_map(|folder| folder.ok()?.extract().ok()).collect());
    let session = Arc::new(Session::start(options)?);
    *lock(&LATEST) = Arc::downgrade(&session);
    let replaced = CURRENT.with(py, |current| current.replace(session));
    drop(replaced);
    Ok(())
}

#[pyfunction]
pub fn stop(py: Python) {
    // Releasing the session may run Python code, so the borrow ends first.
    let ended = CURRENT.with(py, Option::take);
    if let Some(session) = ended {
        session.stop();
    }
}

#[pyfunction]
pub fn synchronize(py: Python) -> PyResult<()> {
    let session = current(py)?;
    py.detach(|| session.queue.synchronize()).map_err(device_error)
}

#[pyfunction]
pub fn tape_bytes(py: Python) -> PyResult<usize> {
    Ok(lock(&current(py)?.tape).as_ref().map_or(0, |memory| memory.bytes()))
}

#[pyfunction]
pub fn release_tape(py: Python) -> PyResult<()> {
    lock(&current(py)?.tape).take();
    Ok(())
}

#[pyfunction]
#[allow(clippy::type_complexity, reason = "the stub names the parts")]
pub fn take_timings() -> Vec<(u64, String, usize, String, u32, u64, f64, f64)> {
    let plain = |Timing { launch, task, origin, thread, start, length }| {
        let (kernel, file) = (origin.kernel.clone(), origin.file.clone());
        (launch, kernel, task, file, origin.line, thread, start.as_secs_f64(), length.as_secs_f64())
    };
    qd_runtime::take_timings().into_iter().map(plain).collect()
}

#[pyfunction]
pub fn compile_steps(py: Python) -> Vec<(String, u64, f64)> {
    current(py).map(|session| lock(&session.compile_steps).clone()).unwrap_or_default()
}

#[pyfunction]
pub fn graph_launches() -> u64 {
    qd_runtime::graph_launches()
}

#[pyfunction]
pub fn limits(py: Python) -> PyResult<(u32, u32, u32, bool)> {
    let Limits { subgroup, block_dim, shared_bytes, lockstep } = current(py)?.limits();
    Ok((subgroup, block_dim, shared_bytes, lockstep))
}
