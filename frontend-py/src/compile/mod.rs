//! From a call that needs code to a loaded program.

pub mod build;
pub mod lowering;
#[allow(unsafe_code)]
mod sys;
