//! What a running kernel asks of Python.

use std::ops::Range;
use std::sync::OnceLock;

use pyo3::prelude::*;
use qd_runtime::{Caller, Message, Stop};

use crate::bridge::Bridge;

pub struct PythonCaller<'l> {
    /// The memory of each array, and whether the kernel writes it.
    spans: &'l [(Range<u64>, bool)],
    /// The first exception from a signal handler or from printing.
    raised: OnceLock<PyErr>,
}

impl<'l> PythonCaller<'l> {
    pub fn new(spans: &'l [(Range<u64>, bool)]) -> Self {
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

    fn has_overlap(&self) -> bool {
        let mut written: Vec<_> = self.spans.iter().filter(|span| span.1).map(|span| &span.0).collect();
        written.sort_unstable_by_key(|span| span.start);
        written.windows(2).any(|pair| pair[1].start < pair[0].end)
    }
}
