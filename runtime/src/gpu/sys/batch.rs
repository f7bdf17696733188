//! Several tasks of one launch, and the graphs that are made of them.

use std::sync::Arc;

use qd_abi::schedule::Step;

use super::driver::{Code, Dispatch, GraphInputs, Recording, Updatable};
use super::memory::Memory;
use super::queue::Queue;
use crate::error::Result;

/// Tasks with the parameters that they have in an invocation, which it keeps from finishing.
pub struct Batch<'i> {
    pub(super) code: &'i Arc<dyn Code>,
    pub(super) queue: &'i Queue,
    pub(super) dispatches: Vec<Dispatch>,
    pub(super) scratch: Option<&'i Memory>,
    pub(super) has_messages: bool,
}

impl Batch<'_> {
    /// The number of tasks that have iterations.
    pub fn size(&self) -> usize {
        self.dispatches.len()
    }

    /// After a failed check no task does anything, so each test clears its flag, for the loop to end.
    fn inputs(&self) -> GraphInputs<'_> {
        let scratch = self.scratch.map_or(0, Memory::address);
        GraphInputs { dispatches: &self.dispatches, scratch, clears_flags: self.has_messages }
    }
}

/// A batch that outlasts its launch. Its addresses may dangle, so it is used only together with an equal batch.
pub struct Graph {
    dispatches: Vec<Dispatch>,
    /// Before `code`, to be dropped first.
    recording: Option<Box<dyn Recording>>,
    code: Arc<dyn Code>,
}

impl Graph {
    pub fn unrecorded(batch: Batch) -> Self {
        Self { dispatches: batch.dispatches, recording: None, code: Arc::clone(batch.code) }
    }

    pub fn matches(&self, batch: &Batch) -> bool {
        Arc::ptr_eq(&self.code, batch.code) && self.dispatches == batch.dispatches
    }

    pub fn is_recorded(&self) -> bool {
        self.recording.is_some()
    }

    pub fn record(&mut self, batch: &Batch) -> Result<()> {
        assert!(self.matches(batch), "a graph of other parameters");
        // SAFETY: the parameters are those of a live invocation, and the recording is dropped before the code.
        self.recording = Some(unsafe { self.code.record(&self.dispatches) }?);
        Ok(())
    }

    /// Queues the recording, and says whether there is one.
    pub fn replay(&self, batch: &Batch) -> Result<bool> {
        let Some(recording) = &self.recording else { return Ok(false) };
        assert!(self.matches(batch), "a graph of other parameters");
        // SAFETY: it was recorded with the parameters that a live invocation has now, whose queue is the device's.
        unsafe { recording.launch(batch.queue.stream()) }.map(|()| true)
    }
}

/// A graph that takes its parameters anew from each batch of the same tasks.
pub struct MutableGraph {
    /// Before `code`, to be dropped first.
    graph: Box<dyn Updatable>,
    code: Arc<dyn Code>,
    tasks: Vec<usize>,
}

impl MutableGraph {
    /// `None` if the driver has no such graphs. The steps are a part of the kernel's schedule, with the batch's tasks.
    pub fn build(steps: &[Step], batch: &Batch) -> Result<Option<Self>> {
        // SAFETY: the parameters are those of a live invocation, whose scratch memory has the schedule's flags.
        let graph = unsafe { batch.code.build(steps, &batch.inputs()) }?;
        let tasks = batch.dispatches.iter().map(|one| one.task).collect();
        Ok(graph.map(|graph| Self { graph, code: Arc::clone(batch.code), tasks }))
    }

    /// Queues it with the batch's parameters. `None` if the driver refuses those, and then nothing is queued.
    pub fn launch(mut self, batch: &Batch) -> Result<Option<Self>> {
        let has_same_tasks = batch.dispatches.iter().map(|one| &one.task).eq(&self.tasks);
        assert!(Arc::ptr_eq(&self.code, batch.code) && has_same_tasks, "a graph of other tasks");
        // SAFETY: as in `build`. It is launched only once every node has the parameters of the live invocation.
        unsafe {
            if self.graph.update(&batch.inputs()).is_err() {
                return Ok(None);
            }
            self.graph.launch(batch.queue.stream()).map(|()| Some(self))
        }
    }
}
