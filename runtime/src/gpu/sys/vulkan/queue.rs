//! Commands in order. A submission costs far more than a command, so they are recorded and submitted in batches.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk::{self, AccessFlags as Access, MemoryPropertyFlags as Properties, PipelineStageFlags as Stages};

use super::adapter::Adapter;
use super::heap::Buffer;
use crate::error::Result;

const BATCHES: usize = 4;
/// A batch is submitted when it has this many commands, or when a command comes this long after the last submission.
const LONGEST_BATCH: usize = 256;
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// Each batch has this much memory that both sides can reach, through which copies pass.
const STAGING_BYTES: usize = 4 << 20;

struct Batch {
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    staging: Buffer,
    /// The host's address of the staging memory, and how much of that is taken.
    mapped: usize,
    staged: usize,
    recorded: usize,
    is_submitted: bool,
    /// What has been dropped, and that this batch or an earlier one may use.
    kept: Vec<Arc<dyn Send + Sync>>,
}

pub struct Queue {
    device: &'static ash::Device,
    handle: vk::Queue,
    /// Oldest first. The last is being recorded.
    batches: VecDeque<Batch>,
    last_submission: Instant,
}

/// Makes what the commands so far write visible to later commands, and to the host.
///
/// # Safety
/// The buffer must be recording.
pub unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    let (writes, stages) = (Access::SHADER_WRITE | Access::TRANSFER_WRITE, Stages::COMPUTE_SHADER | Stages::TRANSFER);
    let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
    let barriers = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(writes | reads)];
    let flags = vk::DependencyFlags::empty();
    // SAFETY: the caller vouches for the buffer.
    unsafe { device.cmd_pipeline_barrier(commands, stages, stages | Stages::HOST, flags, &barriers, &[], &[]) }
}

impl Queue {
    pub fn new(adapter: &'static Adapter) -> Result<Self> {
        let device = &adapter.device;
        let flags = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER | vk::CommandPoolCreateFlags::TRANSIENT;
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(adapter.family).flags(flags);
        let visible = Properties::HOST_VISIBLE | Properties::HOST_COHERENT;
        // SAFETY: the device has a queue of this family, and the memory that is mapped is visible to the host.
        unsafe {
            let pool = device.create_command_pool(&info, None)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(BATCHES as u32);
            let batch = |commands| {
                let staging =
                    Buffer::new(adapter, STAGING_BYTES as u64, &[visible | Properties::HOST_CACHED, visible])?;
                let mapped = device.map_memory(staging.memory, 0, vk::WHOLE_SIZE, Default::default())? as usize;
                let fence = device.create_fence(&Default::default(), None)?;
                Ok(Batch {
                    commands,
                    fence,
                    staging,
                    mapped,
                    staged: 0,
                    recorded: 0,
                    is_submitted: false,
                    kept: Vec::new(),
                })
            };
            let batches = device.allocate_command_buffers(&info)?.into_iter().map(batch).collect::<Result<_>>()?;
            Ok(Self {
                device,
                handle: device.get_device_queue(adapter.family, 0),
                batches,
                last_submission: Instant::now(),
            })
        }
    }

    fn open(&mut self) -> &mut Batch {
        &mut self.batches[BATCHES - 1]
    }

    /// Holds on to something until the commands so far have run.
    pub fn keep(&mut self, resource: Arc<dyn Send + Sync>) {
        if let Some(busy) = self.batches.iter_mut().rfind(|batch| batch.recorded > 0) {
            busy.kept.push(resource);
        }
    }

    pub fn keeps_anything(&self) -> bool {
        self.batches.iter().any(|batch| !batch.kept.is_empty())
    }

    fn append(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        let (device, batch) = (self.device, self.open());
        if batch.recorded == 0 {
            let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            // SAFETY: the batch's last submission has finished.
            unsafe { device.begin_command_buffer(batch.commands, &info) }?;
        }
        batch.recorded += 1;
        command(device, batch.commands);
        // SAFETY: the batch is being recorded.
        unsafe { barrier(device, batch.commands) };
        Ok(())
    }

    pub fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        self.append(command)?;
        let is_due = self.open().recorded >= LONGEST_BATCH || self.last_submission.elapsed() > LONGEST_PAUSE;
        if is_due { self.submit() } else { Ok(()) }
    }

    /// Submits the open batch, and opens the oldest in its place.
    fn submit(&mut self) -> Result<()> {
        let (device, handle, batch) = (self.device, self.handle, self.open());
        if batch.recorded == 0 {
            return Ok(());
        }
        let commands = [batch.commands];
        // SAFETY: the batch is being recorded, and its fence is not signalled.
        let submitted = unsafe {
            let info = vk::SubmitInfo::default().command_buffers(&commands);
            device.end_command_buffer(batch.commands).and_then(|()| device.queue_submit(handle, &[info], batch.fence))
        };
        batch.is_submitted = submitted.is_ok();
        self.batches.rotate_left(1);
        let finished = self.open().finish(device);
        self.last_submission = Instant::now();
        submitted?;
        finished
    }

    pub fn wait(&mut self) -> Result<()> {
        self.submit()?;
        self.batches.iter_mut().try_for_each(|batch| batch.finish(self.device))?;
        self.last_submission = Instant::now();
        Ok(())
    }

    /// Takes some staging memory of the open batch, and returns its buffer, its offset and the host's address.
    fn stage(&mut self, bytes: usize) -> Result<(vk::Buffer, u64, *mut u8)> {
        if self.open().staged + bytes > STAGING_BYTES {
            self.submit()?;
        }
        let batch = self.open();
        let offset = batch.staged;
        batch.staged += bytes.next_multiple_of(8);
        Ok((batch.staging.handle, offset as u64, (batch.mapped + offset) as *mut u8))
    }

    /// # Safety
    /// The buffer must have room for the data from the offset on.
    pub unsafe fn upload(&mut self, (buffer, start): (vk::Buffer, u64), data: &[u8]) -> Result<()> {
        for (piece, dst_offset) in data.chunks(STAGING_BYTES).zip((start..).step_by(STAGING_BYTES)) {
            let (staging, src_offset, host) = self.stage(piece.len())?;
            let copy = vk::BufferCopy { src_offset, dst_offset, size: piece.len() as u64 };
            // SAFETY: the staging memory is reserved, and the caller vouches for the buffer.
            unsafe {
                host.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                self.record(|device, commands| device.cmd_copy_buffer(commands, staging, buffer, &[copy]))?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::upload`].
    pub unsafe fn download(&mut self, (buffer, start): (vk::Buffer, u64), data: &mut [u8]) -> Result<()> {
        for (piece, src_offset) in data.chunks_mut(STAGING_BYTES).zip((start..).step_by(STAGING_BYTES)) {
            let (staging, dst_offset, host) = self.stage(piece.len())?;
            let copy = vk::BufferCopy { src_offset, dst_offset, size: piece.len() as u64 };
            // SAFETY: as in `upload`. Nothing takes the staging memory again before it is read.
            unsafe {
                self.append(|device, commands| device.cmd_copy_buffer(commands, buffer, staging, &[copy]))?;
                self.wait()?;
                host.copy_to_nonoverlapping(piece.as_mut_ptr(), piece.len());
            }
        }
        Ok(())
    }
}

impl Batch {
    /// Waits until it has run, and empties it.
    fn finish(&mut self, device: &ash::Device) -> Result<()> {
        (self.staged, self.recorded) = (0, 0);
        if std::mem::take(&mut self.is_submitted) {
            // SAFETY: the fence was submitted with the batch.
            unsafe {
                device.wait_for_fences(&[self.fence], true, u64::MAX)?;
                device.reset_fences(&[self.fence])?;
            }
        }
        self.kept.clear();
        Ok(())
    }
}
