//! The one call into generated code.

use pyo3::prelude::*;
use qd_abi::arguments;
use qd_runtime::{Allocation, Arguments, require_same_device};

use super::table::{Results, Specialisation};
use super::{caller, quick};
use crate::binding::plan::{Mismatch, Packed};
use crate::binding::unaligned;
use crate::session::{Session, device_error};

/// The bytes in a word of tape.
pub const TAPE_WORD: u64 = 4;

/// A version of a kernel, with an argument block that its own plan has packed. Nothing else can change the block.
///
/// Two things are taken on trust. The version's program reads the block as its plan fills it: the compiler made both
/// from one evaluation, or has checked edited IR against the plan. And a kernel that is compiled without bounds checks
/// keeps its indices in range, which is the language's rule for its users.
pub struct Call<'c, 'py> {
    py: Python<'py>,
    version: &'c Specialisation,
    session: &'c Session,
    packed: Packed<'py>,
    /// Keeps the memory that the tape's slot points to.
    tape: Option<Allocation>,
}

impl<'c, 'py> Call<'c, 'py> {
    /// Packs the arguments and hands them to `work`. The version must be of this session.
    #[inline]
    pub fn with<T>(
        py: Python<'py>,
        version: &'c Specialisation,
        session: &'c Session,
        arguments: &[Bound<'py, PyAny>],
        work: impl FnOnce(&mut Self) -> PyResult<T>,
    ) -> PyResult<Result<T, Mismatch<'py>>> {
        assert!(version.session == session.number, "a version of another session");
        let mut call = Self { py, version, session, packed: Packed::default(), tape: None };
        match version.plan.pack(py, session, arguments, &mut call.packed)? {
            Ok(()) => work(&mut call).map(Ok),
            Err(mismatch) => Ok(Err(mismatch)),
        }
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
        let Results::TapeWords(slot) = self.version.results else { panic!("a tape for a kernel that has none") };
        if let Some(memory) = &memory {
            require_same_device(memory.device(), self.session.device.id()).map_err(device_error)?;
        }
        let (address, words) =
            memory.as_ref().map_or((0, 0), |memory| (memory.address(), memory.bytes() as u64 / TAPE_WORD));
        (self.packed.block[slot], self.packed.block[slot + 1], self.tape) = (address, words, memory);
        Ok(words)
    }

    /// Runs the kernel on the session's queue.
    #[inline]
    pub fn launch(&mut self, results: &mut [u64]) -> PyResult<()> {
        let outcome = if self.version.program.has_quick_code() {
            quick::launch(self.py, &self.version.has_run, || self.run(results))
        } else {
            self.run(results)
        };
        if self.packed.written_copies.is_empty() { outcome } else { outcome.and(self.packed.write_back()) }
    }

    /// It gives up the GIL, unless the launch is brief.
    #[inline]
    fn run(&mut self, results: &mut [u64]) -> PyResult<()> {
        let (Specialisation { program, tree_locks, .. }, queue) = (self.version, &self.session.queue);
        let Packed { block, spans, .. } = &mut self.packed;
        // SAFETY: the version's own plan packed the block, for this session and so for its device. `self` holds the
        // arrays, and the session their memory.
        let mut arguments = unsafe { Arguments::new(self.session.device.id(), block, spans) };
        if tree_locks.is_empty()
            && caller::attached(self.py, |caller| queue.launch_if_brief(program, &mut arguments, results, caller))?
        {
            return Ok(());
        }
        caller::detached(self.py, |caller| {
            tree_locks.in_turn(caller, || queue.launch(program, arguments, results, caller))
        })
    }
}
