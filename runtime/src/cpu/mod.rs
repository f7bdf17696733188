//! The CPU as a device.

mod blocks;
#[cfg(feature = "jit")]
mod builtins;
mod control;
mod copies;
mod coroutines;
#[cfg(feature = "jit")]
mod perf_map;
mod pool;
mod program;
mod shares;
mod stack;
#[allow(unsafe_code)]
mod sys;
mod ticker;

pub use pool::Pool;
pub use program::Program;
pub use stack::room as stack_room;
pub use sys::Library;
#[cfg(feature = "jit")]
pub use sys::jit::link;
