//! Passes and code generation for the CPU.

pub mod codegen;
mod cost;
mod expand_extrema;
mod expand_math;
mod insert_polls;
mod interface;
mod lower_simt;
mod outline_parts;
mod outline_tasks;
pub mod privatise_scatters;
mod processors;
mod serialise;
pub mod signature;
mod split_ranges;
mod stages;
mod tile_loops;
mod to_llvm;
mod vector_math;
mod vectorise;

pub use interface::read_interface;
pub use processors::{cpu_names, host, named_cpu};
pub use stages::{LLVM, VECTORISED};
