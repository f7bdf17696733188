//! The tails for CUDA and AMD. Both go through LLVM, and differ in a few instructions and in their tools.

mod emit;
mod estimates;
mod files;
mod lower;
pub mod nvvm;
pub mod rocdl;

pub use files::search_packages_in;
pub use lower::UNWRAP;
