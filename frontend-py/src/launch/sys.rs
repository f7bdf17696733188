//! The one call into generated code.

use std::sync::Arc;

use pyo3::prelude::*;
use qd_abi::arguments::{self, TAPE_WORD};
use qd_runtime::{Allocation, Arguments, Program, Span, Stop, require_same_device};

use super::table::{Results, Specialisation};
use super::{caller, quick};
use crate::binding::plan::{Mismatch, NodeId, Packed};
use crate::binding::unaligned;
use crate::bridge::raise;
use crate::session::streams::current_stream;
use crate::session::{Session, device_error};

/// What a call runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Kernel,
    /// The same, without printing.
    Repeat,
    /// That of a recorded version.
    Gradient,
}

/// The arguments of a call, for later.
pub struct Kept {
    block: Vec<u64>,
    /// The object of each node that is an array.
    objects: Vec<Option<Py<PyAny>>>,
}

impl Kept {
    pub fn block(&self) -> &[u64] {
        &self.block
    }

    pub fn seed(&mut self) -> &mut u64 {
        &mut self.block[arguments::SEED]
    }

    pub fn object<'py>(&self, py: Python<'py>, node: NodeId) -> Bound<'py, PyAny> {
        self.objects[node].as_ref().expect("an array").bind(py).clone()
    }

    pub fn clone_ref(&self, py: Python) -> Self {
        let objects = self.objects.iter().map(|object| object.as_ref().map(|object| object.clone_ref(py)));
        Self { block: self.block.clone(), objects: objects.collect() }
    }

    /// Lets go of some arrays.
    pub fn without(mut self, nodes: &[NodeId]) -> Self {
        nodes.iter().for_each(|&node| self.objects[node] = None);
        self
    }
}

/// A version of a kernel, with an argument block that its own plan has packed. Nothing else can change the block.
///
/// Two things are taken on trust. The version's program reads the block as its plan fills it: the compiler made both
/// from one evaluation, or has checked edited IR against the plan. And a kernel that is compiled without bounds checks
/// keeps its indices in range, which is the language's rule for its users.
pub struct Call<'c, 'py> {
    py: Python<'py>,
    version: &'c Arc<Specialisation>,
    session: &'c Session,
    packed: Packed<'py>,
    /// Keeps the memory that the tape's slot points to.
    tape: Option<Allocation>,
    /// The same for the log.
    log: Option<Allocation>,
}

impl<'c, 'py> Call<'c, 'py> {
    /// Packs the arguments and hands them to `work`. The version must be of this session.
    #[inline]
    pub fn with<T>(
        py: Python<'py>,
        version: &'c Arc<Specialisation>,
        session: &'c Session,
        arguments: &[Bound<'py, PyAny>],
        work: impl FnOnce(&mut Self) -> PyResult<T>,
    ) -> PyResult<Result<T, Mismatch<'py>>> {
        assert!(version.session == session.number, "a version of another session");
        let mut call = Self { py, version, session, packed: Packed::default(), tape: None, log: None };
        match version.plan.pack(py, session, arguments, &mut call.packed)? {
            Ok(()) => work(&mut call).map(Ok),
            Err(mismatch) => Ok(Err(mismatch)),
        }
    }

    /// The call that a version of this session has had before. Its arrays must still have their types and shapes.
    pub fn again(
        py: Python<'py>,
        version: &'c Arc<Specialisation>,
        session: &'c Session,
        kept: &Kept,
    ) -> PyResult<Self> {
        assert!(version.session == session.number, "a version of another session");
        let mut packed = Packed { block: kept.block[..].into(), ..Packed::default() };
        if let Err(label) = version.plan.pack_again(py, session, &kept.objects, &mut packed)? {
            raise!(QuadrantsRuntimeError, "{label} has changed its type or its shape since the launch was recorded");
        }
        unaligned::substitute(py, &mut packed)?;
        Ok(Self { py, version, session, packed, tape: None, log: None })
    }

    /// For a recorded version, which draws its seed here.
    pub fn keep(&self) -> Kept {
        let mut objects: Vec<_> = self.packed.objects.iter().map(|_| None).collect();
        for &node in &self.version.recorded.as_ref().expect("a recorded version").interface.nodes {
            objects[node] = self.packed.objects[node].clone().map(Bound::unbind);
        }
        let mut kept = Kept { block: self.packed.block.to_vec(), objects };
        if self.version.plan.draws_random {
            *kept.seed() = self.session.next_seed();
        }
        kept
    }

    pub fn version(&self) -> &'c Arc<Specialisation> {
        self.version
    }

    pub fn spans(&self) -> &[Span] {
        &self.packed.spans
    }

    pub fn results(&self) -> &'c Results {
        &self.version.results
    }

    /// Draws the seed, and makes aligned copies of the arrays that need them.
    #[inline]
    pub fn prepare(&mut self) -> PyResult<()> {
        if self.version.plan.draws_random {
            self.packed.block[arguments::SEED] = self.session.next_seed();
        }
        if self.packed.foreign.is_empty() { Ok(()) } else { unaligned::substitute(self.py, &mut self.packed) }
    }

    /// Gives a gradient kernel this memory for its tape, and returns how many words that is.
    pub fn set_tape(&mut self, memory: Option<Allocation>) -> PyResult<u64> {
        let words = self.point_at(self.version.tape_slot.expect("a kernel that has a tape"), memory.as_ref())?;
        self.tape = memory;
        Ok(words)
    }

    pub fn set_log(&mut self, memory: Option<Allocation>) -> PyResult<()> {
        self.point_at(self.version.recorded.as_ref().expect("a recorded version").interface.log_slot, memory.as_ref())?;
        self.log = memory;
        Ok(())
    }

    /// Puts the address of some words into a slot, and their number into the next.
    fn point_at(&mut self, slot: usize, memory: Option<&Allocation>) -> PyResult<u64> {
        if let Some(memory) = memory {
            require_same_device(memory.device(), self.session.device.id()).map_err(device_error)?;
        }
        let (address, words) = memory.map_or((0, 0), |memory| (memory.address(), memory.bytes() as u64 / TAPE_WORD));
        (self.packed.block[slot], self.packed.block[slot + 1]) = (address, words);
        Ok(words)
    }

    #[inline]
    fn program(&self, part: Part) -> &'c Program {
        let Specialisation { program, recorded, .. } = &**self.version;
        let gradient = || recorded.as_ref().and_then(|recorded| recorded.gradient.as_ref()).expect("a gradient");
        if part == Part::Gradient { gradient() } else { program }
    }

    /// Runs the kernel on the current stream, or else on the session's queue.
    #[inline]
    pub fn launch(&mut self, part: Part, results: &mut [u64]) -> PyResult<()> {
        let version = self.version;
        let outcome = if self.program(part).has_quick_code() {
            quick::launch(self.py, &version.has_run, || self.run(part, results))
        } else {
            self.run(part, results)
        };
        if self.packed.written_copies.is_empty() { outcome } else { outcome.and(self.packed.write_back()) }
    }

    /// It gives up the GIL, unless the launch is brief.
    #[inline]
    fn run(&mut self, part: Part, results: &mut [u64]) -> PyResult<()> {
        let (Specialisation { tree_locks, .. }, queue) = (&**self.version, &self.session.queue);
        let (program, is_silent) = (self.program(part), part == Part::Repeat);
        let Packed { block, spans, .. } = &mut self.packed;
        // SAFETY: the version's own plan packed the block, for this session and so for its device. `self` holds the
        // arrays, and the session their memory.
        let mut arguments = unsafe { Arguments::new(self.session.device.id(), block, spans) };
        if tree_locks.is_empty()
            && caller::attached(self.py, is_silent, |caller| {
                queue.launch_if_brief(program, &mut arguments, results, caller)
            })?
        {
            return Ok(());
        }
        let stream = current_stream();
        let queue = stream.as_ref().map_or(queue, |stream| &stream.0);
        caller::detached(self.py, is_silent, |caller| {
            tree_locks.in_turn(caller, || {
                // The turn at a sparse tree must last on the device too.
                if stream.is_some() && !tree_locks.is_empty() {
                    queue.follow_all().map_err(Stop::Device)?;
                }
                queue.launch(program, arguments, results, caller)
            })
        })
    }
}
