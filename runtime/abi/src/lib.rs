//! Plain data that the compiler and the runtime share.

pub mod arguments;
mod artefact;
pub mod control;
pub mod layout;
mod scalar;

pub use artefact::{Artefact, Cpu, Task};
pub use scalar::Scalar;
