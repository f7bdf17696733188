//! Devices: memory, loading compiled kernels, and launching them. Nothing here knows MLIR or Python.

mod cpu;

use std::sync::Arc;

pub use cpu::CpuDevice;
use qd_abi::Artefact;

pub trait Device: Send + Sync {
    /// Zero-filled memory, or `None` if there is not enough.
    fn allocate(&self, bytes: usize) -> Option<Arc<dyn Allocation>>;

    fn load(&self, artefact: &Artefact) -> anyhow::Result<Box<dyn Program>>;

    /// Waits until every launch so far has finished.
    fn synchronize(&self);
}

/// Device memory, which is freed when the last reference goes.
pub trait Allocation: Send + Sync {
    /// The address that kernels use.
    fn address(&self) -> u64;

    fn bytes(&self) -> usize;

    /// Where the host can read and write it.
    fn host_pointer(&self) -> *mut u8;
}

/// A kernel that is ready to run.
pub trait Program: Send + Sync {
    /// Runs the kernel, and fills `results` from the start of its scratch memory.
    ///
    /// The device fills in the scratch and control slots of `arguments`.
    ///
    /// # Safety
    /// The other slots must be what the kernel was compiled for, and their memory must outlive the launch.
    unsafe fn launch(&self, arguments: &mut [u64], results: &mut [u64], caller: &dyn Caller) -> Result<(), Stop>;
}

/// What a launch needs from whoever started it. It is called on that thread only.
pub trait Caller {
    fn print(&self, message: &Message);

    /// Asked about ten times a second during a long launch.
    fn is_interrupted(&self) -> bool;

    /// Whether an array that the kernel writes overlaps another of its arrays.
    fn has_overlap(&self) -> bool;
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
}
