//! Steps through the tasks of one launch, on any device, and times them for the profiler.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use qd_abi::schedule::{Origin, Schedule, Step};

use crate::error::Result;
use crate::lock::lock;
use crate::sys::os;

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
    std::mem::take(&mut lock(&TIMINGS))
}

/// One launch on one device.
pub trait Tasks {
    /// Runs or queues a task.
    fn run(&mut self, task: usize) -> Result<()>;

    /// Runs a task and waits for it. Gives its time, if the device has a clock of its own.
    fn run_to_end(&mut self, task: usize) -> Result<Option<Duration>> {
        self.run(task).and_then(|()| self.wait()).map(|()| None)
    }

    /// Whether a loop goes on, by its word of scratch memory.
    fn goes_on(&mut self, flag: usize) -> Result<bool>;

    /// Waits for what is queued.
    fn wait(&mut self) -> Result<()>;

    /// Whether the remaining tasks are to be left out.
    fn is_cancelled(&self) -> bool;
}

/// A [`Schedule`] as a flat list, so that a launch needs no recursion.
pub struct Order {
    instructions: Vec<Instruction>,
    origins: Vec<Arc<Origin>>,
}

#[derive(Clone, Copy)]
enum Instruction {
    Run(usize),
    /// Goes back to the instruction `start` if the word `flag` of scratch memory is set, or is not due for a test.
    RepeatIf {
        flag: usize,
        start: usize,
        rounds_per_test: usize,
    },
}

/// The branches of a [`Step::Concurrent`] are put one after another, which is one of the orders that it allows.
fn flatten(steps: &[Step], instructions: &mut Vec<Instruction>) {
    for step in steps {
        match step {
            Step::Task(task) => instructions.push(Instruction::Run(*task)),
            &Step::Repeat { ref body, flag, rounds_per_test } => {
                let start = instructions.len();
                flatten(body, instructions);
                instructions.push(Instruction::RepeatIf { flag, start, rounds_per_test });
            }
            Step::Concurrent(branches) => branches.iter().for_each(|branch| flatten(branch, instructions)),
        }
    }
}

impl Order {
    pub fn new(Schedule { steps, origins, .. }: &Schedule) -> Self {
        let mut instructions = Vec::new();
        flatten(steps, &mut instructions);
        Self { instructions, origins: origins.iter().cloned().map(Arc::new).collect() }
    }

    /// Whether following it would only run the first task once.
    #[inline]
    pub fn is_one_untimed_task(&self) -> bool {
        matches!(self.instructions[..], [Instruction::Run(0)]) && self.origins.is_empty()
    }

    /// The longest sequences of tasks that always run together: none crosses the start or the end of a repeat.
    pub fn straight_runs(&self) -> Vec<Vec<usize>> {
        let starts_a_repeat = |position| {
            self.instructions
                .iter()
                .any(|other| matches!(*other, Instruction::RepeatIf { start, .. } if start == position))
        };
        let (mut runs, mut current) = (Vec::new(), Vec::new());
        for (position, &instruction) in self.instructions.iter().enumerate() {
            match instruction {
                Instruction::Run(task) if starts_a_repeat(position) => {
                    runs.push(std::mem::replace(&mut current, vec![task]))
                }
                Instruction::Run(task) => current.push(task),
                Instruction::RepeatIf { .. } => runs.push(std::mem::take(&mut current)),
            }
        }
        runs.push(current);
        runs.retain(|run| !run.is_empty());
        runs
    }

    #[inline]
    pub fn follow(&self, launch: &mut impl Tasks) -> Result<()> {
        let (mut position, mut number) = (0, None);
        // Only an innermost repeat leaves out tests, so one count serves them all.
        let mut untested_rounds = 0;
        while let Some(&instruction) = self.instructions.get(position)
            && !launch.is_cancelled()
        {
            position += 1;
            match instruction {
                Instruction::Run(task) => match self.origins.get(task) {
                    Some(origin) => time(launch, task, origin, &mut number)?,
                    None => launch.run(task)?,
                },
                Instruction::RepeatIf { flag, start, rounds_per_test } => {
                    untested_rounds = (untested_rounds + 1) % rounds_per_test;
                    if untested_rounds > 0 || launch.goes_on(flag)? {
                        position = start;
                    }
                }
            }
        }
        Ok(())
    }
}

#[cold]
fn time(launch: &mut impl Tasks, task: usize, origin: &Arc<Origin>, number: &mut Option<u64>) -> Result<()> {
    launch.wait()?;
    let start = EPOCH.elapsed();
    let length = launch.run_to_end(task)?.unwrap_or_else(|| EPOCH.elapsed() - start);
    let launch = *number.get_or_insert_with(|| TIMED_LAUNCHES.fetch_add(1, Relaxed));
    let timing = Timing { launch, task, origin: Arc::clone(origin), thread: os::thread_id(), start, length };
    lock(&TIMINGS).push(timing);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use Step::{Concurrent, Task};

    /// Notes the tasks that run. Flag `n` is found set `rounds[n] - 1` times in a row, and then clear once.
    #[derive(Default)]
    struct Log {
        tasks: Vec<usize>,
        rounds: [usize; 2],
        reads: [usize; 2],
        cancelled_after: Option<usize>,
    }

    impl Tasks for Log {
        fn run(&mut self, task: usize) -> Result<()> {
            self.tasks.push(task);
            Ok(())
        }

        fn goes_on(&mut self, flag: usize) -> Result<bool> {
            self.reads[flag] += 1;
            Ok(!self.reads[flag].is_multiple_of(self.rounds[flag]))
        }

        fn wait(&mut self) -> Result<()> {
            Ok(())
        }

        fn is_cancelled(&self) -> bool {
            self.cancelled_after == Some(self.tasks.len())
        }
    }

    fn repeat(flag: usize, body: &[Step]) -> Step {
        Step::Repeat { body: body.to_vec(), flag, rounds_per_test: 1 }
    }

    fn order(steps: &[Step]) -> Order {
        Order::new(&Schedule { steps: steps.to_vec(), ..Schedule::default() })
    }

    fn tasks_run(steps: &[Step], mut log: Log) -> Vec<usize> {
        order(steps).follow(&mut log).unwrap();
        log.tasks
    }

    #[test]
    fn a_repeat_runs_once_before_its_flag_is_read() {
        let steps = [Task(0), repeat(0, &[Task(1), Task(2)]), Task(3)];
        assert_eq!(tasks_run(&steps, Log { rounds: [1, 0], ..Log::default() }), [0, 1, 2, 3]);
        assert_eq!(tasks_run(&steps, Log { rounds: [2, 0], ..Log::default() }), [0, 1, 2, 1, 2, 3]);
    }

    #[test]
    fn nested_repeats_may_end_with_the_same_task() {
        let steps = [repeat(0, &[Task(0), repeat(1, &[Task(1)])])];
        assert_eq!(tasks_run(&steps, Log { rounds: [2, 3], ..Log::default() }), [0, 1, 1, 1, 0, 1, 1, 1]);
    }

    #[test]
    fn rounds_are_queued_ahead_of_a_test() {
        let steps = [repeat(0, &[Task(0), Step::Repeat { body: vec![Task(1)], flag: 1, rounds_per_test: 3 }])];
        assert_eq!(tasks_run(&steps, Log { rounds: [2, 1], ..Log::default() }), [0, 1, 1, 1, 0, 1, 1, 1]);
        assert_eq!(tasks_run(&steps, Log { rounds: [1, 2], ..Log::default() }), [0, 1, 1, 1, 1, 1, 1]);
    }

    #[test]
    fn every_branch_ends_before_the_next_step() {
        let steps = [Concurrent(vec![vec![repeat(0, &[Task(2)])], vec![], vec![Task(0)]]), Task(1)];
        assert_eq!(tasks_run(&steps, Log { rounds: [2, 0], ..Log::default() }), [2, 2, 0, 1]);
    }

    #[test]
    fn cancelling_ends_a_repeat() {
        let log = Log { rounds: [100, 0], cancelled_after: Some(3), ..Log::default() };
        assert_eq!(tasks_run(&[repeat(0, &[Task(0)]), Task(1)], log), [0, 0, 0]);
    }

    #[test]
    fn a_straight_run_spans_branches_but_not_the_ends_of_a_repeat() {
        let branches = Concurrent(vec![vec![Task(2)], vec![Task(3), Task(4)]]);
        let steps = [Task(0), repeat(0, &[Task(1), branches, repeat(1, &[Task(5)])]), Task(6), Task(7)];
        assert_eq!(order(&steps).straight_runs(), [vec![0], vec![1, 2, 3, 4], vec![5], vec![6, 7]]);
    }
}
