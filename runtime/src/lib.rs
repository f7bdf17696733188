//! Devices: memory, loading compiled kernels, and launching them. Nothing here knows MLIR or Python.

mod cache;
mod cpu;
mod gpu;
mod schedule;

use std::ops::Range;
use std::sync::Arc;

pub use cache::{Cache, Digest};
pub use cpu::CpuDevice;
pub use cpu::stack::room as stack_room;
pub use gpu::{GpuDevice, graph_launches};
use qd_abi::Executable;
pub use schedule::{Timing, take_timings};

/// Why a device could not do something.
#[derive(Clone, Debug)]
pub enum Error {
    OutOfMemory,
    Driver(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::OutOfMemory => "the device is out of memory",
            Self::Driver(reason) => reason,
        })
    }
}

impl std::error::Error for Error {}

pub trait Device: Send + Sync {
    /// Zero-filled memory.
    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Allocation>>;

    fn load(&self, executable: &Executable) -> anyhow::Result<Box<dyn Program>>;

    /// Waits until every launch so far has finished.
    fn synchronize(&self) -> Result<()>;
}

/// Device memory, which is freed when the last reference has gone and the launches so far have finished.
///
/// Copies take their turn among the launches. A range outside the memory is a panic.
pub trait Allocation: Send + Sync {
    /// The address that kernels use.
    fn address(&self) -> u64;

    fn bytes(&self) -> usize;

    /// Where the host can read and write it at any time, if it can.
    fn host_pointer(&self) -> Option<*mut u8>;

    fn read(&self, offset: usize, data: &mut [u8]) -> Result<()>;

    fn write(&self, offset: usize, data: &[u8]) -> Result<()>;

    /// Sets a run of 4-byte words.
    fn fill(&self, first: usize, words: usize, word: u32) -> Result<()>;
}

/// A kernel that is ready to run.
pub trait Program: Send + Sync {
    /// Runs the kernel, and fills `results` from the start of its scratch memory.
    ///
    /// The device fills in the scratch and control slots of `arguments`. It may return before the kernel has run, if
    /// that has no results, messages or arrays of others.
    ///
    /// # Safety
    /// The other slots must be what the kernel was compiled for, and the caller's spans their memory, which
    /// must outlive this call.
    unsafe fn launch(&self, arguments: &mut [u64], results: &mut [u64], caller: &dyn Caller) -> Result<(), Stop>;
}

/// What a launch needs from whoever started it. It is called on that thread only.
pub trait Caller {
    /// Returns whether it could. If not, the launch is interrupted.
    fn print(&self, message: &Message) -> bool;

    /// Asked about ten times a second during a long launch.
    fn is_interrupted(&self) -> bool;

    /// The memory of each array that the kernel writes, or that is not the device's own.
    fn spans(&self) -> &[Span];

    /// Whether two arrays that the kernel writes overlap.
    fn has_overlap(&self) -> bool {
        let mut written: Vec<_> = self.spans().iter().filter(|span| span.written).map(|span| &span.bytes).collect();
        written.sort_unstable_by_key(|span| span.start);
        written.windows(2).any(|pair| pair[1].start < pair[0].end)
    }
}

/// The memory of one array of a launch.
#[derive(Clone)]
pub struct Span {
    /// The addresses of its first byte and past its last.
    pub bytes: Range<u64>,
    pub written: bool,
    pub home: Home,
}

/// Whose memory an array is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// The device allocated it.
    Own,
    /// Another library has it on the same GPU, and may use or free it as soon as the launch returns.
    Borrowed,
    /// The host, with the slot that points into it.
    Host { slot: usize },
}

/// The text of a `qd.print` or `qd.assert`, and the bits of its values.
#[derive(Debug)]
pub struct Message {
    pub text: String,
    pub values: Vec<u64>,
}

/// Why a launch ended early.
#[derive(Debug)]
pub enum Stop {
    Failed(Message),
    Interrupted,
    StackOverflow,
    /// There was no memory for this many stacks of this many bytes.
    NoStacks(usize, usize),
    Device(Error),
}
