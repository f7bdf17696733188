//! Vulkan 1.2, and Metal through MoltenVK.

mod adapter;
mod heap;
mod instance;
mod pipelines;
mod queue;
mod recording;
mod state;

use std::sync::Arc;

use ash::vk;
use qd_abi::gpu::{Gpu, Kernel};

use super::driver::{Code, Dispatch, Driver, Recording, Stream};
use crate::error::{Error, Result};
pub use instance::ordinals_by_preference;
use pipelines::Pipelines;
use recording::Recorded;
use state::State;
pub use state::Vulkan;

impl From<vk::Result> for Error {
    fn from(code: vk::Result) -> Self {
        match code {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => Self::OutOfMemory,
            _ => Self::Driver(format!("VK_{code:?} ({code})")),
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

    fn is_emulated(&self) -> bool {
        self.adapter.is_emulated
    }

    /// The device is opened with one queue, so there is no other stream to tell this one from.
    fn default_stream(&self) -> Stream {
        Stream(0)
    }

    unsafe fn allocate(&self, _: Stream, bytes: usize) -> Result<u64> {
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

    unsafe fn free(&self, _: Stream, address: u64, bytes: usize) {
        if let Ok(mut state) = self.state()
            && let Some(emptied) = state.heap.free(address, bytes as u64)
        {
            state.queue.keep(Arc::new(emptied));
        }
    }

    unsafe fn fill(&self, _: Stream, address: u64, words: usize, word: u32) -> Result<()> {
        let State { heap, queue } = &mut *self.state()?;
        let (buffer, offset) = heap.locate(address);
        // SAFETY: the caller vouches for the range.
        queue.record(|device, commands| unsafe {
            device.cmd_fill_buffer(commands, buffer, offset, 4 * words as u64, word)
        })
    }

    unsafe fn write(&self, _: Stream, address: u64, data: &[u8]) -> Result<()> {
        let State { heap, queue } = &mut *self.state()?;
        // SAFETY: the caller vouches for the range.
        unsafe { queue.upload(heap.locate(address), data) }
    }

    unsafe fn read(&self, _: Stream, address: u64, data: &mut [u8]) -> Result<()> {
        let State { heap, queue } = &mut *self.state()?;
        // SAFETY: the caller vouches for the range.
        unsafe { queue.download(heap.locate(address), data) }
    }

    fn load(self: Arc<Self>, kernel: &Kernel) -> Result<Box<dyn Code>> {
        drop(self.state()?);
        Ok(Box::new(Loaded { pipelines: Arc::new(Pipelines::new(self.adapter, kernel)?), driver: self }))
    }

    unsafe fn synchronize(&self, _: Stream) -> Result<()> {
        self.state()?.queue.wait()
    }
}

struct Loaded {
    driver: Arc<Vulkan>,
    pipelines: Arc<Pipelines>,
}

impl Code for Loaded {
    unsafe fn launch(&self, _: Stream, task: usize, blocks: u32, parameters: &[u64]) -> Result<()> {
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
