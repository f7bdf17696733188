//! The back ends for CUDA and AMD. Both go through LLVM, and differ in a few instructions and in their tools.

mod emit;
mod estimates;
mod files;
mod memory;
pub mod nvvm;
pub mod rocdl;
mod unwrap_kernels;
mod warps;
mod waves;

pub use files::search_packages_in;
