//! A GPU as a device. All that differs between vendors is behind [`Driver`].

mod compute;
mod graph;
mod memory;
mod program;
mod record;
mod staging;
mod vulkan;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use qd_abi::Executable;
use qd_abi::gpu::{Gpu, Isa, Kernel};

use crate::{Allocation, Device, Error, Program, Result};
pub use graph::graph_launches;
use memory::Memory;
use program::{GpuProgram, Workspace};

/// One device of one vendor, with a queue that runs its commands in order.
///
/// # Safety of the methods
/// Each range of addresses must lie in memory that `allocate` gave and that has not been freed.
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

    /// The address of new memory, whose contents are undefined. `bytes` is a positive multiple of 8.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// Queued commands may still use the memory.
    unsafe fn free(&self, address: u64, bytes: usize);

    /// Queues the setting of 4-byte words.
    unsafe fn fill(&self, address: u64, words: usize, word: u32) -> Result<()>;

    /// Queues a copy of `data` as it is now.
    unsafe fn write(&self, address: u64, data: &[u8]) -> Result<()>;

    /// Waits for the queue, and copies.
    unsafe fn read(&self, address: u64, data: &mut [u8]) -> Result<()>;

    fn load(self: Arc<Self>, kernel: &Kernel) -> Result<Box<dyn Code>>;

    fn synchronize(&self) -> Result<()>;
}

/// The entry points of a kernel. It may be dropped while launches are queued.
pub trait Code: Send + Sync {
    /// Queues one task.
    ///
    /// # Safety
    /// The parameters must be those that the task was compiled for.
    unsafe fn launch(&self, task: usize, blocks: u32, parameters: &[u64]) -> Result<()>;

    /// Makes one command of several tasks, each of which waits for the one before. Nothing is queued.
    ///
    /// # Safety
    /// As for `launch`. The recording must be dropped before the code.
    unsafe fn record(&self, dispatches: &[Dispatch]) -> Result<Box<dyn Recording>>;
}

/// The arguments of [`Code::launch`].
#[derive(PartialEq, Eq)]
pub struct Dispatch {
    task: usize,
    blocks: u32,
    parameters: smallvec::SmallVec<[u64; 16]>,
}

/// It may be dropped while launches are queued.
pub trait Recording: Send + Sync {
    /// Queues its tasks.
    ///
    /// # Safety
    /// The parameters that were recorded must suit the tasks now.
    unsafe fn launch(&self) -> Result<()>;
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open(api: &str) -> Result<Arc<dyn Driver>> {
    match api {
        "cuda" => compute::Queue::open(compute::cuda::Cuda::open()?),
        "amdgpu" => compute::Queue::open(compute::hip::Hip::open()?),
        "vulkan" | "metal" => Ok(Arc::new(vulkan::Vulkan::open(api == "metal")?)),
        _ => Err(Error::Driver(format!("there is no back end for {api}"))),
    }
}

pub struct GpuDevice {
    driver: Arc<dyn Driver>,
    workspace: Arc<Mutex<Workspace>>,
}

impl GpuDevice {
    /// The device of `vulkan`, `metal`, `cuda` or `amdgpu`. Its driver is opened once, and stays open.
    pub fn open(api: &str) -> Result<Self> {
        static OPENED: Mutex<Vec<(String, Arc<dyn Driver>)>> = Mutex::new(Vec::new());
        let mut opened = lock(&OPENED);
        let driver = match opened.iter().find(|(name, _)| name == api) {
            Some((_, driver)) => Arc::clone(driver),
            None => open(api).inspect(|driver| opened.push((api.to_owned(), Arc::clone(driver))))?,
        };
        Ok(Self { driver, workspace: Arc::default() })
    }

    pub fn gpu(&self) -> &Gpu {
        self.driver.gpu()
    }

    pub fn name(&self) -> &str {
        self.driver.name()
    }
}

impl Device for GpuDevice {
    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Allocation>> {
        Ok(Arc::new(Memory::zeroed(&self.driver, bytes)?))
    }

    fn load(&self, executable: &Executable) -> anyhow::Result<Box<dyn Program>> {
        let Executable::Gpu(kernel) = executable else { anyhow::bail!("this kernel is not compiled for a GPU") };
        Ok(Box::new(GpuProgram::load(kernel, &self.driver, &self.workspace)?))
    }

    fn synchronize(&self) -> Result<()> {
        self.driver.synchronize()
    }
}

impl Drop for GpuDevice {
    /// Lets the driver free what the queue still holds. An error has nobody left to go to.
    fn drop(&mut self) {
        _ = self.driver.synchronize();
    }
}
