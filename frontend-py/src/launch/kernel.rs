//! Finds or compiles the version of a kernel that suits a call, and runs it.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use qd_passes::Derivation;

use super::recorded::RecordedLaunch;
use super::routes::Route;
use super::sys::{Call, Part};
use super::table::{Keys, Results, Specialisation, Table};
use super::{results, tape};
use crate::annotation::{Annotation, Kind};
use crate::bridge::{Bridge, raise};
use crate::compile::build::{Built, Request};
use crate::compile::edited::EditedIr;
use crate::compile::lowering;
use crate::compile::recorded::Recorded;
use crate::eval::{Derived, Reader};
use crate::key::{Key, Named};
use crate::progress::Progress;
use crate::session::streams::{OnStream, Stream};
use crate::session::{Session, lock};
use crate::signature;
use crate::storage::TreeLocks;

/// A route takes two steps for each argument or member in which versions differ. This bound, which is an estimate,
/// also ends a route that a collision of hashes has closed into a circle.
const LONGEST_ROUTE: usize = 256;

/// The native half of a kernel. Its methods are given the Python half as `kernel`.
pub struct Kernel {
    names: Vec<String>,
    /// The positions of the template parameters.
    templates: Vec<usize>,
    derived: Option<Derived>,
    /// What is compiled in place of the front end's IR.
    edited: Option<EditedIr>,
    table: Arc<Table>,
    /// Of the newest version.
    times: Mutex<Vec<(String, f64)>>,
}

impl Kernel {
    pub fn new(names: Vec<String>, mut templates: Vec<usize>, derived: Option<Derived>) -> Self {
        templates.retain(|&at| at < names.len());
        Self { names, templates, derived, edited: None, table: Arc::default(), times: Mutex::default() }
    }

    /// A kernel that takes its arguments as this one does, and runs other IR.
    pub fn with_ir(&self, ir: EditedIr) -> Self {
        Self { edited: Some(ir), ..Self::new(self.names.clone(), self.templates.clone(), self.derived.clone()) }
    }

    /// Each step of getting the newest version ready, and its seconds.
    pub fn times(&self) -> Vec<(String, f64)> {
        lock(&self.times).clone()
    }

    pub fn call<'py>(
        &self,
        session: &Session,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (bound, _on_stream);
        let arguments = if keywords.is_none_or(|keywords| keywords.is_empty()) && arguments.len() == self.names.len() {
            arguments
        } else {
            let (in_order, stream) = self.bind_with_stream(kernel, arguments, keywords)?;
            (bound, _on_stream) = (in_order, stream.map(|stream| OnStream::enter(stream, session)).transpose()?);
            &bound[..]
        };
        self.with_version(session, kernel, arguments, |call| run(kernel.py(), session, call))
    }

    /// Compiles the version that suits the arguments, unless there is one.
    pub fn prepare<'py>(
        &self,
        session: &Session,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
    ) -> PyResult<()> {
        self.with_version(session, kernel, arguments, |_| Ok(()))
    }

    /// A kernel that takes its arguments as this one does, and whose launches are recorded.
    pub fn recording(&self, derived: Derived) -> Self {
        Self::new(self.names.clone(), self.templates.clone(), Some(derived))
    }

    /// Keeps a call of a [`recording`](Self::recording) kernel, without running it.
    pub fn record<'py>(
        &self,
        session: &Session,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
    ) -> PyResult<RecordedLaunch> {
        self.with_version(session, kernel, arguments, |call| Ok(RecordedLaunch::new(call.version(), call)))
    }

    /// The front end's IR, for a device that is known by name or else for the session's.
    pub fn emit<'py>(
        &self,
        session: &Session,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        target: Option<&str>,
    ) -> PyResult<String> {
        let options = session.compiler_for(target)?;
        let request = Request { session, kernel, arguments, derived: self.derived.as_ref() };
        let (module, _) = session.as_if_on(target, || request.evaluate(&options, &request.trace()?, Reader::Person))?;
        lowering::in_background(kernel.py(), move || Ok(module.print(true)))
    }

    /// Finds or compiles the version that suits the arguments, and packs them for it.
    fn with_version<'py, T>(
        &self,
        session: &Session,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        work: impl Fn(&mut Call<'_, 'py>) -> PyResult<T>,
    ) -> PyResult<T> {
        let py = kernel.py();
        let keys = if self.templates.is_empty() { Keys::new() } else { self.keys(arguments, &mut Named::new())? };
        if let Some(newest) = self.table.newest(py, &keys)
            && newest.is_candidate(py, session, &keys)
            && let Ok(result) = Call::with(py, &newest, session, arguments, &work)?
        {
            return Ok(result);
        }
        self.with_other_version(session, kernel, arguments, &keys, &work)
    }

    /// Follows the route of the arguments. Where that ends in vain, it tries every version before it compiles one.
    #[inline(never)]
    fn with_other_version<'py, T>(
        &self,
        session: &Session,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        keys: &[Key],
        work: &impl Fn(&mut Call<'_, 'py>) -> PyResult<T>,
    ) -> PyResult<T> {
        let (py, mut route) = (kernel.py(), Route::default());
        let is_candidate = |version: &Arc<Specialisation>| version.is_candidate(py, session, keys);
        for _ in 0..LONGEST_ROUTE {
            let Some(version) = self.table.on_route(py, keys, route).filter(is_candidate) else { break };
            match Call::with(py, &version, session, arguments, work)? {
                Ok(result) => return Ok(result),
                Err(mismatch) => route = route.after(&version.plan, &mismatch)?,
            }
        }
        for version in self.table.all(py, keys).into_iter().rev().filter(is_candidate) {
            if let Ok(result) = Call::with(py, &version, session, arguments, work)? {
                self.table.set_route(py, route, &version);
                return Ok(result);
            }
        }
        let version = self.compile(kernel, arguments, session, route)?;
        let Ok(result) = Call::with(py, &version, session, arguments, work)? else {
            raise!(
                QuadrantsRuntimeError,
                "An argument of the kernel gives a different object each time that it is read"
            );
        };
        Ok(result)
    }

    /// The arguments in the order of the parameters, with the defaults filled in.
    pub fn bind<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        positional: &[Bound<'py, PyAny>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.bind_with_stream(kernel, positional, keywords).map(|(arguments, _)| arguments)
    }

    /// The same, and the driver's stream that `qd_stream` names.
    fn bind_with_stream<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        positional: &[Bound<'py, PyAny>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, Option<Stream>)> {
        let mut native = None;
        let mut keywords: Vec<(String, _)> = keywords
            .into_iter()
            .flatten()
            .map(|(name, value)| Ok((name.extract()?, value)))
            .collect::<PyResult<_>>()?;
        if let Some(position) = keywords.iter().position(|(name, _)| name == "qd_stream" && !self.names.contains(name))
        {
            let (py, stream) = (kernel.py(), keywords.remove(position).1);
            native = Bridge::get(py)?.call(py, "check_stream", (kernel, stream, self.derived.is_some()))?.extract()?;
        }
        let default = |name: &str| kernel.getattr("defaults")?.cast_into::<PyDict>()?.get_item(name);
        Ok((signature::bind(&self.names, positional.to_vec(), keywords, default)?, native))
    }

    fn keys<'py>(&self, arguments: &[Bound<'py, PyAny>], named: &mut Named<'py>) -> PyResult<Keys> {
        self.templates.iter().map(|&position| Key::of(&arguments[position], named)).collect()
    }

    fn compile<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        session: &Session,
        route: Route,
    ) -> PyResult<Arc<Specialisation>> {
        // The keys are those of the arguments as they are before the evaluation, which may change them.
        let mut named = Named::new();
        let keys = self.keys(arguments, &mut named)?;
        let (py, request) = (kernel.py(), Request { session, kernel, arguments, derived: self.derived.as_ref() });
        let _progress = Progress::start(kernel);
        let Built { mut plan, mut fixed_objects, tape_slot, executable, unfinished, recorded, mut times } =
            self.edited.as_ref().map_or_else(|| request.build(), |ir| request.build_from(ir))?;
        let (interface, gradient) = recorded.map(|recorded| (recorded.interface, recorded.gradient)).unzip();
        let (gradient, unfinished_gradient) = gradient.flatten().map(|own| (own.executable, own.unfinished)).unzip();
        let (program, gradient) = lowering::load(py, session, executable, gradient, &mut times)?;
        let quick = [unfinished.zip(Some(&program)), unfinished_gradient.flatten().zip(gradient.as_ref())];
        for (unfinished, program) in quick.into_iter().flatten() {
            unfinished.finish_later(py, session, program);
        }
        let recorded = interface.map(|interface| Recorded { interface, gradient });
        *lock(&self.times) = times;
        // A recorded launch keeps each array, so it has to look at them all.
        if recorded.is_none() {
            plan.find_frozen(py)?;
        }
        let is_gradient = self.derived.as_ref().is_some_and(|derived| derived.derivation == Derivation::Reverse);
        let tree_locks = TreeLocks::new(plan.trees.iter().filter_map(|tree| tree.storage.tree_lock.clone()));
        let result = Annotation::of(&match &plan.inferred_result {
            Some(text) => Bridge::get(py)?.call(py, "result_type", (text,))?,
            None => kernel.getattr("result_annotation")?,
        })?;
        let results = match &result.kind {
            _ if is_gradient => tape_slot.map_or(Results::Nothing, |_| Results::TapeWords),
            Kind::Any => Results::Nothing,
            Kind::Numbers(Some(dtype), shape) if shape.is_empty() => Results::Scalar(*dtype),
            _ => Results::Compound(result.object.clone().unbind(), result.scalars()),
        };
        fixed_objects.extend(named);
        let weak_references = self.table.weak_references(py, &keys, &fixed_objects)?;
        let version = Arc::new(Specialisation {
            session: session.number,
            keys,
            plan,
            program,
            has_run: false.into(),
            recorded,
            tape_slot,
            tree_locks,
            results,
            weak_references,
        });
        if version.plan.is_single_use {
            return Ok(version);
        }
        self.table.insert(py, Arc::clone(&version));
        self.table.set_route(py, route, &version);
        session.adopt(Arc::<Table>::downgrade(&self.table));
        version.plan.trees.iter().for_each(|tree| tree.storage.add_user(Arc::<Table>::downgrade(&self.table)));
        Ok(version)
    }
}

fn run<'py>(py: Python<'py>, session: &Session, call: &mut Call) -> PyResult<Bound<'py, PyAny>> {
    call.prepare()?;
    match call.results() {
        Results::Nothing => call.launch(Part::Kernel, &mut []).map(|()| py.None().into_bound(py)),
        Results::TapeWords => tape::launch(session, call, Part::Kernel).map(|()| py.None().into_bound(py)),
        declared => {
            let mut words = results::words_for(declared);
            call.launch(Part::Kernel, &mut words)?;
            results::to_python(py, declared, &words)
        }
    }
}
