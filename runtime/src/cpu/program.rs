//! Runs the tasks of a kernel in order, each on the calling thread or on the pool.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use qd_abi::blocks::Blocks;
use qd_abi::{Artefact, Frames};

use super::control::Record;
use super::copies::Copies;
use super::pool::Pool;
use super::shares::{LARGEST_CHUNK, LARGEST_QUICK_CHUNK, Shares};
use super::sys::{Code, Invocation, Iterations, Library};
use super::{blocks, stack, ticker};
use crate::error::Result;
use crate::launch::{Caller, Stop, has_overlap};
use crate::schedule::{Order, Tasks};
use crate::sys::{Arguments, FloatMode};

/// A task of fewer instructions than this runs on the calling thread, without a look at the clock.
const TINY_TASK: u64 = 20_000;
/// A task that is expected to take less than this does not gain from other threads.
const LEAST_SHARED_NANOSECONDS: f32 = 6_000.0;
/// Threads take work in pieces of about this length: long enough to hide the taking, short enough to end together.
const CHUNK_NANOSECONDS: f32 = 4_000.0;

/// The stack that a thread of a block has beyond its task's frames, for recursion. Only the pages that it touches take
/// memory.
const SPARE_STACK_BYTES: usize = 1 << 20;
/// The same for a task without blocks, which gets what a main thread usually has.
const SPARE_STACK_BYTES_ALONE: usize = 8 << 20;

struct Task {
    facts: qd_abi::Task,
    /// The bits of an `f32`: the nanoseconds that an iteration, or a block, took last time.
    unit_nanoseconds: AtomicU32,
}

pub struct Program {
    tasks: Vec<Task>,
    order: Order,
    /// Those of [`Frames`], which optimised code may raise.
    task_frame: AtomicUsize,
    callee_frame: AtomicUsize,
    has_quick_code: AtomicBool,
    code: Code,
}

impl Program {
    /// `library` has the objects of the artefact.
    pub fn load(artefact: &Artefact, library: Box<dyn Library>) -> anyhow::Result<Self> {
        let untimed =
            |task: &qd_abi::Task| Task { facts: task.clone(), unit_nanoseconds: f32::INFINITY.to_bits().into() };
        Ok(Self {
            tasks: artefact.tasks.iter().map(untimed).collect(),
            order: Order::new(&artefact.schedule),
            task_frame: artefact.frames.task.into(),
            callee_frame: artefact.frames.callee.into(),
            has_quick_code: artefact.has_quick_code().into(),
            code: Code::new(artefact, library)?,
        })
    }

    #[inline]
    pub fn has_quick_code(&self) -> bool {
        self.has_quick_code.load(Relaxed)
    }

    pub fn replace_quick_code(&self, optimised: &Artefact, library: Box<dyn Library>) -> anyhow::Result<()> {
        self.task_frame.fetch_max(optimised.frames.task, Relaxed);
        self.callee_frame.fetch_max(optimised.frames.callee, Relaxed);
        self.code.replace(library).map(|()| self.has_quick_code.store(false, Relaxed))
    }

    #[inline]
    fn frames(&self) -> Frames {
        Frames { task: self.task_frame.load(Relaxed), callee: self.callee_frame.load(Relaxed) }
    }

    pub fn launch(
        &self,
        pool: &Pool,
        arguments: Arguments,
        results: &mut [u64],
        caller: &dyn Caller,
    ) -> Result<(), Stop> {
        ticker::with_record(|record| self.launch_with(record, pool, arguments, results, caller))
    }

    /// The same for a caller that never interrupts, which spares the process the ticker's thread.
    pub fn launch_to_the_end(
        &self,
        pool: &Pool,
        arguments: Arguments,
        results: &mut [u64],
        caller: &dyn Caller,
    ) -> Result<(), Stop> {
        self.launch_with(&Record::default(), pool, arguments, results, caller)
    }

    #[inline]
    fn launch_with(
        &self,
        record: &Record,
        pool: &Pool,
        arguments: Arguments,
        results: &mut [u64],
        caller: &dyn Caller,
    ) -> Result<(), Stop> {
        self.code.invoke(arguments, record, results, |invocation| {
            Launch { program: self, invocation, record, pool }.run_all(caller)
        })
    }

    /// Launches only if that is one tiny task, and says whether it has. The size of a later task could not be known.
    #[inline]
    pub fn launch_if_brief(
        &self,
        pool: &Pool,
        arguments: Arguments,
        results: &mut [u64],
        caller: &dyn Caller,
    ) -> Result<bool, Stop> {
        let ([task], true) = (&self.tasks[..], self.order.is_one_untimed_task()) else { return Ok(false) };
        let (Some(cost), None) = (task.facts.cost, &task.facts.blocks) else { return Ok(false) };
        let mut is_brief = false;
        ticker::with_record(|record| {
            self.code.invoke(arguments, record, results, |invocation| {
                record.supervise(caller, self.frames().callee, || {
                    let (_mode, iterations) = (FloatMode::for_kernels(), invocation.task(0));
                    is_brief = cost.saturating_mul(iterations.count()) < TINY_TASK;
                    if is_brief {
                        Launch { program: self, invocation, record, pool }.run_task(task, &iterations);
                    }
                })
            })
        })?;
        Ok(is_brief)
    }
}

#[derive(Clone, Copy)]
struct Launch<'l> {
    program: &'l Program,
    invocation: &'l Invocation<'l>,
    record: &'l Record,
    pool: &'l Pool,
}

impl Tasks for Launch<'_> {
    fn run(&mut self, number: usize) -> Result<()> {
        self.run_task(&self.program.tasks[number], &self.invocation.task(number));
        Ok(())
    }

    fn goes_on(&mut self, flag: usize) -> Result<bool> {
        Ok(self.invocation.scratch_word(flag) != 0)
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn is_cancelled(&self) -> bool {
        self.record.poll()
    }
}

/// Work is divided in units: blocks if the task has those, and otherwise iterations.
impl Launch<'_> {
    fn run_all(mut self, caller: &dyn Caller) -> Result<(), Stop> {
        let Self { program, record, .. } = self;
        record.supervise(caller, program.frames().callee, || {
            let _mode = FloatMode::for_kernels();
            if let Err(error) = program.order.follow(&mut self) {
                record.cancel(Stop::Device(error));
            }
        })
    }

    fn run_task(&self, task: &Task, iterations: &Iterations) {
        let count = match &task.facts.blocks {
            Some(layout) => iterations.count().div_ceil(layout.threads as u64),
            None => iterations.count(),
        };
        if count == 0 {
            return;
        }
        if count == 1 || task.facts.cost.is_some_and(|cost| cost.saturating_mul(count) < TINY_TASK) {
            return self.alone(task, iterations, |iterations| self.run_units(task, iterations, 0..count));
        }
        let (start, last_time) = (Instant::now(), f32::from_bits(task.unit_nanoseconds.load(Relaxed)));
        let note_time = |threads: usize| {
            let this_time = start.elapsed().as_nanos() as f32 * threads as f32 / count as f32;
            task.unit_nanoseconds.store(this_time.to_bits(), Relaxed);
        };
        let (expected, least_chunk) = (last_time * count as f32, (CHUNK_NANOSECONDS / last_time) as u64);
        let largest_chunk = if self.program.has_quick_code() { LARGEST_QUICK_CHUNK } else { LARGEST_CHUNK };
        let would_race = || task.facts.disjoint && has_overlap(self.invocation.spans());
        let may_share = self.pool.threads() > 1 && expected > LEAST_SHARED_NANOSECONDS && !would_race();
        let take_chunks = |shares: &Shares, thread, iterations: &Iterations| {
            shares.take(thread, || self.record.poll(), |units| self.run_units(task, iterations, units));
        };

        if may_share && !task.facts.exclusive {
            let shares = Shares::new(count, self.pool.threads(), least_chunk, largest_chunk);
            self.pool.run(&|thread| take_chunks(&shares, thread, iterations), || _ = self.record.poll());
            note_time(self.pool.threads());
        } else if may_share
            && !task.facts.copies.is_empty()
            && let Some(copies) = Copies::reserve(self.pool, self.invocation, &task.facts.copies, expected)
        {
            let shares = Shares::new(count, copies.threads(), least_chunk, largest_chunk);
            let work = |thread| {
                if thread < copies.threads() {
                    copies.on_thread(thread, iterations, |iterations| take_chunks(&shares, thread, iterations));
                }
            };
            self.pool.run(&work, || _ = self.record.poll());
            note_time(copies.threads());
            copies.merge(self.pool);
        } else {
            self.alone(task, iterations, |iterations| {
                let begins = (0..count).step_by(largest_chunk as usize).take_while(|_| !self.record.poll());
                begins.for_each(|begin| self.run_units(task, iterations, begin..count.min(begin + largest_chunk)));
            });
            note_time(1);
        }
    }

    /// On this thread only, so a task that has copies works on the originals.
    #[inline]
    fn alone(&self, task: &Task, iterations: &Iterations, work: impl FnOnce(&Iterations)) {
        match &task.facts.copies[..] {
            [] => work(iterations),
            copies => iterations.with_copies(self.invocation, copies, None, work),
        }
    }

    #[inline]
    fn run_units(&self, task: &Task, iterations: &Iterations, units: Range<u64>) {
        let outcome = match &task.facts.blocks {
            None if self.program.frames().bytes() < stack::room() => return iterations.run(units),
            None => self.run_on_larger_stack(iterations, units),
            Some(layout) => self.run_blocks(layout, iterations, units),
        };
        if let Err(reason) = outcome {
            self.record.cancel(reason);
        }
    }

    fn run_blocks(&self, layout: &Blocks, iterations: &Iterations, numbers: Range<u64>) -> Result<(), Stop> {
        let (size, stack_bytes) = (layout.threads as u64, self.program.frames().bytes() + SPARE_STACK_BYTES);
        for first in numbers.map(|number| number * size).take_while(|_| !self.record.poll()) {
            let threads = iterations.as_block(layout, first..iterations.count().min(first + size), stack_bytes)?;
            blocks::run(layout, threads, self.record)?;
        }
        Ok(())
    }

    /// Runs iterations that need more stack than this thread has, as the only thread of a block.
    fn run_on_larger_stack(&self, iterations: &Iterations, range: Range<u64>) -> Result<(), Stop> {
        let layout = Blocks { threads: 1, subgroup: 1, shared_bytes: 0, checked: false, sites: Vec::new() };
        let thread =
            iterations.as_one_thread(&layout, range, self.program.frames().bytes() + SPARE_STACK_BYTES_ALONE)?;
        blocks::run(&layout, thread, self.record)
    }
}
