//! The stages that only the CPU has.

use qd_dialect::{Invariant, Op};

use super::{
    expand_extrema, expand_math, insert_polls, lower_simt, outline_parts, outline_tasks, serialise, split_ranges,
    tile_loops, to_llvm, vector_math, vectorise,
};
use crate::support::invariants::{PARALLEL_LOOPS_LOWERED, TASKS_OUTLINED, first_outside};
use crate::support::stage::{RECONCILE_CASTS, SCF_TO_CF, Stage, Step};

pub const VECTORISED: Stage = Stage {
    name: "vectorised",
    summary: "CPU: turn tasks into functions over ranges, and parallel loops into vector code",
    steps: &[&[
        Step::of(&lower_simt::PASS),
        Step::of(&tile_loops::PASS).optional(),
        Step::of(&outline_tasks::PASS),
        Step::of(&expand_math::PASS),
        Step::of(&split_ranges::PASS).optional(),
        Step::of(&vectorise::PASS).optional(),
        Step::of(&serialise::PASS),
        Step::of(&expand_extrema::PASS).optional(),
        Step::of(&outline_parts::PASS),
        Step::of(&insert_polls::PASS),
        Step::of(&vector_math::PASS),
    ]],
    establishes: &[lower_simt::SIMT_LOWERED, TASKS_OUTLINED, PARALLEL_LOOPS_LOWERED],
};

const ONLY_LLVM: Invariant = Invariant {
    statement: "all ops are of the llvm dialect",
    violation: |module: Op| first_outside(module, &["llvm"]),
};

pub const LLVM: Stage = Stage {
    name: "llvm",
    summary: "CPU: lower everything to the llvm dialect",
    steps: &[&[
        SCF_TO_CF,
        Step::of(&to_llvm::PASS),
        Step::upstream("convert-to-llvm").with("allow-pattern-rollback=0"),
        RECONCILE_CASTS,
    ]],
    establishes: &[ONLY_LLVM],
};
