//! The tasks of a kernel, compiled by the driver.

use std::ffi::CString;

use ash::vk;
use qd_abi::gpu::{Kernel, Task};

use super::adapter::Adapter;
use crate::error::{Error, Result};

pub struct Pipelines {
    adapter: &'static Adapter,
    handles: Vec<vk::Pipeline>,
}

impl Pipelines {
    /// The kernel has a module of SPIR-V for each task.
    pub fn new(adapter: &'static Adapter, kernel: &Kernel) -> Result<Self> {
        let mut pipelines = Self { adapter, handles: Vec::new() };
        for (task, code) in kernel.tasks.iter().zip(&kernel.objects) {
            pipelines.handles.push(compile(adapter, task, code)?);
        }
        Ok(pipelines)
    }

    /// # Safety
    /// The commands must be being recorded, and the parameters those of the task.
    pub unsafe fn dispatch(&self, commands: vk::CommandBuffer, task: usize, blocks: u32, parameters: &[u64]) {
        let Adapter { device, layout, .. } = self.adapter;
        // SAFETY: the caller vouches for the rest, and any word is valid as bytes.
        unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, self.handles[task]);
            if !parameters.is_empty() {
                let bytes = std::slice::from_raw_parts(parameters.as_ptr().cast(), size_of_val(parameters));
                device.cmd_push_constants(commands, *layout, vk::ShaderStageFlags::COMPUTE, 0, bytes);
            }
            device.cmd_dispatch(commands, blocks, 1, 1);
        }
    }
}

fn compile(adapter: &Adapter, task: &Task, code: &[u8]) -> Result<vk::Pipeline> {
    let words: Vec<_> = code.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
    let name = CString::new(task.name.as_str()).map_err(|error| Error::Driver(error.to_string()))?;
    let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
        .required_subgroup_size(adapter.gpu.limits.subgroup);
    // SAFETY: the compiler made the code for this device. A pipeline does not need its module once it is made.
    unsafe {
        let device = &adapter.device;
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
        let mut stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
        if task.block_dim <= adapter.largest_pinned_block {
            stage = stage.push_next(&mut size);
        }
        if adapter.fills_subgroups && task.block_dim.is_multiple_of(adapter.gpu.limits.subgroup) {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage.module(module).name(&name));
        let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info.layout(adapter.layout)], None);
        device.destroy_shader_module(module, None);
        Ok(made.map_err(|(_, code)| code)?[0])
    }
}

impl Drop for Pipelines {
    fn drop(&mut self) {
        for &handle in &self.handles {
            // SAFETY: the queue keeps them until the commands that use them have run.
            unsafe { self.adapter.device.destroy_pipeline(handle, None) };
        }
    }
}
