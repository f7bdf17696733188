//! Leaves a module of nothing but the device's code, which LLVM can translate as a whole.
//!
//! ```mlir
//! gpu.module @tasks { llvm.func @k_0(...) }      =>      llvm.func @k_0(...)
//! qd.kernel @k { qd.launch "k_0" in @tasks }
//! ```

use qd_dialect::{Builder, Invariant, Op, Pass, PassResult};

use crate::gpu::interface::erase_host_program;
use crate::support::invariants::{TASKS_OUTLINED, TASKS_SPLIT, first_illegal};

const FUNCTIONS_CONVERTED: Invariant = Invariant {
    statement: "functions are of the LLVM dialect (convert-gpu-to-nvvm or convert-gpu-to-rocdl)",
    violation: |module| first_illegal(module, |op| op.name() == "gpu.func"),
};

pub const PASS: Pass = Pass::new(
    "qd-unwrap-kernels",
    "Move the functions of the gpu.module to the top level, and erase the qd.kernel",
    run,
)
.requiring(&[TASKS_SPLIT, TASKS_OUTLINED, FUNCTIONS_CONVERTED]);

fn run(module: Op) -> PassResult {
    erase_host_program(module);
    for container in module.find_foreign("gpu.module") {
        container.body(0).ops().into_iter().for_each(|op| Builder::before(container).take(op));
        container.erase();
    }
    Ok(())
}
