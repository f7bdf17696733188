//! Queues the tasks of a kernel. It waits for them only if the host needs something back.

use std::time::{Duration, Instant};

use qd_abi::gpu::Kernel;

use super::graph::{Outline, Run};
use super::record::Report;
use super::sections::{self, Branches};
use super::sys::{Context, Event, Invocation, Module, Queue};
use crate::device_id::DeviceId;
use crate::error::Result;
use crate::launch::{Caller, Stop};
use crate::schedule::{Order, Tasks};
use crate::sys::Arguments;

/// How often a repeat asks the caller about an interrupt.
const POLL_PERIOD: Duration = Duration::from_millis(100);

pub struct Program {
    order: Order,
    whole: Option<Outline>,
    runs: Vec<Run>,
    sections: Vec<Branches>,
    module: Module,
}

impl Program {
    pub fn load(context: &Context, kernel: &Kernel) -> Result<Self> {
        let order = Order::new(&kernel.schedule);
        let (whole, runs, sections) =
            (Outline::of_whole(kernel), Run::all_in(kernel, &order), sections::all_in(kernel));
        Ok(Self { order, whole, runs, sections, module: Module::load(context, kernel)? })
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
            Launch { program: self, queue, invocation, caller, queued_ahead: 0, asked: None, is_cancelled: false };
        if !self.whole.as_ref().map_or(Ok(false), |whole| launch.queue_outline(whole))? {
            self.order.follow(&mut launch)?;
        }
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
    program: &'l Program,
    queue: &'l Queue,
    invocation: Invocation<'l>,
    caller: &'l dyn Caller,
    /// How many of the next tasks have been queued together with an earlier one.
    queued_ahead: usize,
    /// When the caller was last asked about an interrupt.
    asked: Option<Instant>,
    is_cancelled: bool,
}

impl Launch<'_> {
    /// Another library may be capturing its stream, and a graph cannot be launched into a capture.
    fn may_use_graphs(&self) -> bool {
        !self.queue.is_foreign()
    }

    fn queue_outline(&self, outline: &Outline) -> Result<bool> {
        Ok(self.queue.options.graphs && self.may_use_graphs() && outline.launch(&self.invocation)?)
    }

    /// Queues a run as one command if it can, and says whether it has.
    fn queue_run(&self, run: &Run) -> Result<bool> {
        let replay = || run.replay(self.invocation.batch(run.tasks()));
        if !self.may_use_graphs() {
            Ok(false)
        } else if self.program.module.kernel().schedule.is_graph {
            Ok(self.queue_outline(&run.outline)? || replay()?)
        } else {
            // A recording would put the sections in order.
            Ok(self.queue.options.graphs && self.program.sections.is_empty() && replay()?)
        }
    }

    /// Queues a task, with those after it that can go together with it. Returns how many that is.
    fn queue_from(&mut self, first: usize) -> Result<usize> {
        if let Some(run) = self.program.runs.iter().find(|run| run.tasks()[0] == first)
            && self.queue_run(run)?
        {
            return Ok(run.tasks().len());
        }
        if self.queue.options.streams
            && let Some(branches) = self.program.sections.iter().find(|branches| branches[0][0] == first)
        {
            return self.invocation.queue_branches(branches).map(|()| branches.iter().map(Vec::len).sum());
        }
        self.invocation.queue_task(first).map(|()| 1)
    }
}

impl Tasks for Launch<'_> {
    fn run(&mut self, task: usize) -> Result<()> {
        if self.queued_ahead == 0 {
            self.queued_ahead = self.queue_from(task)?;
        }
        self.queued_ahead -= 1;
        Ok(())
    }

    fn run_to_end(&mut self, task: usize) -> Result<Option<Duration>> {
        Event::measure(self.queue, || self.run(task))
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
