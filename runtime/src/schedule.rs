//! Steps through the tasks of one launch, on any device, and times them for the profiler.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use qd_abi::schedule::{Origin, Repeat, Schedule};

use crate::Result;
use crate::cpu::threads;

static TIMINGS: Mutex<Vec<Timing>> = Mutex::new(Vec::new());
static TIMED_LAUNCHES: AtomicU64 = AtomicU64::new(0);
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// One run of one task.
pub struct Timing {
    /// The same for the tasks of one launch.
    pub launch: u64,
    pub task: usize,
    pub origin: Arc<Origin>,
    /// A number for the thread that launched it.
    pub thread: u64,
    /// Since the first timed task of the process.
    pub start: Duration,
    pub length: Duration,
}

/// The timings since the last call, in the order that the tasks ended.
pub fn take_timings() -> Vec<Timing> {
    std::mem::take(&mut TIMINGS.lock().unwrap_or_else(PoisonError::into_inner))
}

/// One launch on one device.
pub trait Tasks {
    /// Runs or queues a task.
    fn run(&mut self, task: usize) -> Result<()>;

    /// Whether a loop goes on, by its word of scratch memory.
    fn goes_on(&mut self, flag: usize) -> Result<bool>;

    /// Waits for what is queued.
    fn wait(&mut self) -> Result<()>;

    /// Whether the remaining tasks are to be left out.
    fn is_cancelled(&self) -> bool;
}

pub struct Order {
    tasks: usize,
    repeats: Vec<Repeat>,
    origins: Vec<Arc<Origin>>,
}

impl Order {
    pub fn new(tasks: usize, Schedule { repeats, origins, .. }: &Schedule) -> Self {
        Self { tasks, repeats: repeats.clone(), origins: origins.iter().cloned().map(Arc::new).collect() }
    }

    #[inline]
    pub fn follow(&self, launch: &mut impl Tasks) -> Result<()> {
        let (mut task, mut number) = (0, None);
        while task < self.tasks && !launch.is_cancelled() {
            match self.origins.get(task) {
                Some(origin) => time(launch, task, origin, &mut number)?,
                None => launch.run(task)?,
            }
            task = match self.repeats.iter().find(|repeat| repeat.last == task) {
                Some(repeat) if launch.goes_on(repeat.flag)? => repeat.first,
                _ => task + 1,
            };
        }
        Ok(())
    }
}

#[cold]
fn time(launch: &mut impl Tasks, task: usize, origin: &Arc<Origin>, number: &mut Option<u64>) -> Result<()> {
    launch.wait()?;
    let start = EPOCH.elapsed();
    launch.run(task)?;
    launch.wait()?;
    let length = EPOCH.elapsed() - start;
    let launch = *number.get_or_insert_with(|| TIMED_LAUNCHES.fetch_add(1, Relaxed));
    let timing = Timing { launch, task, origin: Arc::clone(origin), thread: threads::current(), start, length };
    TIMINGS.lock().unwrap_or_else(PoisonError::into_inner).push(timing);
    Ok(())
}
