//! What each vendor's back end implements.

use std::sync::Arc;
use std::time::Duration;

use qd_abi::gpu::{Gpu, Isa, Kernel};
use qd_abi::schedule::Step;

use crate::error::Result;

/// A driver's name for a sequence of commands that run in order.
#[derive(Clone, Copy)]
pub struct Stream(pub usize);

/// A driver's name for a point in a stream.
#[derive(Clone, Copy)]
pub struct EventId(pub usize);

/// One device of one vendor.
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

    /// `None` if the default stream is the only one.
    fn streams(&self) -> Option<&dyn Streams> {
        None
    }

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

/// Further streams, each of which is in order with the default one in both directions.
///
/// # Safety of the methods
/// Each stream and each event must be this driver's, and alive.
#[allow(clippy::missing_safety_doc, reason = "the trait states it once")]
pub trait Streams {
    /// A new stream, or else this one of another library.
    unsafe fn open(&self, foreign: Option<Stream>) -> Result<Stream>;

    /// From here on it stands for the default stream, so its memory can still be freed.
    unsafe fn close(&self, stream: Stream) -> Result<()>;

    /// Has all later commands follow all earlier ones, whatever their streams.
    fn join(&self) -> Result<()>;

    /// Whether another library is capturing a graph from it. Commands that need the host then fail.
    unsafe fn is_captured(&self, stream: Stream) -> Result<bool>;

    /// Queues a copy within the device, or without a source the setting of zeros. The memory may be another library's.
    unsafe fn overwrite(&self, stream: Stream, target: u64, source: Option<u64>, bytes: usize) -> Result<()>;

    fn new_event(&self, is_timed: bool) -> Result<EventId>;
    unsafe fn destroy_event(&self, event: EventId) -> Result<()>;
    unsafe fn record_event(&self, event: EventId, stream: Stream) -> Result<()>;
    unsafe fn wait_for_event(&self, stream: Stream, event: EventId) -> Result<()>;
    unsafe fn synchronize_event(&self, event: EventId) -> Result<()>;

    /// Both must be timed, and have been reached.
    unsafe fn time_between(&self, start: EventId, end: EventId) -> Result<Duration>;
}

/// The entry points of a kernel. It may be dropped while launches are queued.
pub trait Code: Send + Sync {
    /// Queues one task.
    ///
    /// # Safety
    /// The stream must be the device's, and the parameters those that the task was compiled for.
    unsafe fn launch(&self, stream: Stream, task: usize, blocks: u32, parameters: &[u64]) -> Result<()>;

    /// Queues sequences of tasks that may overlap each other.
    ///
    /// # Safety
    /// As for `launch`.
    unsafe fn launch_branches(&self, stream: Stream, branches: &[Vec<Dispatch>]) -> Result<()> {
        // SAFETY: the conditions are the same.
        let launch = |one: &Dispatch| unsafe { self.launch(stream, one.task, one.blocks, &one.parameters) };
        branches.iter().flatten().try_for_each(launch)
    }

    /// Makes one command of a schedule, with its branches and repeats, if the driver can. Nothing is queued.
    ///
    /// # Safety
    /// As for `record`. Each task must have a dispatch, and each flag must lie in the scratch memory.
    unsafe fn build(&self, _steps: &[Step], _inputs: &GraphInputs) -> Result<Option<Box<dyn Updatable>>> {
        Ok(None)
    }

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

/// What may differ between two launches of an [`Updatable`].
pub struct GraphInputs<'i> {
    /// None has an empty grid.
    pub dispatches: &'i [Dispatch],
    /// The address of the scratch memory, which has the flags of the repeats.
    pub scratch: u64,
    /// Whether each test of a flag sets it to zero.
    pub clears_flags: bool,
}

pub trait Updatable: Recording {
    /// Changes its later launches, and none that is queued. After an error it must not be launched.
    ///
    /// # Safety
    /// As for [`Code::build`], and the dispatches must be of the same tasks in the same order.
    unsafe fn update(&mut self, inputs: &GraphInputs) -> Result<()>;
}
