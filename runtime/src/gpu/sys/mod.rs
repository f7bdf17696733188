//! The GPU drivers, behind a safe [`Queue`] and [`Invocation`].
//!
//! `compute` has CUDA and HIP, and `vulkan` has Vulkan and Metal. Each is a [`driver::Driver`].

mod compute;
mod context;
mod driver;
mod invocation;
mod memory;
mod queue;
mod staging;
mod vulkan;

pub use context::{Context, open};
pub use invocation::{Batch, Graph, Invocation, Module};
pub use memory::Memory;
pub use queue::Queue;
