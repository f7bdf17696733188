//! What the host needs to know of a kernel's tasks on any device, beyond that they run in order.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schedule {
    /// Whether a GPU is to record the tasks, for launches that come again.
    pub is_graph: bool,
    pub repeats: Vec<Repeat>,
    /// One for each task of a kernel that is compiled for the profiler, and otherwise none.
    pub origins: Vec<Origin>,
}

/// A loop of tasks. Loops nest, and no two have the same last task.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Repeat {
    pub first: usize,
    pub last: usize,
    /// The word of scratch memory that `last` sets to other than zero if the loop goes on.
    pub flag: usize,
}

/// Where in the source a task starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub kernel: String,
    pub file: String,
    pub line: u32,
}
