//! Passes and code generation for the CPU.

mod cost;
mod emit;
mod expand_math;
mod host;
mod insert_polls;
mod interface;
mod lower_simt;
mod outline_tasks;
pub mod privatise_scatters;
mod reassociate_sums;
mod serialise;
mod split_ranges;
mod stages;
mod tile_loops;
mod to_llvm;
mod vector_math;
mod vectorise;

pub use emit::Code;
pub use host::host;
pub use interface::read_interface;
pub use stages::{LLVM, VECTORISED};
