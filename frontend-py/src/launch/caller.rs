//! What a running kernel asks of Python.

use std::sync::OnceLock;

use pyo3::prelude::*;
use qd_runtime::{Caller, Message, Span, Stop};

use crate::bridge::Bridge;
use crate::session::device_error;

pub struct PythonCaller<'l> {
    spans: &'l [Span],
    /// The first exception from a signal handler or from printing.
    raised: OnceLock<PyErr>,
}

impl<'l> PythonCaller<'l> {
    pub fn new(spans: &'l [Span]) -> Self {
        Self { spans, raised: OnceLock::new() }
    }

    fn attempt(&self, action: impl FnOnce(Python) -> PyResult<()>) {
        if self.raised.get().is_none()
            && let Err(error) = Python::attach(action)
        {
            self.raised.get_or_init(|| error);
        }
    }

    /// The exception that a launch ends in, if any.
    pub fn finish(self, py: Python, outcome: Result<(), Stop>) -> PyResult<()> {
        let exception = match (self.raised.into_inner(), outcome) {
            (Some(error), _) => return Err(error),
            (None, Ok(()) | Err(Stop::Interrupted)) => return Ok(()),
            (None, Err(Stop::Failed(message))) => {
                Bridge::get(py)?.call(py, "failed_check", (message.text, message.values))?
            }
            (None, Err(Stop::Device(error))) => return Err(device_error(error)),
            (None, Err(Stop::StackOverflow)) => Bridge::get(py)?.call(py, "stack_overflow", ())?,
        };
        Err(PyErr::from_value(exception))
    }
}

impl Caller for PythonCaller<'_> {
    fn print(&self, message: &Message) {
        self.attempt(|py| Bridge::get(py)?.call(py, "write_message", (&message.text, &message.values)).map(drop));
    }

    fn is_interrupted(&self) -> bool {
        self.attempt(|py| py.check_signals());
        self.raised.get().is_some()
    }

    fn spans(&self) -> &[Span] {
        self.spans
    }
}
