//! The Python extension `quadrants._core`. It evaluates kernels into `qd` IR, binds their arguments, and drives
//! compilation and launch. `python/quadrants/_core.pyi` describes what it exports.

mod annotation;
mod bridge;
mod eval;
mod key;
mod launch;
mod numbers;
mod session;
mod shutdown;
mod signature;
mod stack;
mod storage;
mod syntax;

use pyo3::prelude::*;

/// Host access to storage relies on the GIL to keep `stop` out.
#[pymodule(gil_used = true)]
pub mod _core {
    use std::ffi::{CString, OsString};
    use std::os::unix::ffi::OsStringExt;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        eval::{Expr, call_function, compiling, evaluating, intrinsic, note_shape_read, require_host_scope},
        launch::build::digest,
        launch::callable::{BoundCallable, Callable, allow_direct_launches},
        launch::{Launcher, tape::tape_bytes},
        session::{
            compile_seconds, device_name, graph_launches, limits, start, stop, synchronize, take_timings,
            why_unavailable,
        },
        storage::{Array, Indexed, Lease, Memory, allocate_ndarray, allocate_tree, read_capsule},
        syntax::Definition,
    };

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::shutdown::install_hooks(module)
    }

    #[pyfunction]
    fn opt_main(arguments: Vec<OsString>) -> PyResult<i32> {
        let arguments = arguments.into_iter().map(|argument| CString::new(argument.into_vec()));
        Ok(qd_passes::opt_main(arguments.collect::<Result<Vec<_>, _>>()?))
    }
}
