//! The Python extension `quadrants._core`. It evaluates kernels into `qd` IR, binds their arguments, and drives
//! compilation and launch. `python/quadrants/_core.pyi` describes what it exports. `tests/layers.rs` has the order of
//! the modules.

#![deny(unsafe_code)]

mod annotation;
mod binding;
mod bridge;
mod compile;
mod eval;
mod exports;
mod key;
mod launch;
mod numbers;
mod progress;
mod session;
mod signature;
mod stack;
mod storage;
mod syntax;
#[allow(unsafe_code)]
mod sys;

use pyo3::prelude::*;

/// Host access to storage relies on the GIL to keep `stop` out.
#[pymodule(gil_used = true)]
pub mod _core {
    use std::ffi::{CString, OsString};
    use std::os::unix::ffi::OsStringExt;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        compile::build::digest,
        eval::{Closure, Expr, call_function, compiling, intrinsic, note_shape_read},
        exports::allocate::{allocate_ndarray, allocate_tree},
        exports::callable::{BoundCallable, Callable, allow_direct_launches},
        exports::library::{ExportedKernel, export_kernel, export_runtime},
        exports::session::{
            clock_rate, compile_steps, describe_device, graph_launches, limits, release_tape, start, stop, synchronize,
            take_timings, tape_bytes, why_unavailable,
        },
        exports::streams::{new_event, open_stream, record_event, wait_for_event},
        exports::{indexed::Indexed, launcher::Launcher, recorded::Launch},
        launch::handler_capsule,
        session::scope::{evaluating, require_host_scope},
        session::shutdown::wait_for_optimiser,
        session::streams::{Event, Stream, current_stream, switch_stream},
        storage::{Array, Lease, watch_elements},
        syntax::Definition,
        sys::{buffer::Memory, dlpack::read_capsule},
    };

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::exports::hooks::install(module)
    }

    #[pyfunction]
    fn opt_main(arguments: Vec<OsString>) -> PyResult<i32> {
        let arguments = arguments.into_iter().map(|argument| CString::new(argument.into_vec()));
        Ok(qd_passes::opt_main(arguments.collect::<Result<Vec<_>, _>>()?))
    }
}
