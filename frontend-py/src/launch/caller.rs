//! What a running kernel asks of Python.

use std::cell::OnceCell;

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use qd_runtime::{Caller, Message, Span, Stop};

use crate::bridge::Bridge;
use crate::session::device_error;
use crate::shutdown;

/// Runs a launch without the GIL, and raises what it ends in.
pub fn detached(
    py: Python,
    spans: &[Span],
    launch: impl FnOnce(&dyn Caller) -> Result<(), Stop> + Send,
) -> PyResult<()> {
    // SAFETY: the thread is attached.
    let thread = unsafe { ffi::PyThreadState_Get() }.expose_provenance();
    let (caller, outcome) = py.detach(|| {
        let caller = PythonCaller { spans, thread, raised: OnceCell::new() };
        let outcome = shutdown::launching(|| launch(&caller));
        (caller, outcome)
    });
    caller.finish(py, outcome)
}

struct PythonCaller<'l> {
    spans: &'l [Span],
    /// The address of the launching thread's state.
    thread: usize,
    /// The first exception from a signal handler or from printing.
    raised: OnceCell<PyErr>,
}

impl PythonCaller<'_> {
    /// Returns whether this action and all before it have succeeded.
    fn attempt(&self, action: impl FnOnce(Python) -> PyResult<()>) -> bool {
        if self.raised.get().is_some() {
            return false;
        }
        // `Python::attach` would look the state up, which crashes once the interpreter has shut down under this thread.
        // SAFETY: it is this thread's state, which `detached` has given up. After the first call the thread has the GIL,
        // so the interpreter is still there.
        let outcome = unsafe {
            ffi::PyEval_RestoreThread(std::ptr::with_exposed_provenance_mut(self.thread));
            let outcome = Python::attach_unchecked(action);
            ffi::PyEval_SaveThread();
            outcome
        };
        outcome.map_err(|error| self.raised.set(error)).is_ok()
    }

    /// The exception that a launch ends in, if any.
    fn finish(self, py: Python, outcome: Result<(), Stop>) -> PyResult<()> {
        let exception = match (self.raised.into_inner(), outcome) {
            (Some(error), _) => return Err(error),
            (None, Ok(()) | Err(Stop::Interrupted)) => return Ok(()),
            (None, Err(Stop::Failed(message))) => {
                Bridge::get(py)?.call(py, "failed_check", (message.text, message.values))?
            }
            (None, Err(Stop::Device(error))) => return Err(device_error(error)),
            (None, Err(Stop::NoStacks(count, bytes))) => {
                return Err(PyMemoryError::new_err(format!(
                    "Cannot allocate {count} stacks of {bytes} bytes for the kernel's threads"
                )));
            }
            (None, Err(Stop::StackOverflow)) => Bridge::get(py)?.call(py, "stack_overflow", ())?,
        };
        Err(PyErr::from_value(exception))
    }
}

impl Caller for PythonCaller<'_> {
    fn print(&self, message: &Message) -> bool {
        let write = |py: Python| Bridge::get(py)?.call(py, "write_message", (&message.text, &message.values)).map(drop);
        self.attempt(|py| shutdown::unless_exiting(py, || write(py)))
    }

    fn is_interrupted(&self) -> bool {
        !self.attempt(|py| py.check_signals())
    }

    fn spans(&self) -> &[Span] {
        self.spans
    }
}
