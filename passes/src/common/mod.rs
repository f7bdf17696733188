//! Passes that every target runs.

pub mod calls;
mod hoist_invariants;
mod inline;
mod lower_exits;
mod lower_layouts;
mod lower_random;
mod privatise_reductions;
mod promote_variables;
mod relax_atomics;
mod split_tasks;

use qd_dialect::{Op, Pass};

pub const PASSES: [Pass; 9] = [
    hoist_invariants::PASS,
    inline::PASS,
    lower_exits::PASS,
    lower_layouts::PASS,
    lower_random::PASS,
    privatise_reductions::PASS,
    promote_variables::PASS,
    relax_atomics::PASS,
    split_tasks::PASS,
];

/// Whether an op may run its regions more than once.
pub fn is_loop(op: Op) -> bool {
    matches!(op.name(), "scf.for" | "scf.while" | "qd.for" | "qd.while" | "qd.parallel")
}

/// The kernels and the functions that have a body.
pub fn routines(module: Op) -> Vec<Op> {
    let is_routine = |op: &Op| matches!(op.name(), "qd.kernel" | "func.func") && op.region(0).entry().is_some();
    module.body(0).ops().into_iter().filter(is_routine).collect()
}
