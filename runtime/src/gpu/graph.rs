//! Replays runs of tasks as one command: a CUDA or HIP graph, or a Vulkan command buffer.
//!
//! A recording holds the values of its parameters, so it stands for exactly those launches that have the same. Making
//! one is slow, so that waits until the values have come up a few times.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use qd_abi::gpu::Kernel;

use super::sys::{Batch, Graph};
use crate::error::Result;
use crate::lock::lock;
use crate::schedule::Order;

/// The sets of parameters that a run remembers, such as those for arrays that take turns.
const REMEMBERED: usize = 4;
const FIRST_THRESHOLD: u64 = 3;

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

/// Tasks that follow each other with nothing for the host to do in between.
pub struct Run {
    pub tasks: Vec<usize>,
    versions: Mutex<Versions>,
}

/// The host acts at each end of a repeat, and before a task whose parameters it must write to a table.
fn recordable(order: &Order, needs_table: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
    let runs = order.straight_runs();
    let pieces = runs.iter().flat_map(|run| run.split(|&task| needs_table(task)));
    pieces.filter(|tasks| tasks.len() > 1).map(<[usize]>::to_vec).collect()
}

impl Run {
    /// Those of two tasks or more in a kernel that asks for graphs, unless the profiler needs each task on its own.
    pub fn all_in(kernel: &Kernel, order: &Order) -> Vec<Self> {
        if !kernel.schedule.is_graph || !kernel.schedule.origins.is_empty() {
            return Vec::new();
        }
        let sequences = recordable(order, |task| kernel.tasks[task].indirect);
        sequences.into_iter().map(Self::new).collect()
    }

    fn new(tasks: Vec<usize>) -> Self {
        Self { tasks, versions: Mutex::new(Versions { known: Vec::new(), threshold: FIRST_THRESHOLD }) }
    }

    /// Queues the tasks as one command if it can, and says whether it has.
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
}
