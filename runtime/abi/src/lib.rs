//! Plain data that the compiler and the runtime share.

#![deny(unsafe_code)]

pub mod arguments;
mod artefact;
pub mod blocks;
pub mod control;
pub mod gpu;
pub mod layout;
mod limits;
pub mod message;
mod scalar;
pub mod schedule;
pub mod signature;
pub mod sparse;

pub use artefact::{
    Architecture, Artefact, Cpu, Executable, Exported, Frames, Function, PrivateCopy, Task, VECTOR_MATH_LIBRARY,
    entry_of,
};
pub use limits::{Limits, USUAL_CHUNK};
pub use scalar::Scalar;
