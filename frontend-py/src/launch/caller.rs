//! What a running kernel asks of Python.

use std::cell::{OnceCell, RefCell};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use qd_runtime::{Caller, Message, Stop};

use crate::bridge::Bridge;
use crate::session::{device_error, shutdown};
use crate::sys::cpython::{self, Detached};

/// Runs a launch without the GIL, and raises what it ends in.
pub fn detached(
    py: Python,
    is_silent: bool,
    launch: impl FnOnce(&dyn Caller) -> Result<(), Stop> + Send,
) -> PyResult<()> {
    let (raised, outcome) = cpython::detach(py, |thread| {
        shutdown::launching(|| PythonCaller::lend(Thread::Detached(RefCell::new(thread)), is_silent, launch))
    });
    conclude(py, raised, outcome)
}

/// The same for a launch that runs only if it is so brief that giving up the GIL would be a good part of it.
/// Returns whether it has run.
#[inline]
pub fn attached(py: Python, is_silent: bool, launch: impl FnOnce(&dyn Caller) -> Result<bool, Stop>) -> PyResult<bool> {
    let (raised, outcome) = PythonCaller::lend(Thread::Attached(py), is_silent, launch);
    let has_run = !matches!(outcome, Ok(false));
    conclude(py, raised, outcome).map(|()| has_run)
}

/// Runs a launch on a thread that is not Python's, which takes the GIL only to print, or to word an error.
pub fn from_outside(is_silent: bool, launch: impl FnOnce(&dyn Caller) -> Result<(), Stop>) -> Result<(), String> {
    match PythonCaller::lend(Thread::Outside, is_silent, launch) {
        (None, Ok(())) => Ok(()),
        (raised, outcome) => Python::try_attach(|py| conclude(py, raised, outcome).map_err(|error| error.to_string()))
            .unwrap_or_else(|| Err("the kernel has failed".into())),
    }
}

#[inline]
fn conclude<T>(py: Python, raised: Option<PyErr>, outcome: Result<T, Stop>) -> PyResult<()> {
    match (raised, outcome) {
        (Some(error), _) => Err(error),
        (None, Ok(_)) => Ok(()),
        (None, Err(stop)) => raise_for(py, stop),
    }
}

#[cold]
fn raise_for(py: Python, stop: Stop) -> PyResult<()> {
    let exception = match stop {
        Stop::Interrupted => return Ok(()),
        Stop::Failed(message) => Bridge::get(py)?.call(py, "failed_check", (message.text, message.values))?,
        Stop::StackOverflow => Bridge::get(py)?.call(py, "stack_overflow", ())?,
        Stop::Device(error) => return Err(device_error(error)),
        Stop::NoStacks(count, bytes) => {
            let message = format!("Cannot allocate {count} stacks of {bytes} bytes for the kernel's threads");
            return Err(PyMemoryError::new_err(message));
        }
    };
    Err(PyErr::from_value(exception))
}

enum Thread<'l> {
    Attached(Python<'l>),
    Detached(RefCell<&'l mut Detached>),
    Outside,
}

struct PythonCaller<'l> {
    thread: Thread<'l>,
    /// Whether what the kernel prints is dropped.
    is_silent: bool,
    /// The first exception from a signal handler or from printing.
    raised: OnceCell<PyErr>,
}

impl PythonCaller<'_> {
    /// Also returns what Python has raised meanwhile.
    #[inline]
    fn lend<T>(thread: Thread, is_silent: bool, launch: impl FnOnce(&dyn Caller) -> T) -> (Option<PyErr>, T) {
        let caller = PythonCaller { thread, is_silent, raised: OnceCell::new() };
        let outcome = launch(&caller);
        (caller.raised.into_inner(), outcome)
    }

    /// Returns whether this action and all before it have succeeded.
    fn attempt(&self, action: impl FnOnce(Python) -> PyResult<()>) -> bool {
        if self.raised.get().is_some() {
            return false;
        }
        let outcome = match &self.thread {
            Thread::Attached(py) => action(*py),
            Thread::Detached(thread) => thread.borrow_mut().attach(action),
            Thread::Outside => Python::try_attach(action).unwrap_or(Ok(())),
        };
        outcome.map_err(|error| self.raised.set(error)).is_ok()
    }
}

impl Caller for PythonCaller<'_> {
    fn print(&self, message: &Message) -> bool {
        let write = |py: Python| Bridge::get(py)?.call(py, "write_message", (&message.text, &message.values)).map(drop);
        self.is_silent || self.attempt(|py| shutdown::unless_exiting(py, || write(py)))
    }

    fn is_interrupted(&self) -> bool {
        !matches!(self.thread, Thread::Outside) && !self.attempt(|py| py.check_signals())
    }
}
