//! The passes that every target runs, apart from those on layouts and derivatives.

pub mod check_nans;
pub mod determinism;
pub mod fuse_loops;
pub mod hoist_invariants;
pub mod inline;
pub mod lower_checks;
pub mod lower_exits;
pub mod lower_random;
pub mod lower_views;
pub mod mark_independent;
pub mod order_loops;
pub mod place_threads;
pub mod privatise_reductions;
pub mod promote_variables;
pub mod relax_atomics;
pub mod rounding;
pub mod simplify_schedule;
pub mod sink_stores;
pub mod split_tasks;
pub mod tag_checks;
pub mod trim_loops;
pub mod unnest_parallel;
pub mod upgrade;
