//! Passes for GPUs: one lowering to the `gpu` dialect, and then a short [`Backend`] for each form of code.

mod build;
mod check;
mod compute;
mod guard_repeats;
mod interface;
mod invariants;
mod map_to_grid;
mod outline_kernels;
mod record_messages;
mod spirv;

use anyhow::Result;
pub use compute::search_packages_in;
pub use interface::read_interface;
use qd_abi::gpu::{Gpu, Isa};
use qd_dialect::Module;

use self::interface::{HOST_STEPS_VALID, LAUNCHES_VALID};
use self::invariants::{ARGUMENTS_PASSED, MESSAGES_RECORDED, NO_CALLS, SHARED_MEMORY_PLACED, THREADS_RESOLVED};
use crate::support::invariants::{PARALLEL_LOOPS_LOWERED, TASKS_OUTLINED};
use crate::support::stage::{CANONICALIZE, CSE, Stage, Step};

/// The stage that all GPUs share. It leaves a `gpu.module`, and a `qd.kernel` that launches its functions.
pub const LOWERING: Stage = Stage {
    name: "gpu",
    summary: "Map parallel loops to grids of threads, and outline each task as a gpu.func",
    steps: &[&[
        Step::of(&check::PASS),
        Step::of(&map_to_grid::PASS),
        Step::of(&guard_repeats::PASS),
        Step::of(&record_messages::PASS),
        Step::of(&outline_kernels::PASS),
        CANONICALIZE,
        CSE,
    ]],
    establishes: &[
        NO_CALLS,
        TASKS_OUTLINED,
        PARALLEL_LOOPS_LOWERED,
        THREADS_RESOLVED,
        MESSAGES_RECORDED,
        ARGUMENTS_PASSED,
        SHARED_MEMORY_PLACED,
        HOST_STEPS_VALID,
        LAUNCHES_VALID,
    ],
};

/// What follows the stage [`LOWERING`] for one form of code.
pub struct Backend {
    /// It erases the `qd.kernel`, and leaves only the device's code.
    pub stage: Stage,
    /// The code for a driver, from the module that the stage leaves.
    pub objects: fn(&Module, &Gpu) -> Result<Vec<Vec<u8>>>,
    /// The same for people to read.
    pub assembly: fn(&Module, &Gpu) -> Result<String>,
}

pub const BACKENDS: &[&Backend] = &[&compute::nvvm::BACKEND, &compute::rocdl::BACKEND, &spirv::BACKEND];

pub fn backend(isa: &Isa) -> &'static Backend {
    match isa {
        Isa::Ptx { .. } => &compute::nvvm::BACKEND,
        Isa::Amdgcn { .. } => &compute::rocdl::BACKEND,
        Isa::Spirv(_) => &spirv::BACKEND,
    }
}
