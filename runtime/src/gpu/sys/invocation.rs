//! Calls into generated code on a GPU: the parameters of each task, and the memory that they point to.

use std::mem::take;
use std::sync::Arc;

use qd_abi::arguments;
use qd_abi::gpu::{self, Grid, Kernel, MAX_THREADS, Task};
use smallvec::SmallVec;

use super::batch::Batch;
use super::context::Context;
use super::driver::{Code, Dispatch};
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
    is_captured: bool,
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
        // So does a captured one: its graph allocates and frees that, as it may be launched at any time.
        let is_captured = queue.is_captured()?;
        let mut workspace = if is_captured { Workspace::default() } else { take(&mut *lock(&queue.workspace)) };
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
        Ok(Self { module, queue, slots, spans, staged, workspace, is_captured })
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

    /// It has no blocks if the task has no iterations.
    fn dispatch(&self, number: usize) -> Dispatch {
        let task = &self.module.kernel.tasks[number];
        let parameters = task.parameters.iter().map(|&slot| self.slots[slot]).collect();
        Dispatch { task: number, blocks: self.blocks(task), parameters }
    }

    pub fn queue_task(&mut self, number: usize) -> Result<()> {
        let Dispatch { blocks, mut parameters, .. } = self.dispatch(number);
        if blocks == 0 {
            return Ok(());
        }
        if self.module.kernel.tasks[number].indirect {
            let bytes: Vec<_> = parameters.drain(..).flat_map(u64::to_le_bytes).collect();
            let table = reserve(self.queue, &mut self.workspace.table, bytes.len())?;
            self.queue.write(table, 0, &bytes)?;
            parameters.push(table.address());
        }
        // SAFETY: the slots suit the code, the task lists those that it takes, and `begin` has checked the device.
        unsafe { self.module.code.launch(self.queue.stream(), number, blocks, &parameters) }
    }

    /// Queues sequences of tasks that may overlap. The same holds for them as for those of a batch.
    pub fn queue_branches(&self, branches: &[Vec<usize>]) -> Result<()> {
        let branches: Vec<_> = branches.iter().map(|tasks| self.batch(tasks).dispatches).collect();
        // SAFETY: as for one task.
        unsafe { self.module.code.launch_branches(self.queue.stream(), &branches) }
    }

    /// Those of some tasks that have iterations. None may take its parameters from a table.
    pub fn batch(&self, tasks: &[usize]) -> Batch<'_> {
        self.batch_with(tasks, |dispatch| (dispatch.blocks > 0).then_some(dispatch))
    }

    /// The same, but a task without iterations gets one block, whose threads find nothing to do.
    pub fn batch_of_all(&self, tasks: &[usize]) -> Batch<'_> {
        self.batch_with(tasks, |dispatch| Some(Dispatch { blocks: dispatch.blocks.max(1), ..dispatch }))
    }

    fn batch_with(&self, tasks: &[usize], adapt: impl Fn(Dispatch) -> Option<Dispatch>) -> Batch<'_> {
        assert!(tasks.iter().all(|&task| !self.module.kernel.tasks[task].indirect), "a batch of a task with a table");
        let dispatches = tasks.iter().filter_map(|&task| adapt(self.dispatch(task))).collect();
        let (scratch, has_messages) = (self.scratch(), self.record().is_some());
        Batch { code: &self.module.code, queue: self.queue, dispatches, scratch, has_messages }
    }

    /// Brings back the host's arrays. It waits for those of another library, unless the stream is that library's too.
    #[inline]
    pub fn finish(self) -> Result<()> {
        if !self.is_captured {
            *lock(&self.queue.workspace) = self.workspace;
        }
        if !self.queue.is_foreign() && self.spans.iter().any(|span| span.home == Home::Borrowed) {
            self.queue.synchronize()?;
        }
        // SAFETY: these are the spans that were uploaded, and the maker of the arguments vouches for them.
        unsafe { self.staged.download(self.queue, self.spans) }
    }
}
