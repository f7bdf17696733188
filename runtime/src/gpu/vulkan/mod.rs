//! Vulkan 1.2, and Metal through MoltenVK.

mod adapter;
mod heap;
mod pipelines;
mod queue;
mod recording;

use std::sync::{Arc, Mutex, MutexGuard};

use ash::vk;
use qd_abi::gpu::{Gpu, Kernel};

use super::{Code, Dispatch, Driver, Recording, lock};
use crate::{Error, Result};
use adapter::Adapter;
use heap::Heap;
use pipelines::Pipelines;
use queue::Queue;
use recording::Recorded;

impl From<vk::Result> for Error {
    fn from(code: vk::Result) -> Self {
        match code {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => Self::OutOfMemory,
            _ => Self::Driver(format!("VK_{code:?} ({code})")),
        }
    }
}

pub struct Vulkan {
    adapter: &'static Adapter,
    state: Mutex<State>,
    /// A driver's threads do not survive `fork`, so a child would wait for them for ever.
    process: u32,
}

struct State {
    heap: Heap,
    queue: Queue,
}

impl Vulkan {
    /// The device stays open for as long as the process lasts.
    pub fn open(metal: bool) -> Result<Self> {
        let adapter = Box::leak(Box::new(Adapter::open(metal)?));
        let state = Mutex::new(State { heap: Heap::new(adapter), queue: Queue::new(adapter)? });
        Ok(Self { adapter, state, process: std::process::id() })
    }

    fn state(&self) -> Result<MutexGuard<'_, State>> {
        if std::process::id() != self.process {
            return Err(Error::Driver("a forked process cannot use the GPU that its parent opened".into()));
        }
        Ok(lock(&self.state))
    }

    /// Drops something once the queue is done with it. A forked child must leave it alone.
    fn retire(&self, resource: Arc<dyn Send + Sync>) {
        match self.state() {
            Ok(mut state) => state.queue.keep(resource),
            Err(_) => std::mem::forget(resource),
        }
    }
}

impl Driver for Vulkan {
    fn gpu(&self) -> &Gpu {
        &self.adapter.gpu
    }

    fn name(&self) -> &str {
        &self.adapter.name
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let State { heap, queue } = &mut *self.state()?;
        if let Some(address) = heap.take(bytes as u64) {
            return Ok(address);
        }
        // Buffers that have been freed go back to the driver first, or a loop that makes large arrays would hoard them.
        if queue.keeps_anything() {
            queue.wait()?;
        }
        heap.grow(bytes as u64)
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        if let Ok(mut state) = self.state()
            && let Some(emptied) = state.heap.free(address, bytes as u64)
        {
            state.queue.keep(Arc::new(emptied));
        }
    }

    unsafe fn fill(&self, address: u64, words: usize, word: u32) -> Result<()> {
        let State { heap, queue } = &mut *self.state()?;
        let (buffer, offset) = heap.locate(address);
        // SAFETY: the caller vouches for the range.
        queue.record(|device, commands| unsafe {
            device.cmd_fill_buffer(commands, buffer, offset, 4 * words as u64, word)
        })
    }

    unsafe fn write(&self, address: u64, data: &[u8]) -> Result<()> {
        let State { heap, queue } = &mut *self.state()?;
        // SAFETY: the caller vouches for the range.
        unsafe { queue.upload(heap.locate(address), data) }
    }

    unsafe fn read(&self, address: u64, data: &mut [u8]) -> Result<()> {
        let State { heap, queue } = &mut *self.state()?;
        // SAFETY: the caller vouches for the range.
        unsafe { queue.download(heap.locate(address), data) }
    }

    fn load(self: Arc<Self>, kernel: &Kernel) -> Result<Box<dyn Code>> {
        drop(self.state()?);
        Ok(Box::new(Loaded { pipelines: Arc::new(Pipelines::new(self.adapter, kernel)?), driver: self }))
    }

    fn synchronize(&self) -> Result<()> {
        self.state()?.queue.wait()
    }
}

struct Loaded {
    driver: Arc<Vulkan>,
    pipelines: Arc<Pipelines>,
}

impl Code for Loaded {
    unsafe fn launch(&self, task: usize, blocks: u32, parameters: &[u64]) -> Result<()> {
        // SAFETY: the caller vouches for the parameters, and the queue is recording.
        let dispatch = |_: &_, commands| unsafe { self.pipelines.dispatch(commands, task, blocks, parameters) };
        self.driver.state()?.queue.record(dispatch)
    }

    unsafe fn record(&self, dispatches: &[Dispatch]) -> Result<Box<dyn Recording>> {
        drop(self.driver.state()?);
        // SAFETY: the conditions are the same.
        Ok(Box::new(unsafe { Recorded::new(&self.driver, &self.pipelines, dispatches) }?))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.driver.retire(self.pipelines.clone());
    }
}
