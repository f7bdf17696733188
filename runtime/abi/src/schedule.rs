//! The order in which the host runs a kernel's tasks, on any device.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schedule {
    /// Whether a GPU is to record the tasks, for launches that come again.
    pub is_graph: bool,
    /// Each step starts when the one before it has ended. Every task of the kernel appears once.
    pub steps: Vec<Step>,
    /// One for each task of a kernel that is compiled for the profiler, and otherwise none.
    pub origins: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// A position in the kernel's list of tasks.
    Task(usize),
    /// Runs `body`, and then again for as long as the 8-byte word `flag` of scratch memory is not zero. The word
    /// is tested once in `rounds_per_test` rounds. If that is over 1, a round after the last does nothing.
    Repeat { body: Vec<Step>, flag: usize, rounds_per_test: usize },
    /// Branches that do not depend on each other, so that a device may overlap them.
    Concurrent(Vec<Vec<Step>>),
}

/// Where in the source a task starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub kernel: String,
    pub file: String,
    pub line: u32,
}
