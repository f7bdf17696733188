//! The properties of a module that passes require and stages establish.
//!
//! Each says that something is gone, so all but [`STRUCTURED`] and [`HIGH_LEVEL_DIALECTS`] keep holding to the end.

use qd_dialect::OpKind::*;
use qd_dialect::{Invariant, MemoryKind, Op, Value, func, qd};

use super::{calls, rounding, schedule};

/// The first op in a module that is not legal.
pub fn first_illegal<'c>(module: Op<'c>, is_illegal: impl Fn(Op<'c>) -> bool) -> Option<Op<'c>> {
    module.descendants().into_iter().find(|&op| is_illegal(op))
}

/// Whether an op defines memory of one of these kinds, as a result or as the argument of a block.
fn defines_memory(op: Op, kinds: &[MemoryKind]) -> bool {
    let is_of_kind = |value: Value| value.ty().memory_kind().is_some_and(|kind| kinds.contains(&kind));
    op.results().into_iter().chain(op.blocks().flat_map(|block| block.arguments())).any(is_of_kind)
}

pub const HIGH_LEVEL_DIALECTS: Invariant = Invariant {
    statement: "all ops are of the dialects qd, arith, math, scf and func",
    violation: |module| first_illegal(module, |op| op.kind() == Foreign),
};

pub const STRUCTURED: Invariant = Invariant {
    statement: "control flow is structured, with one block in each region",
    violation: |module| {
        first_illegal(module, |op| (0..op.region_count()).any(|at| op.region(at).blocks().nth(1).is_some()))
    },
};

pub const VIEWS_LOWERED: Invariant = Invariant {
    statement: "views are lowered (qd-lower-views)",
    violation: |module| first_illegal(module, |op| defines_memory(op, &[MemoryKind::View])),
};

pub const EXITS_LOWERED: Invariant = Invariant {
    statement: "loops with exits are lowered (qd-lower-exits)",
    violation: |module| first_illegal(module, |op| matches!(op.kind(), QdFor | QdWhile | QdBreak | QdContinue)),
};

pub const INLINED: Invariant = Invariant {
    statement: "only recursive functions are called (qd-inline)",
    violation: |module| {
        let functions = calls::functions(module);
        let recursive = calls::recursive(&functions);
        // The parts of a task are cut from it later.
        let must_stay = |callee: &str| recursive.contains(callee) || calls::is_part(callee);
        let can_be_inlined = |call: func::CallOp| functions.contains_key(call.callee()) && !must_stay(call.callee());
        first_illegal(module, |op| op.dyn_cast().is_some_and(can_be_inlined))
    },
};

pub const ROUNDING_DECIDED: Invariant = Invariant {
    statement: "rounding is decided (qd-decide-rounding)",
    violation: |module| first_illegal(module, rounding::is_undecided),
};

pub const AUTODIFF_OPS_STRIPPED: Invariant = Invariant {
    statement: "the ops that steer differentiation are gone (qd-strip-autodiff-ops)",
    violation: |module| first_illegal(module, |op| matches!(op.kind(), QdDetach | QdStopGrad)),
};

pub const RANDOM_LOWERED: Invariant = Invariant {
    statement: "random numbers are lowered (qd-lower-random)",
    violation: |module| first_illegal(module, |op| op.is(QdRandom)),
};

pub const CELL_LOOPS_LOWERED: Invariant = Invariant {
    statement: "loops over cells are lowered (qd-visit-cells)",
    violation: |module| first_illegal(module, |op| op.dyn_cast().and_then(qd::ParallelOp::cells).is_some()),
};

pub const TASKS_SPLIT: Invariant = Invariant {
    statement: "kernels hold nothing but tasks (qd-split-tasks)",
    violation: |module| {
        first_illegal(module, |op| match op.kind() {
            QdTask | QdDispatch | QdLaunch | QdConcurrent => false,
            QdRepeat => op.dyn_cast().and_then(qd::RepeatOp::flag).is_none(),
            QdYield => op.operand_count() > 0 && schedule::is_top_level(op),
            _ => schedule::is_top_level(op),
        })
    },
};

pub const LAYOUTS_LOWERED: Invariant = Invariant {
    statement: "all memory is flat buffers (qd-lower-layouts)",
    violation: |module| {
        use MemoryKind::{Field, Local, Ndarray, View};
        let is_declaration = |op: Op| matches!(op.kind(), QdParam | QdField | QdTree);
        first_illegal(module, |op| op.is(QdGet) || defines_memory(op, &[Ndarray, Field, Local, View]))
            .or_else(|| first_illegal(module, is_declaration))
    },
};

pub const TASKS_OUTLINED: Invariant = Invariant {
    statement: "tasks are outlined into functions",
    violation: |module| first_illegal(module, |op| op.is(QdTask)),
};

pub const PARALLEL_LOOPS_LOWERED: Invariant = Invariant {
    statement: "no parallel loop remains",
    violation: |module| first_illegal(module, |op| op.is(QdParallel)),
};

/// The first op that is of none of these dialects, for the invariant of a target's last stage.
pub fn first_outside<'c>(module: Op<'c>, dialects: &[&str]) -> Option<Op<'c>> {
    first_illegal(module, |op| op.name().split_once('.').is_none_or(|(dialect, _)| !dialects.contains(&dialect)))
}
