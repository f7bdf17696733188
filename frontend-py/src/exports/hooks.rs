//! What Python calls when the process exits or forks.

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use super::session::left_running;
use crate::session::shutdown;
use crate::sys::cpython;

pub fn install(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    py.import("atexit")?.call_method1("register", (wrap_pyfunction!(shutdown::begin_exit, module)?,))?;
    cpython::after_finalisation(py, finish_on_gpu)?;
    let hooks = [("before", wrap_pyfunction!(shutdown::prepare_to_fork, module)?)].into_py_dict(py)?;
    py.import("os")?.call_method("register_at_fork", (), Some(&hooks)).map(drop)
}

extern "C" fn finish_on_gpu() {
    if let Some(session) = left_running() {
        shutdown::finish_on_gpu(&session);
    }
}
