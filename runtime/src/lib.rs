//! Devices: memory, loading compiled kernels, and launching them. Nothing here knows MLIR or Python.
//!
//! Open a [`Device`], load a [`Program`] on it, and give work to one of its [`Queue`]s. `tests/layers.rs` has the order
//! of the modules.

#![deny(unsafe_code)]

mod cache;
mod cpu;
mod device;
mod device_id;
mod error;
mod gpu;
mod launch;
mod lock;
mod overlap;
mod schedule;
mod streams;
#[allow(unsafe_code)]
mod sys;

pub use cache::{Cache, Digest};
pub use cpu::stack_room;
pub use device::{Allocation, Device, Program, Queue, Replaceable};
pub use device_id::{Backend, DeviceId};
pub use error::{Error, Result, require_same_device};
pub use gpu::{Event, ForeignStream, GpuOptions, graph_launches};
pub use launch::{Caller, Home, Message, Span, Stop};
pub use overlap::{OverlapGuard, are_disjoint};
pub use schedule::{Timing, take_timings};
pub use sys::Arguments;
