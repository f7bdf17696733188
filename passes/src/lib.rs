//! Progressive passes from `qd` IR to machine code. [`pipeline`] says in which order they run.

mod autodiff;
mod common;
mod cpu;
mod gpu;
mod llvm;
mod pipeline;
mod rounding;
mod sparse;
pub mod worker;

pub use autodiff::{Derivation, PARTNER, TAPE_SLOT, tape_slot};
pub use common::schedule::{GRAPH, PROFILE};
pub use common::{CHECK_BOUNDS, DEBUG, SHARED_LIMIT, check, check_indices};
pub use cpu::host;
pub use gpu::search_packages_in;
pub use pipeline::{Options, compile, derive, inspect, opt_main, reports_locations, stages};
pub use sparse::{CELLS, VISITS};
