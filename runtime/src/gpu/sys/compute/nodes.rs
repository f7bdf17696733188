//! Builds a graph node by node from a schedule, and gives its nodes new parameters.
//!
//! | Step | Nodes |
//! | --- | --- |
//! | A task | A kernel node, which depends on the ends of the step before |
//! | Branches | Chains that all depend on those ends |
//! | A repeat | `enter_loop`, and a `while` node whose body ends in `test_loop`. Both are in `conditions.ptx`. |
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "each method makes the driver's calls, with the conditions that `Api` states"
)]

use qd_abi::schedule::Step;
use smallvec::{SmallVec, smallvec};

use super::api::{Api, Entry, GraphApi, Handle, with_extra};
use crate::error::Result;
use crate::gpu::sys::driver::GraphInputs;

/// CUDA's [`Api::END`].
const END: usize = 0;

/// The entries of `conditions.ptx`, which stays loaded.
#[derive(Clone, Copy)]
pub struct LoopKernels {
    enter: Entry,
    test: Entry,
}

impl LoopKernels {
    /// # Safety
    /// The device must be current.
    pub unsafe fn load(api: &impl Api) -> Result<Self> {
        let module = api.load(concat!(include_str!("conditions.ptx"), "\0").as_bytes())?;
        let entry =
            |name| api.function(module, name, 0).map(|function| Entry { function, threads: 1, shared_bytes: 0 });
        Ok(Self { enter: entry(c"enter_loop")?, test: entry(c"test_loop")? })
    }
}

/// Where a kernel node gets its grid and its parameters.
#[derive(Clone, Copy)]
enum Source {
    /// A position among the dispatches.
    Dispatch(usize),
    EnterLoop {
        condition: u64,
    },
    TestLoop {
        condition: u64,
        flag: usize,
    },
}

/// The blocks and the parameters.
type Launch = (u32, SmallVec<[u64; 16]>);

impl Source {
    fn launch(self, inputs: &GraphInputs) -> Launch {
        match self {
            Self::Dispatch(at) => (inputs.dispatches[at].blocks, inputs.dispatches[at].parameters.clone()),
            Self::EnterLoop { condition } => (1, smallvec![condition]),
            Self::TestLoop { condition, flag } => {
                let kept = if inputs.clears_flags { 0 } else { u64::MAX };
                (1, smallvec![condition, inputs.scratch + 8 * flag as u64, kept])
            }
        }
    }
}

pub struct KernelNode {
    handle: Handle,
    entry: Entry,
    source: Source,
    /// What the executable graph has now.
    current: Launch,
}

impl KernelNode {
    /// # Safety
    /// As for the methods of [`Api`]. `executable` must have been made from the node's graph.
    pub unsafe fn update(&mut self, api: &dyn GraphApi, executable: Handle, inputs: &GraphInputs) -> Result<()> {
        let wanted = self.source.launch(inputs);
        if wanted != self.current {
            with_extra(&wanted.1, END, |extra| api.set_kernel(executable, self.handle, &self.entry, wanted.0, extra))?;
            self.current = wanted;
        }
        Ok(())
    }
}

pub struct Builder<'b> {
    pub api: &'b dyn GraphApi,
    /// By the number of the task.
    pub entries: &'b [Entry],
    pub loop_kernels: &'b dyn Fn() -> Result<LoopKernels>,
    pub inputs: &'b GraphInputs<'b>,
    pub nodes: Vec<KernelNode>,
}

impl Builder<'_> {
    /// Adds steps after some nodes, and returns the nodes that the next step must wait for.
    ///
    /// # Safety
    /// As for the methods of [`Api`]. Each task must have a dispatch.
    pub unsafe fn add(&mut self, graph: Handle, steps: &[Step], mut after: Vec<Handle>) -> Result<Vec<Handle>> {
        for step in steps {
            after = match step {
                &Step::Task(task) => {
                    let at = self.inputs.dispatches.iter().position(|one| one.task == task).expect("a dispatch");
                    vec![self.add_kernel(graph, &after, self.entries[task], Source::Dispatch(at))?]
                }
                Step::Concurrent(branches) => {
                    let mut ends = Vec::new();
                    for branch in branches {
                        ends.extend(self.add(graph, branch, after.clone())?);
                    }
                    // Empty branches end in the same nodes, and the driver refuses a dependency that is named twice.
                    ends.sort_unstable_by_key(|node| node.0);
                    ends.dedup_by_key(|node| node.0);
                    if ends.is_empty() { after } else { ends }
                }
                &Step::Repeat { ref body, flag, .. } => {
                    let (LoopKernels { enter, test }, condition) =
                        ((self.loop_kernels)()?, self.api.new_condition(graph)?);
                    let entered = self.add_kernel(graph, &after, enter, Source::EnterLoop { condition })?;
                    let (node, inner) = self.api.add_while(graph, entered, condition)?;
                    let ends = self.add(inner, body, Vec::new())?;
                    self.add_kernel(inner, &ends, test, Source::TestLoop { condition, flag })?;
                    vec![node]
                }
            };
        }
        Ok(after)
    }

    unsafe fn add_kernel(&mut self, graph: Handle, after: &[Handle], entry: Entry, source: Source) -> Result<Handle> {
        let current = source.launch(self.inputs);
        let handle = with_extra(&current.1, END, |extra| self.api.add_kernel(graph, after, &entry, current.0, extra))?;
        self.nodes.push(KernelNode { handle, entry, source, current });
        Ok(handle)
    }
}
