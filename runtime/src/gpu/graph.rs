//! Replays runs of tasks as one command: a CUDA or HIP graph, or a Vulkan command buffer.
//!
//! A recording holds the values of its parameters, so it stands for exactly those launches that have the same. Making
//! one is slow, so that waits until the values have come up a few times.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use qd_abi::gpu::Kernel;

use super::{Code, Dispatch, Recording, lock};
use crate::Result;
use crate::schedule::Order;

/// The sets of parameters that a run remembers, such as those for arrays that take turns.
const REMEMBERED: usize = 4;
const FIRST_PATIENCE: u64 = 3;

static REPLAYS: AtomicU64 = AtomicU64::new(0);

/// How often this process has queued a recording.
pub fn graph_launches() -> u64 {
    REPLAYS.load(Relaxed)
}

struct Version {
    dispatches: Vec<Dispatch>,
    sightings: u64,
    recording: Option<Box<dyn Recording>>,
}

struct Versions {
    /// The last one used is first.
    known: Vec<Version>,
    /// The sightings before a recording. It doubles whenever one is thrown away.
    patience: u64,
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
        Self { tasks, versions: Mutex::new(Versions { known: Vec::new(), patience: FIRST_PATIENCE }) }
    }

    /// Queues the tasks as one command if it can, and says whether it has.
    ///
    /// # Safety
    /// As for [`Code::launch`]. The code must be the same each time, and outlive this.
    pub unsafe fn replay(&self, code: &dyn Code, dispatches: Vec<Dispatch>) -> Result<bool> {
        let Versions { known, patience } = &mut *lock(&self.versions);
        match known.iter().position(|version| version.dispatches == dispatches) {
            Some(position) => known[..=position].rotate_right(1),
            None => known.insert(0, Version { dispatches, sightings: 0, recording: None }),
        }
        if known.len() > REMEMBERED && known.pop().is_some_and(|oldest| oldest.recording.is_some()) {
            *patience = patience.saturating_mul(2);
        }
        let version = &mut known[0];
        version.sightings += 1;
        if version.recording.is_none() && version.sightings >= *patience && version.dispatches.len() > 1 {
            // SAFETY: the caller vouches for the parameters and the code.
            match unsafe { code.record(&version.dispatches) } {
                Ok(recording) => version.recording = Some(recording),
                // The tasks can still go one by one, which reports any lasting fault of the device.
                Err(_) => *patience = u64::MAX,
            }
        }
        let Some(recording) = &version.recording else { return Ok(false) };
        REPLAYS.fetch_add(1, Relaxed);
        // SAFETY: it was recorded with the parameters that the caller vouches for now.
        unsafe { recording.launch() }.map(|()| true)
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
        let steps = vec![Task(0), Repeat { body, flag: 0 }, Task(6)];
        let order = Order::new(&Schedule { steps, ..Schedule::default() });
        assert_eq!(recordable(&order, |_| false), [[1, 2, 3, 4, 5]]);
        assert_eq!(recordable(&order, |task| task == 3), [[1, 2], [4, 5]]);
        assert_eq!(recordable(&order, |task| task == 4), [[1, 2, 3]]);
    }
}
