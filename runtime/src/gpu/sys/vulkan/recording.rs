//! Tasks in a secondary command buffer, which batches execute again and again.

use std::sync::Arc;

use ash::vk;

use super::pipelines::Pipelines;
use super::queue::barrier;
use super::state::Vulkan;
use crate::error::Result;
use crate::gpu::sys::driver::{Dispatch, Recording, Stream};

/// A pool of its own lets any thread record and destroy the buffer.
struct Pool {
    device: &'static ash::Device,
    handle: vk::CommandPool,
    _pipelines: Arc<Pipelines>,
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: the queue has kept it until its last launch had run.
        unsafe { self.device.destroy_command_pool(self.handle, None) }
    }
}

pub struct Recorded {
    driver: Arc<Vulkan>,
    pool: Arc<Pool>,
    commands: vk::CommandBuffer,
}

impl Recorded {
    /// # Safety
    /// The parameters must be those that the tasks were compiled for.
    pub unsafe fn new(driver: &Arc<Vulkan>, pipelines: &Arc<Pipelines>, dispatches: &[Dispatch]) -> Result<Self> {
        let (adapter, inherited) = (driver.adapter, vk::CommandBufferInheritanceInfo::default());
        let (device, info) = (&adapter.device, vk::CommandPoolCreateInfo::default().queue_family_index(adapter.family));
        // SAFETY: only this thread has the pool, and its buffer is recording between the calls that begin and end it.
        unsafe {
            let pool =
                Pool { device, handle: device.create_command_pool(&info, None)?, _pipelines: Arc::clone(pipelines) };
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool.handle).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info.level(vk::CommandBufferLevel::SECONDARY))?[0];
            let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
            device.begin_command_buffer(commands, &info.inheritance_info(&inherited))?;
            for (position, Dispatch { task, blocks, parameters }) in dispatches.iter().enumerate() {
                if position > 0 {
                    barrier(device, commands);
                }
                pipelines.dispatch(commands, *task, *blocks, parameters);
            }
            device.end_command_buffer(commands)?;
            Ok(Self { driver: Arc::clone(driver), pool: Arc::new(pool), commands })
        }
    }
}

impl Recording for Recorded {
    unsafe fn launch(&self, _: Stream) -> Result<()> {
        // SAFETY: the queue is recording, and the caller vouches for the memory.
        let execute = |device: &ash::Device, batch| unsafe { device.cmd_execute_commands(batch, &[self.commands]) };
        self.driver.state()?.queue.record(execute)
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        self.driver.retire(self.pool.clone());
    }
}
