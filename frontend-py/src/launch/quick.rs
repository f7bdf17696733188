//! Bounds the time that a program loses in quick code.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::session::shutdown;

/// Quick code is several times slower. A program that has repeated it for this long is past its start, and gains more
/// from another core for the optimiser. The bound also keeps quick code out of all but the shortest measurements.
const PATIENCE: Duration = Duration::from_millis(100);

/// The nanoseconds that repeated launches have spent in quick code since the last wait.
static SPENT: AtomicU64 = AtomicU64::new(0);

/// Runs a launch of a version that has quick code, after a wait for optimised code if that is due.
#[cold]
pub fn launch(py: Python, has_run: &AtomicBool, run: impl FnOnce() -> PyResult<()>) -> PyResult<()> {
    if !has_run.swap(true, Relaxed) {
        return run();
    }
    if Duration::from_nanos(SPENT.load(Relaxed)) > PATIENCE {
        shutdown::wait_for_optimiser(py)?;
        SPENT.store(0, Relaxed);
        return run();
    }
    let start = Instant::now();
    let outcome = run();
    SPENT.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    outcome
}
