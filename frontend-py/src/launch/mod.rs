//! Calling a kernel: finding or compiling the version that suits the arguments, and running it.

pub mod build;
pub mod callable;
mod caller;
mod frozen;
mod lowering;
pub mod plan;
mod stored;
mod table;
pub mod tape;
pub mod turns;
mod unaligned;
pub mod view;

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use qd_abi::{Scalar, arguments};
use qd_dialect::Module;
use qd_passes::Derivation;
use smallvec::{SmallVec, smallvec};

use crate::annotation::{Annotation, Kind};
use crate::bridge::{Bridge, raise};
use crate::eval::{DERIVATIONS, evaluating};
use crate::key::{Key, Named};
use crate::numbers::Number;
use crate::session::{Session, lock};
use crate::signature;
use build::{Built, Request};
use plan::Packed;
use table::{Keys, Results, Specialisation, Table};
use tape::Tape;

/// The native half of a kernel. It does not hold the Python half, so it is part of no reference cycle.
#[pyclass(frozen, module = "quadrants._core")]
pub struct Launcher {
    names: Vec<String>,
    /// The positions of the template parameters.
    templates: Vec<usize>,
    derivation: Option<Derivation>,
    table: Arc<Table>,
    /// Of the newest version.
    times: Mutex<Vec<(String, f64)>>,
}

#[pymethods]
impl Launcher {
    #[new]
    fn new(names: Vec<String>, mut templates: Vec<usize>, partner: Option<&str>) -> Self {
        templates.retain(|&at| at < names.len());
        let derivation = DERIVATIONS.into_iter().find(|&(name, _)| Some(name) == partner).map(|known| known.1);
        Self { names, templates, derivation, table: Arc::default(), times: Mutex::default() }
    }

    #[pyo3(signature = (kernel, arguments, keywords, /))]
    fn launch<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.call(kernel, arguments.as_slice(), Some(keywords))
    }

    #[pyo3(signature = (kernel, arguments, keywords, /))]
    fn prepare<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<()> {
        let (arguments, session) = (self.bind(kernel, arguments.as_slice(), Some(keywords))?, Session::current()?);
        self.with_version(kernel, &arguments, &session, |_, _| Ok(()))
    }

    fn times(&self) -> Vec<(String, f64)> {
        lock(&self.times).clone()
    }

    #[pyo3(signature = (kernel, arguments, keywords, target, /))]
    fn emit<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
        target: Option<&str>,
    ) -> PyResult<String> {
        let (arguments, session) = (self.bind(kernel, arguments.as_slice(), Some(keywords))?, Session::current()?);
        let options = session.compiler_for(target)?;
        let request = Request { session: &session, kernel, arguments: &arguments, derivation: self.derivation };
        let (module, _) = session.as_if_on(target, || request.evaluate(&options, &request.trace()?))?;
        lowering::with_module(kernel.py(), module, |module| Ok(module.print(true)))
    }

    #[staticmethod]
    #[pyo3(signature = (target, /))]
    fn stages(target: Option<&str>) -> PyResult<Vec<&'static str>> {
        Ok(qd_passes::stages(&Session::current()?.compiler_for(target)?))
    }

    #[staticmethod]
    #[pyo3(signature = (source, target, stage, locations, /))]
    fn lower(py: Python, source: String, target: Option<&str>, stage: String, locations: bool) -> PyResult<String> {
        let options = Session::current()?.compiler_for(target)?;
        lowering::in_background(py, move || qd_passes::inspect(Module::parse(&source)?, &options, &stage, locations))
    }

    #[staticmethod]
    #[pyo3(signature = (source, target, /))]
    fn objects(py: Python, source: String, target: Option<&str>) -> PyResult<Vec<Vec<u8>>> {
        let options = Session::current()?.compiler_for(target)?;
        let compile =
            move || Ok(qd_passes::compile(Module::parse(&source)?, &options, &mut |_, _| {})?.objects().to_vec());
        lowering::in_background(py, compile)
    }
}

impl Launcher {
    fn call<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if evaluating() {
            raise!(QuadrantsSyntaxError, "Kernels cannot call other kernels; make the callee a @qd.func");
        }
        let (py, session) = (kernel.py(), Session::current()?);
        let bound;
        let arguments = if keywords.is_none_or(|keywords| keywords.is_empty()) && arguments.len() == self.names.len() {
            arguments
        } else {
            bound = self.bind(kernel, arguments, keywords)?;
            &bound[..]
        };
        self.with_version(kernel, arguments, &session, |version, packed| run(py, version, &session, packed))
    }

    /// Finds or compiles the version that suits the arguments, and packs them for it.
    fn with_version<'py, T>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        session: &Session,
        work: impl FnOnce(&Specialisation, &mut Packed<'py>) -> PyResult<T>,
    ) -> PyResult<T> {
        let (py, keys) = (kernel.py(), self.keys(arguments, &mut Named::new())?);
        for version in self.table.candidates(&keys).iter().flat_map(|bucket| bucket.iter()) {
            let mut packed = Packed::default();
            if version.keys == keys && version.is_alive(py) && version.plan.pack(py, arguments, &mut packed)? {
                return work(version, &mut packed);
            }
        }
        let (version, mut packed) = (self.compile(kernel, arguments, session)?, Packed::default());
        if !version.plan.pack(py, arguments, &mut packed)? {
            raise!(
                QuadrantsRuntimeError,
                "An argument of the kernel gives a different object each time that it is read"
            );
        }
        work(&version, &mut packed)
    }

    fn bind<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        positional: &[Bound<'py, PyAny>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut keywords: Vec<(String, _)> = keywords
            .into_iter()
            .flatten()
            .map(|(name, value)| Ok((name.extract()?, value)))
            .collect::<PyResult<_>>()?;
        if let Some(position) = keywords.iter().position(|(name, _)| name == "qd_stream" && !self.names.contains(name))
        {
            let (py, stream) = (kernel.py(), keywords.remove(position).1);
            Bridge::get(py)?.call(py, "check_stream", (kernel, stream, self.derivation.is_some()))?;
        }
        let default = |name: &str| kernel.getattr("defaults")?.cast_into::<PyDict>()?.get_item(name);
        signature::bind(&self.names, positional.to_vec(), keywords, default)
    }

    fn keys<'py>(&self, arguments: &[Bound<'py, PyAny>], named: &mut Named<'py>) -> PyResult<Keys> {
        self.templates.iter().map(|&position| Key::of(&arguments[position], named)).collect()
    }

    fn compile<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        session: &Session,
    ) -> PyResult<Arc<Specialisation>> {
        // The keys are those of the arguments as they are before the evaluation, which may change them.
        let mut named = Named::new();
        let keys = self.keys(arguments, &mut named)?;
        let (py, request) = (kernel.py(), Request { session, kernel, arguments, derivation: self.derivation });
        let Built { mut plan, mut fixed_objects, tape_slot, executable, mut times } = request.build()?;
        let program = lowering::load(py, session, executable, &mut times)?;
        *lock(&self.times) = times;
        plan.find_frozen(py)?;
        plan.sparse_trees = turns::SparseTrees::among(&plan.trees);
        let result = Annotation::of(&kernel.getattr("result_annotation")?)?;
        let results = match &result.kind {
            _ if self.derivation == Some(Derivation::Reverse) => tape_slot.map_or(Results::Nothing, Results::TapeWords),
            Kind::Any => Results::Nothing,
            Kind::Numbers(Some(dtype), shape) if shape.is_empty() => Results::Scalar(*dtype),
            _ => Results::Compound(result.object.clone().unbind(), result.scalars()),
        };
        fixed_objects.extend(named);
        let watched = self.table.watch(py, &keys, &fixed_objects)?;
        let version = Arc::new(Specialisation { session: session.number, keys, plan, program, results, watched });
        if version.plan.is_single_use {
            return Ok(version);
        }
        self.table.insert(Arc::clone(&version));
        session.adopt(Arc::<Table>::downgrade(&self.table));
        version.plan.trees.iter().for_each(|tree| tree.storage.add_user(Arc::<Table>::downgrade(&self.table)));
        Ok(version)
    }
}

fn run<'py>(
    py: Python<'py>,
    version: &Specialisation,
    session: &Session,
    packed: &mut Packed<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let dtypes = match &version.results {
        Results::Nothing => &[],
        Results::TapeWords(_) => &[Scalar::I64][..],
        Results::Scalar(dtype) => std::slice::from_ref(dtype),
        Results::Compound(_, dtypes) => &dtypes[..],
    };
    if version.plan.draws_random {
        packed.block[arguments::SEED] = session.next_seed();
    }
    unaligned::substitute(py, packed)?;
    let mut words: SmallVec<[u64; 4]> = smallvec![0; dtypes.len()];
    let mut launch = |packed: &mut Packed| {
        let block = &mut packed.block;
        let outcome = caller::detached(py, &packed.spans, |caller| {
            // SAFETY: the version's own plan packed the block. `packed` holds its arrays, and `session` their memory.
            version.plan.sparse_trees.in_turn(caller, || unsafe { version.program.launch(block, &mut words, caller) })
        });
        outcome.and(packed.write_back()).map(|()| words.first().copied().unwrap_or(0))
    };
    if let Results::TapeWords(slot) = version.results {
        return Tape::lend(session, slot, packed, launch).map(|()| py.None().into_bound(py));
    }
    launch(packed)?;
    let mut numbers = words.iter().zip(dtypes).map(|(&bits, &dtype)| Number::from_bits(bits, dtype).to_python(py));
    match &version.results {
        Results::Compound(annotation, _) => {
            Bridge::get(py)?.call(py, "build_result", (annotation, numbers.collect::<PyResult<Vec<_>>>()?))
        }
        _ => numbers.next().unwrap_or_else(|| Ok(py.None().into_bound(py))),
    }
}
