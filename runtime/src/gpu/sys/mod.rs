//! The GPU drivers, behind a safe [`Queue`] and [`Invocation`].
//!
//! `compute` has CUDA and HIP, and `vulkan` has Vulkan and Metal. Each is a [`driver::Driver`].

mod batch;
mod compute;
mod context;
mod driver;
mod event;
mod invocation;
mod memory;
mod queue;
mod staging;
mod vulkan;

pub use batch::{Batch, Graph, MutableGraph};
pub use context::{Context, open};
pub use event::Event;
pub use invocation::{Invocation, Module};
pub use memory::Memory;
pub use queue::{ForeignStream, GpuOptions, Queue};
