//! What each vendor's back end implements.

use std::sync::Arc;

use qd_abi::gpu::{Gpu, Isa, Kernel};

use crate::error::Result;

/// A driver's name for a sequence of commands that run in order.
#[derive(Clone, Copy)]
pub struct Stream(pub usize);

/// One device of one vendor.
///
/// Each driver has only its default stream so far. With more, dropping a [`Code`] or a [`Recording`], and reusing staging
/// memory, must wait for them all.
///
/// # Safety of the methods
/// Each stream must be this driver's. Each range of addresses must lie in memory that `allocate` gave and that has not
/// been freed.
#[allow(clippy::missing_safety_doc, reason = "the trait states it once")]
pub trait Driver: Send + Sync {
    fn gpu(&self) -> &Gpu;

    /// What to call the device in a report.
    fn name(&self) -> &str {
        match &self.gpu().isa {
            Isa::Ptx { chip } | Isa::Amdgcn { chip } => chip,
            Isa::Spirv(_) => "SPIR-V device",
        }
    }

    /// Whether the driver runs kernels on the CPU.
    fn is_emulated(&self) -> bool {
        false
    }

    /// The ticks in a second of the clock that kernels read.
    fn clock_rate(&self) -> Option<u64> {
        None
    }

    fn default_stream(&self) -> Stream;

    /// The address of new memory, whose contents are undefined. `bytes` is a positive multiple of 8.
    unsafe fn allocate(&self, stream: Stream, bytes: usize) -> Result<u64>;

    /// Queued commands may still use the memory.
    unsafe fn free(&self, stream: Stream, address: u64, bytes: usize);

    /// Waits for what they have queued on the device. Only a driver that shares its memory has anything to do.
    fn wait_for_other_libraries(&self) -> Result<()> {
        Ok(())
    }

    /// Queues the setting of 4-byte words.
    unsafe fn fill(&self, stream: Stream, address: u64, words: usize, word: u32) -> Result<()>;

    /// Queues a copy of `data` as it is now.
    unsafe fn write(&self, stream: Stream, address: u64, data: &[u8]) -> Result<()>;

    /// Waits for the stream, and copies.
    unsafe fn read(&self, stream: Stream, address: u64, data: &mut [u8]) -> Result<()>;

    fn load(self: Arc<Self>, kernel: &Kernel) -> Result<Box<dyn Code>>;

    unsafe fn synchronize(&self, stream: Stream) -> Result<()>;
}

/// The entry points of a kernel. It may be dropped while launches are queued.
pub trait Code: Send + Sync {
    /// Queues one task.
    ///
    /// # Safety
    /// The stream must be the device's, and the parameters those that the task was compiled for.
    unsafe fn launch(&self, stream: Stream, task: usize, blocks: u32, parameters: &[u64]) -> Result<()>;

    /// Makes one command of several tasks, each of which waits for the one before. Nothing is queued.
    ///
    /// # Safety
    /// As for `launch`. The recording must be dropped before the code.
    unsafe fn record(&self, dispatches: &[Dispatch]) -> Result<Box<dyn Recording>>;
}

/// The arguments of [`Code::launch`].
#[derive(PartialEq, Eq)]
pub struct Dispatch {
    pub task: usize,
    pub blocks: u32,
    pub parameters: smallvec::SmallVec<[u64; 16]>,
}

/// It may be dropped while launches are queued.
pub trait Recording: Send + Sync {
    /// Queues its tasks.
    ///
    /// # Safety
    /// The stream must be the device's, and the parameters that were recorded must suit the tasks now.
    unsafe fn launch(&self, stream: Stream) -> Result<()>;
}
