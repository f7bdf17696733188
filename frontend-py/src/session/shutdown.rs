//! Lets the process exit or fork while other threads are inside the extension.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use qd_passes::background;

use super::state::Session;

/// How long an exit or a fork waits for other threads, which may never finish.
const PATIENCE: Duration = Duration::from_secs(1);

/// How often a thread that waits for the compiler runs Python's signal handlers.
pub const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// The thread that has begun to shut the interpreter down.
static EXITING: OnceLock<ThreadId> = OnceLock::new();
/// How many threads are writing what a kernel has printed.
static PRINTING: AtomicUsize = AtomicUsize::new(0);
/// How many threads are in a launch.
static LAUNCHING: AtomicUsize = AtomicUsize::new(0);

/// Runs `print`, unless another thread is shutting the interpreter down.
///
/// Python aborts if it has ended a daemon thread that held the lock of `sys.stdout`.
pub fn unless_exiting(_attached: Python, print: impl FnOnce() -> PyResult<()>) -> PyResult<()> {
    if EXITING.get().is_some_and(|&exiting| exiting != thread::current().id()) {
        return Ok(());
    }
    counted(&PRINTING, print)
}

/// Runs a launch, which the end of the process waits for if it is on a GPU.
pub fn launching<T>(launch: impl FnOnce() -> T) -> T {
    counted(&LAUNCHING, launch)
}

fn counted<T>(threads: &AtomicUsize, work: impl FnOnce() -> T) -> T {
    threads.fetch_add(1, Relaxed);
    let outcome = work();
    threads.fetch_sub(1, Relaxed);
    outcome
}

fn wait_for_none(threads: &AtomicUsize) {
    let start = Instant::now();
    while threads.load(Relaxed) > 0 && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(1));
    }
}

pub fn is_exiting() -> bool {
    EXITING.get().is_some()
}

/// Waits until optimised code has replaced all quick code, or a signal handler raises.
#[pyfunction]
pub fn wait_for_optimiser(py: Python) -> PyResult<()> {
    while !py.detach(|| background::wait(SIGNAL_PERIOD)) {
        py.check_signals()?;
    }
    Ok(())
}

/// From here on the optimiser works only for the cache. Ctrl-C ends the wait, and leaves the rest to the next process.
#[pyfunction]
pub fn begin_exit(py: Python) {
    EXITING.get_or_init(|| thread::current().id());
    py.detach(|| wait_for_none(&PRINTING));
    _ = wait_for_optimiser(py);
}

/// A driver may crash if it is unloaded while it works. This is for after the interpreter has gone, since until then a
/// daemon thread can queue work for as long as it is waited for.
pub fn finish_on_gpu(session: &Session) {
    // It fails in a forked child, which has nothing to wait for.
    if session.device.gpu().is_some() && session.queue.synchronize().is_ok() {
        qd_passes::worker::wait_until_idle(PATIENCE);
        wait_for_none(&LAUNCHING);
        _ = session.queue.synchronize();
    }
}

/// A child would inherit the locks that a compiling thread holds, and LLVM holds some for long when it is first used.
/// It would also be left with its quick code. The GIL is kept, so that no other compilation starts.
#[pyfunction]
pub fn prepare_to_fork() {
    while !background::wait(PATIENCE) {}
    qd_passes::worker::wait_until_idle(PATIENCE);
}
