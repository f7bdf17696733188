//! Getting the code for a call: from the cache without the front end, from the cache by its IR, or by compiling.

use std::time::Instant;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use qd_abi::Executable;
use qd_dialect::{Module, keys};
use qd_passes::{Derivation, LOG_AFTER_TAPE, Recording};
use qd_runtime::{Digest, OverlapGuard};
use serde::{Deserialize, Serialize};

use super::edited::EditedIr;
use super::facts;
use super::lowering::{self, Lowered};
use super::recorded::{Interface, Recorded};
use super::tiers::Unfinished;
use crate::binding::plan::{Packed, Plan};
use crate::binding::stored::StoredPlan;
use crate::bridge::{Bridge, raise};
use crate::eval::{Derived, Evaluation, Reader, evaluate_kernel};
use crate::session::{Caching, Session};

/// A kernel with one heading keeps this many traces, the newest first.
const MOST_TRACES: usize = 16;

/// What an earlier evaluation read, and what it made.
#[derive(Serialize, Deserialize)]
struct CachedTrace {
    steps: Vec<u8>,
    plan: StoredPlan,
    tape_slot: Option<usize>,
    code: Code,
    recorded: Option<Recorded<Digest>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Code {
    key: Digest,
    /// Whether its IR has `qd.disjoint`, which is part of the key even where the code does not depend on it.
    is_disjoint: bool,
}

pub struct Built<'py> {
    pub plan: Plan,
    /// The objects whose addresses the plan holds.
    pub fixed_objects: Vec<Bound<'py, PyAny>>,
    pub tape_slot: Option<usize>,
    pub executable: Executable,
    pub unfinished: Option<Unfinished>,
    pub recorded: Option<Recorded<Lowered>>,
    /// Each step that was taken, and its seconds.
    pub times: Vec<(String, f64)>,
}

/// One call that needs code.
pub struct Request<'r, 'py> {
    pub session: &'r Session,
    pub kernel: &'r Bound<'py, PyAny>,
    pub arguments: &'r [Bound<'py, PyAny>],
    pub derived: Option<&'r Derived>,
}

impl<'py> Request<'_, 'py> {
    pub fn trace(&self) -> PyResult<Bound<'py, PyAny>> {
        let py = self.kernel.py();
        Bridge::get(py)?.call(py, "Trace", (self.kernel, self.arguments))
    }

    /// The module of the kernel, or of the one that is derived from it. One that is to be recorded is not yet.
    pub fn evaluate(
        &self,
        options: &qd_passes::Options,
        trace: &Bound<'py, PyAny>,
        reader: Reader,
    ) -> PyResult<(Module, Evaluation<'py>)> {
        let Self { session, kernel, arguments, derived } = *self;
        crate::stack::require_room()?;
        let mut module = Module::empty();
        let mut evaluation =
            lowering::guarded(|| evaluate_kernel(&module, session, kernel, arguments, derived, trace, reader))?;
        if options.gpu.is_none() {
            facts::declare(module.top(), session, &mut evaluation)?;
        } else {
            module.top().set_flag(keys::DISJOINT, facts::has_disjoint_arrays(session, &evaluation)?);
        }
        let derivation = derived.map(|derived| derived.derivation);
        match derivation {
            Some(Derivation::Recorded(_)) => return Ok((module, evaluation)),
            Some(derivation) => {
                let options = options.clone();
                let derive = move || qd_passes::derive(&mut module, derivation, &options).map(|()| module);
                module = lowering::unless_refused(kernel, derive)?;
            }
            None => {}
        }
        Ok((self.with_nan_checks(module, derivation, options)?, evaluation))
    }

    /// Adds the checks of `check_nan=True`, if that is set.
    fn with_nan_checks(
        &self,
        mut module: Module,
        derivation: Option<Derivation>,
        options: &qd_passes::Options,
    ) -> PyResult<Module> {
        if !self.session.options.check_nan {
            return Ok(module);
        }
        let options = options.clone();
        let add_checks = move || qd_passes::check_nans(&mut module, derivation, &options).map(|()| module);
        lowering::in_background(self.kernel.py(), add_checks)
    }

    /// Splits a module into the kernel that logs, and its gradient.
    fn record(&self, module: Module, recording: Recording, of: &Evaluation) -> PyResult<(Module, Recorded<Module>)> {
        let log_slot = module.top().get(keys::TAPE_SLOT).expect("it is reserved") as usize + LOG_AFTER_TAPE;
        let options = self.session.compiler.clone();
        let qd_passes::Recorded { forward, gradient, effects } =
            lowering::unless_refused(self.kernel, move || qd_passes::record(module, recording, &options))?;
        if let Some(top) = gradient.as_ref().map(Module::top)
            && let Some(name) = top.get(keys::PROFILE)
        {
            top.set(keys::PROFILE, &format!("{name}_grad"));
        }
        let checked = |module, derivation| self.with_nan_checks(module, Some(derivation), &self.session.compiler);
        let forward = checked(forward, Derivation::Recorded(recording))?;
        let gradient = gradient.map(|module| checked(module, Derivation::Reverse)).transpose()?;
        let nodes = effects.arrays.iter().map(|array| of.array_nodes[&array.symbol]).collect();
        Ok((forward, Recorded { interface: Interface { effects, nodes, log_slot }, gradient }))
    }

    pub fn build(&self) -> PyResult<Built<'py>> {
        let (start, trace) = (Instant::now(), self.trace()?);
        let Some(caching) = &self.session.caching else { return Ok(self.through_front_end(&trace, start, None)?.0) };
        let heading = trace.getattr("heading")?.repr()?;
        let heading = format!("{:?} {}", self.derived, heading.to_str()?);
        let key = Digest::of(&[caching.for_traces.as_bytes(), heading.as_bytes()]);
        let mut entries: Vec<CachedTrace> = caching.cache.get(key).unwrap_or_default();
        let mut hit = None;
        for entry in &entries {
            if let Some(built) = self.replay(entry, &trace, caching, start)? {
                hit = Some((entry, built));
                break;
            }
        }
        if !caching.is_checked
            && let Some((_, built)) = hit
        {
            return Ok(built);
        }
        let (built, code) = self.through_front_end(&trace, start, hit.as_ref().map(|(entry, _)| *entry))?;
        let (code, plan) = (code.expect("a key when caching"), StoredPlan::of(&built.plan, &trace)?);
        if let Some((entry, cached)) = hit {
            if entry.code != code || plan.as_ref() != Some(&entry.plan) {
                raise!(
                    QuadrantsRuntimeError,
                    "The cache would have skipped the front end, which now emits something else"
                );
            }
            return Ok(cached);
        }
        if let (Some(steps), Some(plan)) = (trace.call_method0("dump")?.extract::<Option<Vec<u8>>>()?, plan) {
            entries.retain(|old| old.steps != steps || old.plan != plan);
            let recorded = built.recorded.as_ref().map(|Recorded { interface, gradient }| Recorded {
                interface: interface.clone(),
                gradient: gradient.as_ref().and_then(|lowered| lowered.key),
            });
            entries.insert(0, CachedTrace { steps, plan, tape_slot: built.tape_slot, code, recorded });
            entries.truncate(MOST_TRACES);
            caching.cache.put(key, &entries);
        }
        Ok(built)
    }

    /// The kernel's own plan, with code from other IR. The cache has no part in it.
    pub fn build_from(&self, ir: &EditedIr) -> PyResult<Built<'py>> {
        let (start, options) = (Instant::now(), &self.session.compiler);
        let (own, mut evaluation) = self.evaluate(options, &self.trace()?, Reader::Compiler)?;
        let tape_slot = qd_passes::tape_slot(own.top());
        let mut times = vec![("frontend".to_owned(), start.elapsed().as_secs_f64())];
        let executable = ir.compile(self.kernel.py(), self.session, &own, &mut evaluation, &mut times)?;
        let Evaluation { plan, fixed_objects, .. } = evaluation;
        Ok(Built { plan, fixed_objects, tape_slot, executable, unfinished: None, recorded: None, times })
    }

    fn replay(
        &self,
        entry: &CachedTrace,
        trace: &Bound<'py, PyAny>,
        caching: &Caching,
        start: Instant,
    ) -> PyResult<Option<Built<'py>>> {
        let py = trace.py();
        let found = trace.call_method1("replay", (PyBytes::new(py, &entry.steps),))?.extract::<Option<_>>()?;
        let Some(found) = found else { return Ok(None) };
        let Some((plan, fixed_objects)) = entry.plan.restore(py, self.arguments, found)? else { return Ok(None) };
        match plan.pack(py, self.session, self.arguments, &mut Packed::default()) {
            Ok(Ok(())) => {}
            Err(error) if !error.is_instance_of::<PyException>(py) => return Err(error),
            // The front end explains what is wrong with an argument.
            Ok(Err(_)) | Err(_) => return Ok(None),
        }
        let find = |key| {
            caching.cache.get(key).map(|executable| Lowered { executable, key: Some(key), unfinished: None }).ok_or(())
        };
        let Ok(recorded) = entry.recorded.clone().map(|recorded| recorded.try_map(find)).transpose() else {
            return Ok(None);
        };
        Ok(caching.cache.get(entry.code.key).map(|executable| {
            let times = vec![("cache".into(), start.elapsed().as_secs_f64())];
            Built { plan, fixed_objects, tape_slot: entry.tape_slot, executable, unfinished: None, recorded, times }
        }))
    }

    /// Also says which code it is, if there is a cache. `checked` is an entry that the result will be compared with.
    fn through_front_end(
        &self,
        trace: &Bound<'py, PyAny>,
        start: Instant,
        checked: Option<&CachedTrace>,
    ) -> PyResult<(Built<'py>, Option<Code>)> {
        let (py, shows_ir) = (self.kernel.py(), self.session.options.shows_ir);
        let reader = if shows_ir { Reader::Person } else { Reader::Compiler };
        let (mut module, evaluation) = self.evaluate(&self.session.compiler, trace, reader)?;
        let mut recorded = None;
        if let Some(&Derived { derivation: Derivation::Recorded(recording), .. }) = self.derived {
            (module, recorded) =
                self.record(module, recording, &evaluation).map(|(forward, rest)| (forward, Some(rest)))?;
        }
        let Evaluation { mut plan, fixed_objects, .. } = evaluation;
        if shows_ir {
            let shadow = self.derived.and_then(|derived| derived.shadows.first().map(String::as_str));
            let suffix = if recorded.is_some() { Some("recorded") } else { shadow };
            let gradient = recorded.as_ref().and_then(|recorded| recorded.gradient.as_ref());
            for (suffix, module) in [(suffix, &module)].into_iter().chain(gradient.map(|module| (shadow, module))) {
                Bridge::get(py)?.call(py, "show_ir", (self.kernel, suffix, module.print(true)))?;
            }
        }
        // An entry with no guard on overlap may have been made for arguments of the other kind.
        if let Some(entry) = checked.filter(|entry| !entry.plan.guards_overlap()) {
            module.top().set_flag(keys::DISJOINT, entry.code.is_disjoint);
        }
        let user_of_tape = recorded.as_ref().map_or(Some(&module), |recorded| recorded.gradient.as_ref());
        let tape_slot = user_of_tape.and_then(|module| qd_passes::tape_slot(module.top()));
        let is_disjoint = module.top().has(keys::DISJOINT);
        let mut times = vec![("frontend".to_owned(), start.elapsed().as_secs_f64())];
        let mut lower = |module| lowering::lower(self.kernel.py(), self.session, module, &mut times);
        let Lowered { executable, key, unfinished } = lower(module)?;
        let recorded = recorded.map(|recorded| recorded.try_map(lower)).transpose()?;
        // What is logged depends on it too.
        let guard = recorded.is_some().then(|| OverlapGuard::new(is_disjoint));
        plan.overlap = guard.or_else(|| facts::guard_for(&executable, is_disjoint));
        let built = Built { plan, fixed_objects, tape_slot, executable, unfinished, recorded, times };
        Ok((built, key.map(|key| Code { key, is_disjoint })))
    }
}

#[pyfunction]
#[pyo3(signature = (data, /))]
pub fn digest(data: &[u8]) -> String {
    Digest::of(&[data]).to_string()
}
