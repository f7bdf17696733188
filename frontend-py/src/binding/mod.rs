//! How the arguments of a call become an argument block, and whether they suit the code at all.
//!
//! The evaluator adds a node to a plan for each argument, and for each member of one, that the kernel uses.

mod frozen;
mod node;
pub mod plan;
pub mod stored;
pub mod unaligned;
pub mod view;
