//! The properties of a module that the passes for GPUs require and establish.

use qd_dialect::OpKind::*;
use qd_dialect::{Invariant, Op, Scope, TypedOp, keys, qd};

use crate::support::invariants::first_illegal;

pub const NO_CALLS: Invariant = Invariant {
    statement: "no function is called (qd-check-gpu)",
    violation: |module| first_illegal(module, |op| op.is(FuncCall)),
};

/// Host steps are numbered in one run, so a kernel cannot be mapped twice.
pub const GRIDS_UNDECIDED: Invariant = Invariant {
    statement: "no task has a grid yet",
    violation: |module| {
        first_illegal(module, |op| is_outlined_task(op) || op.dyn_cast().and_then(qd::TaskOp::grid).is_some())
    },
};

pub const GRIDS_DECIDED: Invariant = Invariant {
    statement: "each task has a grid (qd-map-to-grid)",
    violation: |module| {
        first_illegal(module, |op| op.dyn_cast::<qd::TaskOp>().is_some_and(|task| task.grid().is_none()))
    },
};

pub const TASKS_IN_PLACE: Invariant =
    Invariant { statement: "no task is outlined yet", violation: |module| first_illegal(module, is_outlined_task) };

fn is_outlined_task(op: Op) -> bool {
    matches!(op.kind(), QdLaunch | QdDispatch)
}

pub const THREADS_RESOLVED: Invariant = Invariant {
    statement: "thread indices and barriers of blocks are ops of the gpu dialect (qd-map-to-grid)",
    violation: |module| {
        first_illegal(module, |op| match op.typed() {
            TypedOp::QdThreadIndex(_) => true,
            TypedOp::QdBarrier(barrier) => barrier.scope() == Scope::Block,
            _ => false,
        })
    },
};

pub const MESSAGES_RECORDED: Invariant = Invariant {
    statement: "prints and checks write to the record (qd-record-messages)",
    violation: |module| first_illegal(module, |op| matches!(op.kind(), QdPrint | QdAssert)),
};

pub const ARGUMENTS_PASSED: Invariant = Invariant {
    statement: "slots and scratch memory come from parameters (qd-outline-gpu-kernels)",
    violation: |module| first_illegal(module, |op| matches!(op.kind(), QdSlot | QdScratch | QdDispatch)),
};

pub const SHARED_MEMORY_PLACED: Invariant = Invariant {
    statement: "each shared array has an offset (qd-outline-gpu-kernels)",
    violation: |module| {
        first_illegal(module, |op| op.dyn_cast::<qd::SharedOp>().is_some_and(|array| array.offset().is_none()))
    },
};

pub const TARGET_TAKES_PTX: Invariant =
    Invariant { statement: "the target takes PTX", violation: |module| names_other_isa(module, qd::Isa::Ptx) };

pub const TARGET_TAKES_AMDGCN: Invariant =
    Invariant { statement: "the target takes AMDGCN", violation: |module| names_other_isa(module, qd::Isa::Amdgcn) };

pub const TARGET_TAKES_SPIRV: Invariant =
    Invariant { statement: "the target takes SPIR-V", violation: |module| names_other_isa(module, qd::Isa::Spirv) };

/// A module that names no GPU suits every back end.
fn names_other_isa(module: Op, isa: qd::Isa) -> Option<Op> {
    module.get(keys::GPU).is_some_and(|gpu| gpu.isa != isa).then_some(module)
}
