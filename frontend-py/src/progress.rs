//! Tells the package how long this thread has been compiling. `quadrants._frontend.progress` decides what to show.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::bridge::Bridge;

/// Most kernels are ready before the first report.
const PERIOD: Duration = Duration::from_millis(250);

struct State {
    kernel: Py<PyAny>,
    start: Instant,
    reports: u32,
}

thread_local! {
    static CURRENT: RefCell<Option<State>> = const { RefCell::new(None) };
}

/// One compilation, which lasts until this is dropped.
pub struct Progress<'py> {
    py: Python<'py>,
    outer: Option<State>,
}

impl<'py> Progress<'py> {
    pub fn start(kernel: &Bound<'py, PyAny>) -> Self {
        let state = State { kernel: kernel.clone().unbind(), start: Instant::now(), reports: 0 };
        Self { py: kernel.py(), outer: CURRENT.replace(Some(state)) }
    }

    /// Reports the step that the compilation is in, if it is time to.
    pub fn tick(py: Python, step: &str) -> PyResult<()> {
        let due = CURRENT.with_borrow_mut(|state| {
            let state = state.as_mut().filter(|state| state.start.elapsed() > PERIOD * (state.reports + 1))?;
            state.reports = state.start.elapsed().div_duration_f64(PERIOD) as u32;
            Some((state.kernel.clone_ref(py), step, state.start.elapsed().as_secs_f64()))
        });
        due.map_or(Ok(()), |report| Bridge::get(py)?.call(py, "show_progress", report).map(drop))
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if CURRENT.replace(self.outer.take()).is_some_and(|state| state.reports > 0) {
            // A line that cannot be cleared is no reason to fail a compilation.
            _ = Bridge::get(self.py).and_then(|bridge| bridge.call(self.py, "end_progress", ()));
        }
    }
}
