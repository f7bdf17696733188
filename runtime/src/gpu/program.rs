//! Queues the tasks of a kernel. It waits for them only if the host needs something back.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use qd_abi::arguments;
use qd_abi::gpu::{self, Grid, Kernel, MAX_THREADS, Task};
use smallvec::SmallVec;

use super::graph::Run;
use super::memory::Memory;
use super::record::Report;
use super::staging::Staged;
use super::{Code, Dispatch, Driver, lock};
use crate::schedule::{Order, Tasks};
use crate::{Allocation, Caller, Home, Program, Result, Stop};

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
    order: Order,
    /// Before `code`, to be dropped first.
    runs: Vec<Run>,
    code: Box<dyn Code>,
    driver: Arc<dyn Driver>,
    workspace: Arc<Mutex<Workspace>>,
}

impl GpuProgram {
    pub fn load(kernel: &Kernel, driver: &Arc<dyn Driver>, workspace: &Arc<Mutex<Workspace>>) -> Result<Self> {
        let order = Order::new(&kernel.schedule);
        Ok(Self {
            runs: Run::all_in(kernel, &order),
            order,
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
        // No lock is held, as a loop of tasks runs signal handlers. A launch in the meantime makes its own workspace.
        let mut workspace = std::mem::take(&mut *lock(&self.workspace));
        let Workspace { scratch, table, record } = &mut workspace;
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
        self.order.follow(&mut Launch {
            program: self,
            slots,
            scratch,
            table,
            caller,
            replayed: 0,
            asked: None,
            is_cancelled: false,
        })?;

        let report = record.map_or(Ok(Report::default()), |record| Report::take(record, &kernel.messages))?;
        if let Some(scratch) = scratch {
            results.copy_from_slice(&scratch.read_words(0, results.len())?);
        }
        *lock(&self.workspace) = workspace;
        if caller.spans().iter().any(|span| span.home == Home::Borrowed) {
            self.driver.synchronize()?;
        }
        // SAFETY: as above.
        unsafe { staged.download(caller.spans()) }?;
        Ok(report)
    }
}

/// Its existence vouches that `slots` suits the program's tasks.
struct Launch<'l> {
    program: &'l GpuProgram,
    slots: Slots,
    scratch: Option<&'l Memory>,
    table: &'l mut Option<Memory>,
    caller: &'l dyn Caller,
    /// How many of the next tasks a recording has already queued.
    replayed: usize,
    /// When the caller was last asked about an interrupt.
    asked: Option<Instant>,
    is_cancelled: bool,
}

impl Launch<'_> {
    /// None if the task has no iterations.
    fn dispatch(&self, number: usize) -> Option<Dispatch> {
        let task = &self.program.kernel.tasks[number];
        let blocks = self.program.blocks(task, &self.slots);
        let parameters = task.parameters.iter().map(|&slot| self.slots[slot]);
        (blocks > 0).then(|| Dispatch { task: number, blocks, parameters: parameters.collect() })
    }
}

impl Tasks for Launch<'_> {
    fn run(&mut self, number: usize) -> Result<()> {
        let program = self.program;
        if self.replayed > 0 {
            self.replayed -= 1;
            return Ok(());
        }
        if let Some(run) = program.runs.iter().find(|run| run.tasks[0] == number) {
            let dispatches = run.tasks.iter().filter_map(|&task| self.dispatch(task)).collect();
            // SAFETY: see the type, and the order of the program's fields.
            if unsafe { run.replay(&*program.code, dispatches) }? {
                self.replayed = run.tasks.len() - 1;
                return Ok(());
            }
        }
        let Some(Dispatch { blocks, mut parameters, .. }) = self.dispatch(number) else { return Ok(()) };
        if program.kernel.tasks[number].indirect {
            let table = program.reserve(self.table, 8 * parameters.len())?;
            table.write(0, &parameters.drain(..).flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
            parameters.push(table.address());
        }
        // SAFETY: see the type. The task lists the slots that it takes.
        unsafe { program.code.launch(number, blocks, &parameters) }
    }

    /// After a failed check no task does anything, so the flag is cleared here for the loop to end.
    fn goes_on(&mut self, flag: usize) -> Result<bool> {
        let scratch = self.scratch.expect("scratch memory for the flag");
        let is_set = scratch.read_words(flag, 1)?[0] != 0;
        if is_set && !self.program.kernel.messages.is_empty() {
            scratch.fill(2 * flag, 2, 0)?;
        }
        if self.asked.get_or_insert_with(Instant::now).elapsed() > Duration::from_millis(100) {
            (self.is_cancelled, self.asked) = (self.caller.is_interrupted(), None);
        }
        Ok(is_set)
    }

    fn wait(&mut self) -> Result<()> {
        self.program.driver.synchronize()
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }
}

impl Program for GpuProgram {
    unsafe fn launch(&self, arguments: &mut [u64], results: &mut [u64], caller: &dyn Caller) -> Result<(), Stop> {
        // SAFETY: the conditions are the same.
        let Report { printed, failure } = unsafe { self.run(arguments, results, caller) }.map_err(Stop::Device)?;
        if !printed.iter().all(|message| caller.print(message)) {
            return Err(Stop::Interrupted);
        }
        failure.map_or(Ok(()), |message| Err(Stop::Failed(message)))
    }
}
