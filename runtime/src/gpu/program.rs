//! Queues the tasks of a kernel. It waits for them only if the host needs something back.

use std::time::{Duration, Instant};

use qd_abi::gpu::Kernel;

use super::graph::Run;
use super::record::Report;
use super::sys::{Context, Invocation, Module, Queue};
use crate::device_id::DeviceId;
use crate::error::Result;
use crate::launch::{Caller, Stop};
use crate::schedule::{Order, Tasks};
use crate::sys::Arguments;

/// How often a repeat asks the caller about an interrupt.
const POLL_PERIOD: Duration = Duration::from_millis(100);

pub struct Program {
    order: Order,
    runs: Vec<Run>,
    module: Module,
}

impl Program {
    pub fn load(context: &Context, kernel: &Kernel) -> Result<Self> {
        let order = Order::new(&kernel.schedule);
        Ok(Self { runs: Run::all_in(kernel, &order), order, module: Module::load(context, kernel)? })
    }

    pub fn device(&self) -> DeviceId {
        self.module.device()
    }

    pub fn launch(
        &self,
        queue: &Queue,
        arguments: Arguments,
        results: &mut [u64],
        caller: &dyn Caller,
    ) -> Result<(), Stop> {
        let Report { printed, failure } = self.run(queue, arguments, results, caller).map_err(Stop::Device)?;
        if !printed.iter().all(|message| caller.print(message)) {
            return Err(Stop::Interrupted);
        }
        failure.map_or(Ok(()), |message| Err(Stop::Failed(message)))
    }

    fn run(&self, queue: &Queue, arguments: Arguments, results: &mut [u64], caller: &dyn Caller) -> Result<Report> {
        let invocation = Invocation::begin(&self.module, queue, arguments)?;
        let mut launch =
            Launch { runs: &self.runs, queue, invocation, caller, replayed: 0, asked: None, is_cancelled: false };
        self.order.follow(&mut launch)?;
        let report = match launch.invocation.record() {
            Some(record) => Report::take(queue, record, &self.module.kernel().messages)?,
            None => Report::default(),
        };
        if let Some(scratch) = launch.invocation.scratch() {
            results.copy_from_slice(&queue.read_words(scratch, 0, results.len())?);
        }
        launch.invocation.finish()?;
        Ok(report)
    }
}

struct Launch<'l> {
    runs: &'l [Run],
    queue: &'l Queue,
    invocation: Invocation<'l>,
    caller: &'l dyn Caller,
    /// How many of the next tasks a graph has already queued.
    replayed: usize,
    /// When the caller was last asked about an interrupt.
    asked: Option<Instant>,
    is_cancelled: bool,
}

impl Tasks for Launch<'_> {
    fn run(&mut self, number: usize) -> Result<()> {
        if self.replayed > 0 {
            self.replayed -= 1;
            return Ok(());
        }
        if let Some(run) = self.runs.iter().find(|run| run.tasks[0] == number)
            && run.replay(self.invocation.batch(&run.tasks))?
        {
            self.replayed = run.tasks.len() - 1;
            return Ok(());
        }
        self.invocation.queue_task(number)
    }

    /// After a failed check no task does anything, so the flag is cleared here for the loop to end.
    fn goes_on(&mut self, flag: usize) -> Result<bool> {
        let scratch = self.invocation.scratch().expect("scratch memory for the flag");
        let is_set = self.queue.read_words(scratch, flag, 1)?[0] != 0;
        if is_set && self.invocation.record().is_some() {
            self.queue.fill(scratch, 2 * flag, 2, 0)?;
        }
        if self.asked.get_or_insert_with(Instant::now).elapsed() > POLL_PERIOD {
            (self.is_cancelled, self.asked) = (self.caller.is_interrupted(), None);
        }
        Ok(is_set)
    }

    fn wait(&mut self) -> Result<()> {
        self.queue.synchronize()
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }
}
