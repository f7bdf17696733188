use serde::{Deserialize, Serialize};

/// The CPU's runtime deals the iterations of a long parallel loop to its threads in multiples of this.
pub const USUAL_CHUNK: u64 = 64;

/// What a device offers to the threads of a block.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// The lanes in a subgroup.
    pub subgroup: u32,
    /// The most threads, and the most bytes of shared memory, in a block.
    pub block_dim: u32,
    pub shared_bytes: u32,
    /// Whether threads are in hardware, so that barriers and subgroup ops are cheap.
    pub lockstep: bool,
}

impl Limits {
    /// The CPU has the limits of a large GPU, so that code for any GPU runs on it.
    pub fn of_cpu(subgroup: u32) -> Self {
        Self { subgroup, block_dim: 1024, shared_bytes: 256 << 10, lockstep: false }
    }
}
