//! Devices: memory, loading compiled kernels, and launching them. Nothing here knows MLIR or Python.
//!
//! Open a [`Device`], load a [`Program`] on it, and give work to one of its [`Queue`]s. `tests/layers.rs` has the order
//! of the modules.
//!
//! Without the feature `jit` there are no devices, only a [`CpuProgram`] whose code the system's linker has linked.

#![deny(unsafe_code)]
#![cfg_attr(not(feature = "jit"), allow(dead_code, unused_imports))]

#[cfg(feature = "jit")]
mod cache;
mod cpu;
#[cfg(feature = "jit")]
mod device;
mod device_id;
mod error;
#[cfg(feature = "jit")]
mod gpu;
mod launch;
mod lock;
mod overlap;
mod schedule;
#[cfg(feature = "jit")]
mod streams;
#[allow(unsafe_code)]
mod sys;

#[cfg(feature = "jit")]
pub use cache::{Cache, Digest};
pub use cpu::{Library, Pool, Program as CpuProgram, stack_room};
#[cfg(feature = "jit")]
pub use device::{Allocation, Device, Program, Queue, Replaceable};
pub use device_id::{Backend, DeviceId};
pub use error::{Error, Result, require_same_device};
#[cfg(feature = "jit")]
pub use gpu::{Event, ForeignStream, GpuOptions, graph_launches};
pub use launch::{Caller, Home, Message, Span, Stop};
pub use overlap::{OverlapGuard, are_disjoint};
pub use schedule::{Timing, take_timings};
pub use sys::{Arguments, ForeignBytes, HostMemory};
