//! What passes share. Nothing here is a pass.

pub mod calls;
pub mod checks;
pub mod invariants;
pub mod overlap;
pub mod parallel_loops;
pub mod reals;
pub mod region_edges;
pub mod rounding;
pub mod schedule;
pub mod stage;
pub mod target;
pub mod worker;

pub use target::Options;
