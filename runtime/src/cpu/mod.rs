//! The CPU as a device.

mod blocks;
mod builtins;
mod control;
mod coroutines;
mod perf_map;
mod pool;
mod program;
mod stack;
#[allow(unsafe_code)]
mod sys;
mod ticker;

pub use pool::Pool;
pub use program::Program;
pub use stack::room as stack_room;
