//! Queues the tasks of a kernel. It waits for them only if the host needs something back.

use std::sync::{Arc, Mutex};

use qd_abi::arguments;
use qd_abi::gpu::{self, Grid, Kernel, MAX_THREADS, Task};
use smallvec::SmallVec;

use super::memory::Memory;
use super::record::Report;
use super::staging::Staged;
use super::{Code, Driver, lock};
use crate::{Allocation, Caller, Program, Result, Stop};

type Slots = SmallVec<[u64; 64]>;

/// Device memory that each launch on one queue uses in turn.
#[derive(Default)]
pub struct Workspace {
    scratch: Option<Memory>,
    table: Option<Memory>,
    record: Option<Memory>,
}

pub struct GpuProgram {
    kernel: Kernel,
    code: Box<dyn Code>,
    driver: Arc<dyn Driver>,
    workspace: Arc<Mutex<Workspace>>,
}

impl GpuProgram {
    pub fn load(kernel: &Kernel, driver: &Arc<dyn Driver>, workspace: &Arc<Mutex<Workspace>>) -> Result<Self> {
        Ok(Self {
            code: Arc::clone(driver).load(kernel)?,
            kernel: Kernel { objects: Vec::new(), ..kernel.clone() },
            driver: Arc::clone(driver),
            workspace: Arc::clone(workspace),
        })
    }

    /// The memory in `place`, replaced first if it is too small.
    fn reserve<'m>(&self, place: &'m mut Option<Memory>, bytes: usize) -> Result<&'m Memory> {
        Ok(match place.take().filter(|memory| memory.bytes() >= bytes) {
            Some(memory) => place.insert(memory),
            None => place.insert(Memory::zeroed(&self.driver, bytes.max(4096))?),
        })
    }

    fn blocks(&self, task: &Task, slots: &[u64]) -> u32 {
        let gpu = self.driver.gpu();
        let threads = match task.grid {
            Grid::Single => 1,
            Grid::Exact(slot) => return slots[slot].div_ceil(task.block_dim.into()) as u32,
            Grid::Each(slot) => slots[slot],
            Grid::Bounded(slot) => slots[slot].min(gpu.resident_threads.into()),
            Grid::Resident => gpu.resident_threads.into(),
        };
        threads.div_ceil(task.block_dim.into()).min(gpu.max_blocks.min(MAX_THREADS / task.block_dim).into()) as u32
    }

    /// # Safety
    /// As for [`Program::launch`].
    unsafe fn run(&self, block: &mut [u64], results: &mut [u64], caller: &dyn Caller) -> Result<Report> {
        let kernel = &self.kernel;
        // SAFETY: the caller vouches for the arrays.
        let staged = unsafe { Staged::upload(&self.driver, caller.spans(), block) }?;
        let Workspace { scratch, table, record } = &mut *lock(&self.workspace);
        let scratch = (kernel.scratch_bytes > 0).then(|| self.reserve(scratch, kernel.scratch_bytes)).transpose()?;
        if let Some(scratch) = scratch {
            scratch.fill(0, kernel.scratch_bytes / 4, 0)?;
            block[arguments::SCRATCH] = scratch.address();
        }
        let record = (!kernel.messages.is_empty()).then(|| self.reserve(record, 8 * gpu::record::WORDS)).transpose()?;
        block[arguments::CONTROL] = record.map_or(0, Memory::address);

        let mut slots = Slots::from_slice(&block[..kernel.slots]);
        for step in &kernel.steps {
            slots.push(step.evaluate(&slots, || caller.has_overlap()));
        }
        for (number, task) in kernel.tasks.iter().enumerate() {
            let blocks = self.blocks(task, &slots);
            if blocks == 0 {
                continue;
            }
            let mut parameters: Slots = task.parameters.iter().map(|&slot| slots[slot]).collect();
            if task.indirect {
                let table = self.reserve(table, 8 * parameters.len())?;
                table.write(0, &parameters.drain(..).flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
                parameters.push(table.address());
            }
            // SAFETY: the caller vouches for the slots, and the task lists those that it takes.
            unsafe { self.code.launch(number, blocks, &parameters) }?;
        }

        let report = record.map_or(Ok(Report::default()), |record| Report::take(record, &kernel.messages))?;
        if let Some(scratch) = scratch {
            results.copy_from_slice(&scratch.read_words(0, results.len())?);
        }
        // SAFETY: as above.
        unsafe { staged.download(caller.spans()) }?;
        Ok(report)
    }
}

impl Program for GpuProgram {
    unsafe fn launch(&self, arguments: &mut [u64], results: &mut [u64], caller: &dyn Caller) -> Result<(), Stop> {
        // SAFETY: the conditions are the same.
        let Report { printed, failure } = unsafe { self.run(arguments, results, caller) }.map_err(Stop::Device)?;
        printed.iter().for_each(|message| caller.print(message));
        failure.map_or(Ok(()), |message| Err(Stop::Failed(message)))
    }
}
