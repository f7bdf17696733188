//! Passes that every target runs.

pub mod calls;
mod hoist_invariants;
mod inline;
pub mod links;
mod lower_checks;
mod lower_exits;
mod lower_layouts;
mod lower_random;
mod lower_views;
mod name_threads;
mod offsets;
mod place_threads;
mod privatise_reductions;
mod promote_variables;
mod relax_atomics;
pub mod schedule;
mod split_tasks;

pub use lower_checks::{check, check_indices, report_of, site_of};
pub use lower_layouts::store_flags_as_bytes;
pub use offsets::Offset;
pub use place_threads::shared_bytes;
use qd_dialect::{Op, Pass};
pub use relax_atomics::is_written_at_own_indices;

/// Attributes of the module that ask for checks.
pub const DEBUG: &str = "qd.debug";
pub const CHECK_BOUNDS: &str = "qd.check_bounds";

/// An attribute of the module: the bytes of shared memory that a block may have.
pub const SHARED_LIMIT: &str = "qd.shared_limit";

/// An attribute of an `scf.while` that was a counted loop. The first argument of its body is the index.
pub const COUNTED: &str = "qd.counted";

pub const PASSES: [Pass; 13] = [
    hoist_invariants::PASS,
    inline::PASS,
    lower_checks::PASS,
    lower_exits::PASS,
    lower_layouts::PASS,
    lower_random::PASS,
    lower_views::PASS,
    name_threads::PASS,
    place_threads::PASS,
    privatise_reductions::PASS,
    promote_variables::PASS,
    relax_atomics::PASS,
    split_tasks::PASS,
];

/// Whether an op may run its regions more than once.
pub fn is_loop(op: Op) -> bool {
    matches!(op.name(), "scf.for" | "scf.while" | "qd.for" | "qd.while" | "qd.parallel")
}

pub fn enclosing_parallel(op: Op) -> Option<Op> {
    op.ancestors().find(|outer| outer.is("qd.parallel"))
}

/// The kernels and the functions that have a body.
pub fn routines(module: Op) -> Vec<Op> {
    let is_routine = |op: &Op| matches!(op.name(), "qd.kernel" | "func.func") && op.region(0).entry().is_some();
    module.body(0).ops().into_iter().filter(is_routine).collect()
}
