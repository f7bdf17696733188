//! The check that each function makes that recurses over a program's code or data.

use pyo3::exceptions::PyRecursionError;
use pyo3::prelude::*;

/// Raises if this thread's stack is nearly full. Such functions call Python, which cannot move to a larger stack.
pub fn require_room() -> PyResult<()> {
    if qd_runtime::stack_room() == 0 {
        return Err(PyRecursionError::new_err(
            "This holds itself, or is nested too deeply for the stack of this thread; see threading.stack_size",
        ));
    }
    Ok(())
}
