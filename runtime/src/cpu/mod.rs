//! The CPU as a device.

mod blocks;
mod builtins;
mod control;
mod copies;
mod coroutines;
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
