//! Calls into generated code on a GPU: the parameters of each task, and the memory that they point to.

use std::sync::Arc;

use qd_abi::arguments;
use qd_abi::gpu::{self, Grid, Kernel, MAX_THREADS, Task};
use smallvec::SmallVec;

use super::context::Context;
use super::driver::{Code, Dispatch, Recording};
use super::memory::Memory;
use super::queue::{Queue, Workspace};
use super::staging::Staged;
use crate::device_id::DeviceId;
use crate::error::{Result, require_same_device};
use crate::launch::{Home, Span, has_overlap};
use crate::lock::lock;
use crate::sys::Arguments;

/// A kernel that a driver has loaded.
pub struct Module {
    device: DeviceId,
    /// Without its objects.
    kernel: Kernel,
    code: Arc<dyn Code>,
}

impl Module {
    pub fn load(context: &Context, kernel: &Kernel) -> Result<Self> {
        let code = Arc::clone(&context.driver).load(kernel)?.into();
        Ok(Self { device: context.id(), kernel: Kernel { objects: Vec::new(), ..kernel.clone() }, code })
    }

    pub fn device(&self) -> DeviceId {
        self.device
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }
}

/// One launch. It is made from [`Arguments`], so its slots suit its code.
pub struct Invocation<'l> {
    module: &'l Module,
    queue: &'l Queue,
    /// Those of the argument block, and then the result of each of the kernel's steps.
    slots: SmallVec<[u64; 64]>,
    spans: &'l [Span],
    staged: Staged,
    workspace: Workspace,
}

/// The memory in `place`, replaced first if it is too small.
fn reserve<'m>(queue: &Queue, place: &'m mut Option<Memory>, bytes: usize) -> Result<&'m Memory> {
    Ok(match place.take().filter(|memory| memory.bytes() >= bytes) {
        Some(memory) => place.insert(memory),
        None => place.insert(queue.allocate_zeroed(bytes.max(4096))?),
    })
}

impl<'l> Invocation<'l> {
    /// Copies the host's arrays to the device, and completes the arguments.
    #[inline]
    pub fn begin(module: &'l Module, queue: &'l Queue, arguments: Arguments<'l>) -> Result<Self> {
        require_same_device(module.device, queue.device())?;
        let (kernel, (block, spans)) = (&module.kernel, arguments.into_parts());
        // The caller's block keeps the host's addresses, as a gradient whose tape was too small is launched again.
        let mut slots = SmallVec::from_slice(block);
        // SAFETY: the maker of the arguments vouches for the spans.
        let staged = unsafe { Staged::upload(queue, spans, &mut slots) }?;
        // No lock is held, as a repeat runs signal handlers. A launch in the meantime makes its own workspace.
        let mut workspace = std::mem::take(&mut *lock(&queue.workspace));
        if kernel.scratch_bytes + kernel.workspace_bytes > 0 {
            let scratch = reserve(queue, &mut workspace.scratch, kernel.scratch_bytes + kernel.workspace_bytes)?;
            queue.fill(scratch, 0, kernel.scratch_bytes / 4, 0)?;
            slots[arguments::SCRATCH] = scratch.address();
        }
        slots[arguments::CONTROL] = match kernel.messages.is_empty() {
            true => 0,
            false => reserve(queue, &mut workspace.record, 8 * gpu::record::WORDS)?.address(),
        };
        slots.truncate(kernel.slots);
        for step in &kernel.steps {
            slots.push(step.evaluate(&slots, || has_overlap(spans)));
        }
        Ok(Self { module, queue, slots, spans, staged, workspace })
    }

    /// The kernel's scratch memory, if it has any.
    pub fn scratch(&self) -> Option<&Memory> {
        self.workspace.scratch.as_ref().filter(|_| self.module.kernel.scratch_bytes > 0)
    }

    /// Where the kernel's prints and failed checks go, if it has any.
    pub fn record(&self) -> Option<&Memory> {
        self.workspace.record.as_ref().filter(|_| !self.module.kernel.messages.is_empty())
    }

    fn blocks(&self, task: &Task) -> u32 {
        let (gpu, slots) = (self.queue.context().gpu(), &self.slots);
        let threads = match task.grid {
            Grid::Single => 1,
            Grid::Exact(slot) => return slots[slot].div_ceil(task.block_dim.into()) as u32,
            Grid::Each(slot) => slots[slot],
            Grid::Bounded(slot) => slots[slot].min(gpu.resident_threads.into()),
            Grid::Resident => gpu.resident_threads.into(),
        };
        let most_blocks = gpu.max_blocks.min(MAX_THREADS / task.block_dim);
        threads.div_ceil(task.block_dim.into()).min(most_blocks.into()) as u32
    }

    /// `None` if the task has no iterations.
    fn dispatch(&self, number: usize) -> Option<Dispatch> {
        let task = &self.module.kernel.tasks[number];
        let (blocks, parameters) = (self.blocks(task), task.parameters.iter().map(|&slot| self.slots[slot]));
        (blocks > 0).then(|| Dispatch { task: number, blocks, parameters: parameters.collect() })
    }

    pub fn queue_task(&mut self, number: usize) -> Result<()> {
        let Some(Dispatch { blocks, mut parameters, .. }) = self.dispatch(number) else { return Ok(()) };
        if self.module.kernel.tasks[number].indirect {
            let bytes: Vec<_> = parameters.drain(..).flat_map(u64::to_le_bytes).collect();
            let table = reserve(self.queue, &mut self.workspace.table, bytes.len())?;
            self.queue.write(table, 0, &bytes)?;
            parameters.push(table.address());
        }
        // SAFETY: the slots suit the code, the task lists those that it takes, and `begin` has checked the device.
        unsafe { self.module.code.launch(self.queue.stream(), number, blocks, &parameters) }
    }

    /// Some tasks, none of which may take its parameters from a table.
    pub fn batch(&self, tasks: &[usize]) -> Batch<'_> {
        assert!(tasks.iter().all(|&task| !self.module.kernel.tasks[task].indirect), "a graph of a task with a table");
        let dispatches = tasks.iter().filter_map(|&task| self.dispatch(task)).collect();
        Batch { code: &self.module.code, queue: self.queue, dispatches }
    }

    /// Waits if the kernel uses arrays that are not the device's own, and brings back those of the host.
    #[inline]
    pub fn finish(self) -> Result<()> {
        *lock(&self.queue.workspace) = self.workspace;
        if self.spans.iter().any(|span| span.home == Home::Borrowed) {
            self.queue.synchronize()?;
        }
        // SAFETY: these are the spans that were uploaded, and the maker of the arguments vouches for them.
        unsafe { self.staged.download(self.queue, self.spans) }
    }
}

/// Tasks with the parameters that they have in an [`Invocation`], which it keeps from finishing.
pub struct Batch<'i> {
    code: &'i Arc<dyn Code>,
    queue: &'i Queue,
    dispatches: Vec<Dispatch>,
}

impl Batch<'_> {
    /// The number of tasks that have iterations.
    pub fn size(&self) -> usize {
        self.dispatches.len()
    }
}

/// A batch that outlasts its launch. Its addresses may dangle, so it is used only together with an equal batch.
pub struct Graph {
    dispatches: Vec<Dispatch>,
    /// Before `code`, to be dropped first.
    recording: Option<Box<dyn Recording>>,
    code: Arc<dyn Code>,
}

impl Graph {
    pub fn unrecorded(batch: Batch) -> Self {
        Self { dispatches: batch.dispatches, recording: None, code: Arc::clone(batch.code) }
    }

    pub fn matches(&self, batch: &Batch) -> bool {
        Arc::ptr_eq(&self.code, batch.code) && self.dispatches == batch.dispatches
    }

    pub fn is_recorded(&self) -> bool {
        self.recording.is_some()
    }

    pub fn record(&mut self, batch: &Batch) -> Result<()> {
        assert!(self.matches(batch), "a graph of other parameters");
        // SAFETY: the parameters are those of a live invocation, and the recording is dropped before the code.
        self.recording = Some(unsafe { self.code.record(&self.dispatches) }?);
        Ok(())
    }

    /// Queues the recording, and says whether there is one.
    pub fn replay(&self, batch: &Batch) -> Result<bool> {
        let Some(recording) = &self.recording else { return Ok(false) };
        assert!(self.matches(batch), "a graph of other parameters");
        // SAFETY: it was recorded with the parameters that a live invocation has now, whose queue is the device's.
        unsafe { recording.launch(batch.queue.stream()) }.map(|()| true)
    }
}
