//! A launch that is kept, to be run, run again and differentiated with the arguments that it had.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use qd_abi::arguments::TAPE_WORD;
use qd_passes::{ArrayEffects, IndexBox};
use qd_runtime::Allocation;

use super::sys::{Call, Kept, Part};
use super::table::Specialisation;
use super::{results, tape};
use crate::binding::view::View;
use crate::bridge::{Bridge, raise};
use crate::compile::recorded::Interface;
use crate::session::Session;
use crate::storage::Array;

pub struct RecordedLaunch {
    pub(super) version: Arc<Specialisation>,
    pub(super) kept: Kept,
    /// The address of the log that a run has filled. Any other memory would send the gradient to arbitrary elements.
    filled_log: Option<u64>,
}

/// An array of a launch: its object, its label, what is read, written and needed of it, and its other effects.
pub type ArrayUse<'a, 'py> = (Bound<'py, PyAny>, &'a str, [Option<IndexBox>; 3], &'a ArrayEffects);

impl RecordedLaunch {
    pub(super) fn new(version: &Arc<Specialisation>, call: &Call) -> Self {
        Self { version: Arc::clone(version), kept: call.keep(), filled_log: None }
    }

    pub fn interface(&self) -> &Interface {
        &self.version.recorded.as_ref().expect("a recorded version").interface
    }

    pub fn has_gradient(&self) -> bool {
        self.version.recorded.as_ref().is_some_and(|recorded| recorded.gradient.is_some())
    }

    /// Tells versions apart for as long as they live.
    pub fn version_number(&self) -> usize {
        Arc::as_ptr(&self.version) as usize
    }

    /// `None` if the kernel draws no random numbers.
    pub fn seed(&mut self) -> Option<&mut u64> {
        self.version.plan.draws_random.then(|| self.kept.seed())
    }

    /// The arrays that it touches if it runs now, and the words of its log if they are known ahead.
    pub fn survey<'py>(&self, py: Python<'py>) -> (Vec<ArrayUse<'_, 'py>>, Option<u64>) {
        let Interface { effects, nodes, .. } = self.interface();
        let read = |array: usize, indices: &[i64]| {
            let object = self.kept.object(py, nodes[array]);
            match View::own(&object, Bridge::get(py).ok()?).ok()? {
                Some(View::Own(array)) => array.get().integer_at(indices),
                _ => object.cast::<Array>().ok()?.get().integer_at(indices),
            }
        };
        let bounds = effects.bounds(self.kept.block(), &read);
        let arrays = bounds.boxes.into_iter().zip(&effects.arrays).zip(nodes);
        let used = arrays.filter(|((boxes, _), _)| boxes.iter().any(Option::is_some));
        let describe = |((boxes, array), &node)| (self.kept.object(py, node), self.label(node), boxes, array);
        (used.map(describe).collect(), bounds.log_words)
    }

    fn label(&self, node: usize) -> &str {
        &self.version.plan.nodes[node].label
    }

    fn with_call<'py, T>(
        &self,
        py: Python<'py>,
        session: &Session,
        log: Option<Allocation>,
        work: impl FnOnce(&mut Call<'_, 'py>) -> PyResult<T>,
    ) -> PyResult<T> {
        if self.version.session != session.number {
            raise!(QuadrantsRuntimeError, "This launch was recorded before the last qd.init() or qd.reset()");
        }
        let mut call = Call::again(py, &self.version, session, &self.kept)?;
        call.set_log(log)?;
        work(&mut call)
    }

    /// Returns the kernel's result, and the words that its log takes if `measures`. It is filled only if they fit.
    pub fn run<'py>(
        &mut self,
        py: Python<'py>,
        session: &Session,
        log: Option<Allocation>,
        (known_words, is_repeat): (Option<u64>, bool),
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (address, capacity) = log.as_ref().map_or((0, 0), |log| (log.address(), log.bytes() as u64 / TAPE_WORD));
        self.filled_log = None;
        let (result, words) = self.with_call(py, session, log, |call| {
            let mut words = results::words_for(call.results());
            words.extend(known_words.is_none().then_some(0));
            call.launch(if is_repeat { Part::Repeat } else { Part::Kernel }, &mut words)?;
            let needed = known_words.or_else(|| words.pop()).expect("one or the other");
            Ok((results::to_python(py, call.results(), &words)?, needed))
        })?;
        self.filled_log = (words <= capacity.min(u32::MAX.into())).then_some(address);
        (result, words).into_pyobject(py)
    }

    pub fn differentiate(&self, py: Python, session: &Session, log: Option<Allocation>) -> PyResult<()> {
        if self.filled_log != Some(log.as_ref().map_or(0, Allocation::address)) {
            raise!(QuadrantsRuntimeError, "The gradient of a launch needs the log that its last run has filled");
        }
        self.with_call(py, session, log, |call| match self.version.tape_slot {
            _ if !self.has_gradient() => Ok(()),
            Some(_) => tape::launch(session, call, Part::Gradient),
            None => call.launch(Part::Gradient, &mut []),
        })
    }
}
