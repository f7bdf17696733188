//! Blocks of threads on the CPU: what their code calls, and what the runtime must know of a task that has them.

use serde::{Deserialize, Serialize};

/// The function, file and line of each call that leads to an op, outermost first.
pub type Site = Vec<(String, String, u32)>;

/// Each iteration of such a task is a thread, which the runtime runs with a call of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocks {
    pub threads: usize,
    pub subgroup: usize,
    pub shared_bytes: usize,
    /// Whether races and divergent barriers are errors.
    pub checked: bool,
    /// In program order. Calls name a site by its position.
    pub sites: Vec<Site>,
}

/// `fn(event: i32, site: i32, value: i64, position: i64) -> i64`: tells the runtime of an [`Event`].
pub const EVENT: &str = "qd_thread_event";
/// `fn() -> pointer`: the block's shared memory.
pub const SHARED: &str = "qd_shared_memory";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Event {
    /// Returns the thread's position in the loop.
    Index,
    /// Lets the other threads run, as this one may be waiting for them.
    Pause,
    BlockBarrier,
    SubgroupBarrier,
    /// Waits for the other lanes at the end of a loop's body, so that none runs ahead into the next iteration.
    Converge,
    /// Returns the value of the lane at `position`.
    Shuffle,
    /// Returns a bit for each lane whose value is not zero.
    Ballot,
    /// The rest are only sent when checking. `position` is a byte offset into shared memory.
    Fence,
    Read,
    Write,
    Update,
}
