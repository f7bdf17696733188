//! Keeps recursion over a program's code and data within the stack of the thread.

use std::thread;

use pyo3::exceptions::{PyRecursionError, PyRuntimeError};
use pyo3::prelude::*;

/// CPython's parser stops at 6,000 nested calls, and this allows about 350 bytes for each.
const PARSER_BYTES: usize = 2 << 20;

/// Raises if this thread's stack is nearly full. Such functions call Python, which cannot move to a larger stack.
pub fn require_room() -> PyResult<()> {
    if qd_runtime::stack_room() == 0 {
        return Err(PyRecursionError::new_err(
            "This holds itself, or is nested too deeply for the stack of this thread; see threading.stack_size",
        ));
    }
    Ok(())
}

/// Runs Python code that parses source. Python's parser counts on a main thread's stack, so where there is less, this
/// starts a thread that has as much.
pub fn with_room_to_parse<'py>(
    object: &Bound<'py, PyAny>,
    parse: impl for<'p> FnOnce(&Bound<'p, PyAny>) -> PyResult<Bound<'p, PyAny>> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    if qd_runtime::stack_room() >= PARSER_BYTES {
        return parse(object);
    }
    let (py, object) = (object.py(), object.as_unbound());
    let attached = || Python::try_attach(|py| parse(object.bind(py)).map(Bound::unbind));
    let on_new_thread = || {
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(2 * PARSER_BYTES).spawn_scoped(scope, attached)?;
            let outcome = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.unwrap_or_else(|| Err(PyRuntimeError::new_err("The interpreter is shutting down")))
        })
    };
    Ok(py.detach(on_new_thread)?.into_bound(py))
}
