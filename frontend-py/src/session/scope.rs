//! Whether this thread is in Python scope, or is evaluating a kernel.

use std::cell::Cell;

use pyo3::prelude::*;

use crate::bridge::raise;

thread_local! {
    static IS_EVALUATING: Cell<bool> = const { Cell::new(false) };
}

/// The thread is evaluating a kernel until this is dropped.
pub struct KernelScope {
    was_evaluating: bool,
}

impl KernelScope {
    pub fn enter() -> Self {
        Self { was_evaluating: IS_EVALUATING.replace(true) }
    }
}

impl Drop for KernelScope {
    fn drop(&mut self) {
        IS_EVALUATING.set(self.was_evaluating);
    }
}

#[pyfunction]
pub fn evaluating() -> bool {
    IS_EVALUATING.get()
}

/// What the host reads or writes while a kernel is evaluated, it does once, where the user expects it at each launch.
#[pyfunction]
pub fn require_host_scope() -> PyResult<()> {
    if evaluating() {
        raise!(
            QuadrantsSyntaxError,
            "A whole field or ndarray can only be read or copied in Python scope, not inside a kernel, where it would happen once, at compile time. Index it in a loop instead."
        );
    }
    Ok(())
}
