//! Runs the tasks of a kernel in order, each on the calling thread or on the pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use anyhow::Result;
use qd_abi::blocks::Blocks;
use qd_abi::{Artefact, Frames, arguments};
use smallvec::{SmallVec, smallvec};

use super::control::{self, Record};
use super::floats::{self, FloatMode};
use super::jit::Jit;
use super::pool::Pool;
use super::{blocks, perf_map, stack, ticker};
use crate::schedule::{Order, Tasks};
use crate::{Caller, Program, Stop};

/// A task of fewer instructions than this runs on the calling thread, without a look at the clock.
const TINY_TASK: u64 = 20_000;
/// A task that is expected to take less than this does not gain from other threads.
const LEAST_SHARED_NANOSECONDS: f32 = 6_000.0;
/// Threads take work in pieces of about this length: long enough to hide the taking, short enough to end together.
const CHUNK_NANOSECONDS: f32 = 4_000.0;
const CHUNKS_PER_THREAD: u64 = 16;
/// Between pieces a thread polls, so this bounds the wait for an interrupt.
const LARGEST_CHUNK: u64 = 1 << 22;
/// Pieces are whole vectors, and whole cache lines of the arrays that they write.
const CHUNK_MULTIPLES: [u64; 2] = [64, 16];

type Run = unsafe extern "C" fn(*const u64, u64, u64);
type Count = unsafe extern "C" fn(*const u64) -> u64;

struct Task {
    run: Run,
    count: Option<Count>,
    cost: Option<u64>,
    disjoint: bool,
    exclusive: bool,
    blocks: Option<Blocks>,
    /// The bits of an `f32`: the nanoseconds that an iteration took last time.
    pace: AtomicU32,
}

pub struct CpuProgram {
    tasks: Vec<Task>,
    order: Order,
    scratch_words: usize,
    frames: Frames,
    pool: Arc<Pool>,
    _code: Jit,
}

impl CpuProgram {
    pub fn load(artefact: &Artefact, pool: Arc<Pool>) -> Result<Self> {
        let code = Jit::new(
            &artefact.objects,
            &[&control::routines()[..], &floats::routines(), &blocks::routines()].concat(),
        )?;
        perf_map::announce(&artefact.objects, &code);
        let load_task = |task: &qd_abi::Task| {
            let (run, count) =
                (code.lookup(&task.run)?, task.count.as_ref().map(|name| code.lookup(name)).transpose()?);
            // SAFETY: these are the signatures that `qd_abi::Task` gives the two functions.
            let (run, count) = unsafe {
                (
                    std::mem::transmute::<*const (), Run>(run),
                    count.map(|at| std::mem::transmute::<*const (), Count>(at)),
                )
            };
            Ok(Task {
                run,
                count,
                cost: task.cost,
                disjoint: task.disjoint,
                exclusive: task.exclusive,
                blocks: task.blocks.clone(),
                pace: f32::INFINITY.to_bits().into(),
            })
        };
        let tasks = artefact.tasks.iter().map(load_task).collect::<Result<_>>()?;
        let order = Order::new(&artefact.schedule);
        let (scratch_words, frames) = (artefact.scratch_bytes.div_ceil(8), artefact.frames);
        Ok(Self { tasks, order, scratch_words, frames, pool, _code: code })
    }
}

impl Program for CpuProgram {
    unsafe fn launch(&self, arguments: &mut [u64], results: &mut [u64], caller: &dyn Caller) -> Result<(), Stop> {
        let mut scratch: SmallVec<[u64; 16]> = smallvec![0; self.scratch_words];
        arguments[arguments::SCRATCH] = scratch.as_mut_ptr() as u64;
        ticker::with_record(|record| {
            arguments[arguments::CONTROL] = std::ptr::from_ref(record) as u64;
            let launch = Launch { arguments, record, pool: &self.pool, frame_bytes: self.frames.bytes() };
            record.supervise(caller, self.frames.callee, || {
                let _mode = FloatMode::for_kernels();
                let outcome = self.order.follow(&mut Steps { launch, tasks: &self.tasks, caller });
                outcome.unwrap_or_else(|error| record.cancel(Stop::Device(error)));
            })
        })?;
        results.copy_from_slice(&scratch[..results.len()]);
        Ok(())
    }
}

/// Its existence vouches that `arguments` suits the program's tasks.
struct Launch<'l> {
    arguments: &'l [u64],
    record: &'l Record,
    pool: &'l Pool,
    frame_bytes: usize,
}

/// The part of a launch that stays on the calling thread.
struct Steps<'l> {
    launch: Launch<'l>,
    tasks: &'l [Task],
    caller: &'l dyn Caller,
}

impl Tasks for Steps<'_> {
    fn run(&mut self, task: usize) -> crate::Result<()> {
        self.launch.run(&self.tasks[task], self.caller);
        Ok(())
    }

    fn goes_on(&mut self, flag: usize) -> crate::Result<bool> {
        // SAFETY: the compiler put the flag in the scratch memory, and no task is running.
        Ok(unsafe { *(self.launch.arguments[arguments::SCRATCH] as *const u64).add(flag) } != 0)
    }

    fn wait(&mut self) -> crate::Result<()> {
        Ok(())
    }

    fn is_cancelled(&self) -> bool {
        self.launch.record.poll()
    }
}

/// The part of a task that one thread starts on. The same thread gets it each time, which keeps its cache warm.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
}

impl Launch<'_> {
    /// The number of iterations.
    fn count(&self, task: &Task) -> u64 {
        // SAFETY: whoever launched vouches for the arguments, and the program keeps the code mapped.
        task.count.map_or(1, |count| unsafe { count(self.arguments.as_ptr()) })
    }

    /// Runs some iterations, or some blocks if the task has those.
    fn run_range(&self, task: &Task, begin: u64, end: u64) {
        let (run, arguments) = (task.run, self.arguments.as_ptr());
        // SAFETY: as in `count`, and every range that is passed here lies within the task's count.
        let iterations = move |begin, end| unsafe { run(arguments, begin, end) };
        let layout = match &task.blocks {
            Some(layout) => layout,
            None if self.frame_bytes < stack::room() => return iterations(begin, end),
            None => return blocks::run_alone(self.record, self.frame_bytes, move || iterations(begin, end)),
        };
        let (size, count) = (layout.threads as u64, self.count(task));
        for first in (begin..end).map(|block| block * size).take_while(|_| !self.record.poll()) {
            let thread = move |index| iterations(index, index + 1);
            blocks::run(layout, self.record, first..count.min(first + size), self.frame_bytes, thread);
        }
    }

    fn run(&self, task: &Task, caller: &dyn Caller) {
        let count = task
            .blocks
            .as_ref()
            .map_or_else(|| self.count(task), |layout| self.count(task).div_ceil(layout.threads as u64));
        if count == 0 {
            return;
        }
        if count == 1 || task.cost.is_some_and(|cost| cost.saturating_mul(count) < TINY_TASK) {
            return self.run_range(task, 0, count);
        }
        let (start, pace) = (Instant::now(), f32::from_bits(task.pace.load(Relaxed)));
        let is_large = self.pool.threads() > 1 && !task.exclusive && pace * count as f32 > LEAST_SHARED_NANOSECONDS;
        let threads = if is_large && !(task.disjoint && caller.has_overlap()) { self.pool.threads() as u64 } else { 1 };
        if threads == 1 {
            let begins = (0..count).step_by(LARGEST_CHUNK as usize).take_while(|_| !self.record.poll());
            begins.for_each(|begin| self.run_range(task, begin, count.min(begin + LARGEST_CHUNK)));
        } else {
            self.share(task, count, threads, (CHUNK_NANOSECONDS / pace) as u64);
        }
        let pace = start.elapsed().as_nanos() as f32 * threads as f32 / count as f32;
        task.pace.store(pace.to_bits(), Relaxed);
    }

    fn share(&self, task: &Task, count: u64, threads: u64, least_chunk: u64) {
        let multiple = CHUNK_MULTIPLES.into_iter().find(|multiple| count >= threads * multiple).unwrap_or(1);
        let each = count.div_ceil(threads).next_multiple_of(multiple);
        let chunk =
            (each / CHUNKS_PER_THREAD).max(least_chunk).clamp(1, each.min(LARGEST_CHUNK)).next_multiple_of(multiple);
        let share = |thread: u64| Share { next: (thread * each).into(), end: count.min((thread + 1) * each) };
        let shares: SmallVec<[Share; 8]> = (0..threads).map(share).collect();
        let work = |thread: usize| {
            for share in shares[thread..].iter().chain(&shares[..thread]) {
                while share.next.load(Relaxed) < share.end && !self.record.poll() {
                    let begin = share.next.fetch_add(chunk, Relaxed);
                    if begin < share.end {
                        self.run_range(task, begin, share.end.min(begin + chunk));
                    }
                }
            }
        };
        self.pool.run(&work, || _ = self.record.poll());
    }
}
