//! Progressive passes from `qd` IR to machine code. [`pipeline`] says in which order they run.

mod common;
mod cpu;
mod pipeline;

pub use common::{CHECK_BOUNDS, DEBUG, SHARED_LIMIT, check_indices};
pub use cpu::host;
pub use pipeline::{Options, STAGES, compile, inspect, opt_main};
