//! Replays runs of tasks as one command: a CUDA or HIP graph, or a Vulkan command buffer.
//!
//! A recording holds the values of its parameters, so it stands for exactly those launches that have the same. Making
//! one is slow, so that waits until the values have come up a few times.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use qd_abi::gpu::Kernel;

use super::{Code, Dispatch, Recording, lock};
use crate::Result;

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
    pub tasks: Range<usize>,
    versions: Mutex<Versions>,
}

impl Run {
    /// Those of two tasks or more in a kernel that asks for graphs, unless the profiler needs each task on its own.
    pub fn all_in(kernel: &Kernel) -> Vec<Self> {
        let schedule = &kernel.schedule;
        let continues = |&before: &usize, &after: &usize| {
            let is_edge = schedule.repeats.iter().any(|repeat| repeat.last == before || repeat.first == after);
            !is_edge && !kernel.tasks[before].indirect && !kernel.tasks[after].indirect
        };
        let run = |tasks: &[usize]| Self {
            tasks: tasks[0]..tasks[0] + tasks.len(),
            versions: Mutex::new(Versions { known: Vec::new(), patience: FIRST_PATIENCE }),
        };
        let tasks: Vec<_> =
            (0..kernel.tasks.len()).filter(|_| schedule.is_graph && schedule.origins.is_empty()).collect();
        tasks.chunk_by(continues).filter(|tasks| tasks.len() > 1).map(run).collect()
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
