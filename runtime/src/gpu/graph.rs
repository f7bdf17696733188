//! Replays runs of tasks as one command: a CUDA or HIP graph, or a Vulkan command buffer.
//!
//! Every driver can make a *recording*. It holds the values of its parameters, so it stands for exactly those launches
//! that have the same. Making one is slow, so that waits until the values have come up a few times.
//!
//! CUDA can also make an [`Outline`] into a graph that takes new parameters, and that holds branches and repeats.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use qd_abi::gpu::Kernel;
use qd_abi::schedule::Step;

use super::sys::{Batch, Graph, Invocation, MutableGraph};
use crate::error::Result;
use crate::lock::lock;
use crate::schedule::Order;

/// The sets of parameters that a run remembers, such as those for arrays that take turns.
const REMEMBERED: usize = 4;
const FIRST_THRESHOLD: u64 = 3;
/// A kernel that does not ask for graphs gets recordings only of runs this long. The number is an estimate.
const FEWEST_UNASKED_TASKS: usize = 3;

static REPLAYS: AtomicU64 = AtomicU64::new(0);

/// How often this process has queued a recording.
pub fn graph_launches() -> u64 {
    REPLAYS.load(Relaxed)
}

struct Version {
    graph: Graph,
    launches: u64,
}

struct Versions {
    /// The last one used is first.
    known: Vec<Version>,
    /// The launches with the same parameters before a recording. It doubles whenever one is thrown away.
    threshold: u64,
}

/// A part of a schedule, for a graph that is built at its first launch and updated at each later one.
pub struct Outline {
    steps: Vec<Step>,
    tasks: Vec<usize>,
    graph: Mutex<Built>,
}

enum Built {
    NotYet,
    Graph(MutableGraph),
    /// The driver has refused. The tasks can still go in another way, which reports any lasting fault of the device.
    Never,
}

impl Outline {
    /// All of a kernel that asks for graphs and has a repeat, unless it is profiled. One without is a single [`Run`] anyway.
    pub fn of_whole(kernel: &Kernel) -> Option<Self> {
        let (steps, tasks) = (&kernel.schedule.steps, &kernel.tasks);
        let has_repeat = steps.iter().any(|step| matches!(step, Step::Repeat { .. }));
        (kernel.schedule.is_graph
            && kernel.schedule.origins.is_empty()
            && has_repeat
            && !tasks.iter().any(|task| task.indirect))
        .then(|| Self::new(steps.clone(), (0..tasks.len()).collect()))
    }

    fn new(steps: Vec<Step>, tasks: Vec<usize>) -> Self {
        Self { steps, tasks, graph: Mutex::new(Built::NotYet) }
    }

    /// Queues the steps as one command if it can, and says whether it has.
    pub fn launch(&self, invocation: &Invocation) -> Result<bool> {
        let built = &mut *lock(&self.graph);
        if matches!(built, Built::Never) {
            return Ok(false);
        }
        let batch = invocation.batch_of_all(&self.tasks);
        let graph = match std::mem::replace(built, Built::Never) {
            Built::Graph(graph) => Some(graph),
            _ => MutableGraph::build(&self.steps, &batch).ok().flatten(),
        };
        let Some(graph) = graph.map(|graph| graph.launch(&batch)).transpose()?.flatten() else { return Ok(false) };
        *built = Built::Graph(graph);
        REPLAYS.fetch_add(1, Relaxed);
        Ok(true)
    }
}

/// The order that a schedule gives the tasks of one straight run.
fn restricted(steps: &[Step], tasks: &[usize]) -> Vec<Step> {
    let part = |step: &Step| match step {
        Step::Task(task) => Vec::from_iter(tasks.contains(task).then_some(Step::Task(*task))),
        Step::Repeat { body, .. } => restricted(body, tasks),
        Step::Concurrent(branches) => {
            let mut kept: Vec<_> = branches.iter().map(|branch| restricted(branch, tasks)).collect();
            kept.retain(|branch| !branch.is_empty());
            if kept.len() > 1 { vec![Step::Concurrent(kept)] } else { kept.concat() }
        }
    };
    steps.iter().flat_map(part).collect()
}

/// Tasks that follow each other with nothing for the host to do in between.
pub struct Run {
    pub outline: Outline,
    versions: Mutex<Versions>,
}

/// The host acts at each end of a repeat, and before a task whose parameters it must write to a table.
fn recordable(order: &Order, needs_table: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
    let runs = order.straight_runs();
    let pieces = runs.iter().flat_map(|run| run.split(|&task| needs_table(task)));
    pieces.filter(|tasks| tasks.len() > 1).map(<[usize]>::to_vec).collect()
}

impl Run {
    /// None under the profiler, which needs each task on its own.
    pub fn all_in(kernel: &Kernel, order: &Order) -> Vec<Self> {
        if !kernel.schedule.origins.is_empty() {
            return Vec::new();
        }
        let mut sequences = recordable(order, |task| kernel.tasks[task].indirect);
        sequences.retain(|tasks| kernel.schedule.is_graph || tasks.len() >= FEWEST_UNASKED_TASKS);
        sequences
            .into_iter()
            .map(|tasks| Self::new(Outline::new(restricted(&kernel.schedule.steps, &tasks), tasks)))
            .collect()
    }

    pub fn tasks(&self) -> &[usize] {
        &self.outline.tasks
    }

    fn new(outline: Outline) -> Self {
        Self { outline, versions: Mutex::new(Versions { known: Vec::new(), threshold: FIRST_THRESHOLD }) }
    }

    /// Queues a recording of the tasks if it can, and says whether it has.
    pub fn replay(&self, batch: Batch) -> Result<bool> {
        let versions = &mut *lock(&self.versions);
        let Some(position) = versions.known.iter().position(|version| version.graph.matches(&batch)) else {
            versions.remember(batch);
            return Ok(false);
        };
        versions.known[..=position].rotate_right(1);
        let Version { graph, launches } = &mut versions.known[0];
        *launches += 1;
        let is_due = !graph.is_recorded() && *launches >= versions.threshold && batch.size() > 1;
        if is_due && graph.record(&batch).is_err() {
            // The tasks can still go one by one, which reports any lasting fault of the device.
            versions.threshold = u64::MAX;
        }
        let is_replayed = graph.replay(&batch)?;
        REPLAYS.fetch_add(is_replayed.into(), Relaxed);
        Ok(is_replayed)
    }
}

impl Versions {
    /// Adds parameters that have not come up before, in place of those that were used longest ago.
    fn remember(&mut self, batch: Batch) {
        self.known.insert(0, Version { graph: Graph::unrecorded(batch), launches: 1 });
        if self.known.len() > REMEMBERED && self.known.pop().is_some_and(|oldest| oldest.graph.is_recorded()) {
            self.threshold = self.threshold.saturating_mul(2);
        }
    }
}

#[cfg(test)]
mod tests {
    use qd_abi::schedule::Schedule;
    use qd_abi::schedule::Step::{Concurrent, Repeat, Task};

    use super::*;

    #[test]
    fn a_graph_has_two_tasks_or_more_and_none_that_needs_the_host() {
        let body = vec![Concurrent(vec![vec![Task(1)], vec![Task(2)]]), Task(3), Task(4), Task(5)];
        let steps = vec![Task(0), Repeat { body, flag: 0, rounds_per_test: 1 }, Task(6)];
        let order = Order::new(&Schedule { steps, ..Schedule::default() });
        assert_eq!(recordable(&order, |_| false), [[1, 2, 3, 4, 5]]);
        assert_eq!(recordable(&order, |task| task == 3), [[1, 2], [4, 5]]);
        assert_eq!(recordable(&order, |task| task == 4), [[1, 2, 3]]);
    }

    #[test]
    fn a_run_keeps_the_branches_that_lie_in_it() {
        let branches = Concurrent(vec![vec![Task(1), Task(2)], vec![Task(3)]]);
        let steps = [Task(0), Repeat { body: vec![branches.clone(), Task(4)], flag: 0, rounds_per_test: 1 }];
        assert_eq!(restricted(&steps, &[1, 2, 3, 4]), [branches, Task(4)]);
        assert_eq!(restricted(&steps, &[3, 4]), [Task(3), Task(4)]);
    }
}
