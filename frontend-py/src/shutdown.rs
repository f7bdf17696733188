//! Lets the process exit or fork while other threads are inside the extension.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::session::Session;

/// How long an exit or a fork waits for other threads, which may never finish.
const PATIENCE: Duration = Duration::from_secs(1);

/// The thread that has begun to shut the interpreter down.
static EXITING: OnceLock<ThreadId> = OnceLock::new();
/// How many threads are writing what a kernel has printed.
static PRINTING: AtomicUsize = AtomicUsize::new(0);
/// How many threads are in a launch.
static LAUNCHING: AtomicUsize = AtomicUsize::new(0);

pub fn install_hooks(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    py.import("atexit")?.call_method1("register", (wrap_pyfunction!(finish_printing, module)?,))?;
    // SAFETY: the function uses nothing of Python's.
    if unsafe { pyo3::ffi::Py_AtExit(Some(finish_on_gpu)) } != 0 {
        return Err(PyImportError::new_err("Python has no room for another function to call at exit"));
    }
    let hooks = [("before", wrap_pyfunction!(finish_compiling, module)?)].into_py_dict(py)?;
    py.import("os")?.call_method("register_at_fork", (), Some(&hooks)).map(drop)
}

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

#[pyfunction]
fn finish_printing(py: Python) {
    EXITING.get_or_init(|| thread::current().id());
    py.detach(|| wait_for_none(&PRINTING));
}

/// A driver may crash if it is unloaded while it works. This runs after the interpreter has gone, since until then a
/// daemon thread can queue work for as long as it is waited for.
extern "C" fn finish_on_gpu() {
    let Some(session) = Session::running().filter(|session| session.options.gpu.is_some()) else { return };
    // It fails in a forked child, which has nothing to wait for.
    if session.device.synchronize().is_ok() {
        qd_passes::worker::wait_until_idle(PATIENCE);
        wait_for_none(&LAUNCHING);
        _ = session.device.synchronize();
    }
}

/// A child would inherit the locks that a compiling thread holds, and LLVM holds some for long when it is first used.
/// The GIL is kept, so that no other compilation starts.
#[pyfunction]
fn finish_compiling() {
    qd_passes::worker::wait_until_idle(PATIENCE);
}

/// `build.rs` has the linker call these in place of the functions that they are named after.
#[cfg(target_os = "linux")]
mod wrapped {
    use std::ffi::{c_int, c_void};

    /// `_UA_FORCE_UNWIND` of the Itanium C++ ABI.
    const FORCED: c_int = 8;

    unsafe extern "C" {
        fn __real_rust_eh_personality(
            version: c_int,
            actions: c_int,
            class: u64,
            exception: *mut c_void,
            context: *mut c_void,
        ) -> c_int;
    }

    /// Drops the destructors of LLVM's globals, which `exit` would run under a thread that is still compiling.
    #[unsafe(no_mangle)]
    extern "C" fn __wrap___cxa_atexit(
        _destructor: *const c_void,
        _object: *mut c_void,
        _library: *mut c_void,
    ) -> c_int {
        0
    }

    /// Stops a thread for good where `pthread_exit` would unwind through Rust.
    ///
    /// That is how Python before 3.14 ends a daemon thread that asks for the GIL during shutdown, which any Python code
    /// that we call may do. Our destructors would then run without the GIL, and `catch_unwind` would abort. Later
    /// versions stop the thread in the same way as this.
    #[unsafe(no_mangle)]
    unsafe extern "C" fn __wrap_rust_eh_personality(
        version: c_int,
        actions: c_int,
        class: u64,
        exception: *mut c_void,
        context: *mut c_void,
    ) -> c_int {
        if actions & FORCED != 0 {
            loop {
                std::thread::sleep(std::time::Duration::MAX);
            }
        }
        // SAFETY: these are the unwinder's own arguments.
        unsafe { __real_rust_eh_personality(version, actions, class, exception, context) }
    }
}
