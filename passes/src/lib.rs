//! Progressive passes from `qd` IR to machine code. [`pipeline`] says in which order they run.

mod common;
mod cpu;
mod gpu;
mod pipeline;
mod sparse;

pub use common::{CHECK_BOUNDS, DEBUG, SHARED_LIMIT, check_indices};
pub use cpu::host;
pub use pipeline::{Options, compile, inspect, opt_main, stages};
pub use sparse::CELLS;
