//! Calling a kernel: finding or compiling the version that suits the arguments, and running it.

mod caller;
pub mod plan;
mod table;
pub mod tape;
pub mod view;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use qd_abi::{Scalar, arguments};
use qd_dialect::Module;
use qd_passes::Derivation;
use smallvec::{SmallVec, smallvec};

use crate::annotation::Kind;
use crate::bridge::{Bridge, raise};
use crate::eval::{DERIVATIONS, Evaluation, evaluate_kernel};
use crate::key::Key;
use crate::numbers::Number;
use crate::session::{Session, device_error};
use crate::signature;
use caller::PythonCaller;
use plan::Packed;
use table::{Results, Specialisation, Table};
use tape::Tape;

/// The native half of a kernel. It does not hold the Python half, so it is part of no reference cycle.
#[pyclass(frozen, module = "quadrants._core")]
pub struct Launcher {
    names: Vec<String>,
    /// The positions of the template parameters.
    templates: Vec<usize>,
    derivation: Option<Derivation>,
    table: Arc<Table>,
}

#[pymethods]
impl Launcher {
    #[new]
    fn new(names: Vec<String>, mut templates: Vec<usize>, partner: Option<&str>) -> Self {
        templates.retain(|&at| at < names.len());
        let derivation = DERIVATIONS.into_iter().find(|&(name, _)| Some(name) == partner).map(|known| known.1);
        Self { names, templates, derivation, table: Arc::default() }
    }

    #[pyo3(signature = (kernel, arguments, keywords, /))]
    fn launch<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, session, bound);
        (py, session) = (kernel.py(), Session::current()?);
        let arguments = if keywords.is_empty() && arguments.len() == self.names.len() {
            arguments.as_slice()
        } else {
            bound = self.bind(kernel, arguments, keywords)?;
            &bound[..]
        };
        let keys = self.keys(arguments, &mut |_| {})?;
        for version in self.table.candidates(&keys).iter().flat_map(|bucket| bucket.iter()) {
            let mut packed = Packed::default();
            if version.keys == keys && version.is_alive(py) && version.plan.pack(py, arguments, &mut packed)? {
                return run(py, version, &session, &mut packed);
            }
        }
        let (version, mut packed) = (self.compile(kernel, arguments, &session)?, Packed::default());
        if !version.plan.pack(py, arguments, &mut packed)? {
            raise!(
                QuadrantsRuntimeError,
                "An argument of the kernel gives a different object each time that it is read"
            );
        }
        run(py, &version, &session, &mut packed)
    }

    #[pyo3(signature = (kernel, arguments, keywords, target, /))]
    fn emit<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
        target: Option<&str>,
    ) -> PyResult<String> {
        let (arguments, session) = (self.bind(kernel, arguments, keywords)?, Session::current()?);
        let (mut module, options) = (Module::empty(), session.compiler_for(target)?);
        session.as_if_on(target, || self.evaluate(&mut module, &session, &options, kernel, &arguments).map(drop))?;
        Ok(module.print(true))
    }

    #[staticmethod]
    #[pyo3(signature = (target, /))]
    fn stages(target: Option<&str>) -> PyResult<Vec<&'static str>> {
        internal(qd_passes::stages(&Session::current()?.compiler_for(target)?))
    }

    #[staticmethod]
    #[pyo3(signature = (source, target, stage, locations, /))]
    fn lower(py: Python, source: &str, target: Option<&str>, stage: &str, locations: bool) -> PyResult<String> {
        let options = Session::current()?.compiler_for(target)?;
        guarded(|| internal(py.detach(|| qd_passes::inspect(Module::parse(source)?, &options, stage, locations))))
    }

    #[staticmethod]
    #[pyo3(signature = (source, target, /))]
    fn objects(py: Python, source: &str, target: Option<&str>) -> PyResult<Vec<Vec<u8>>> {
        let options = Session::current()?.compiler_for(target)?;
        let compile = || Ok(qd_passes::compile(Module::parse(source)?, &options)?.objects().to_vec());
        guarded(|| internal(py.detach(compile)))
    }
}

impl Launcher {
    fn bind<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        positional: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let keywords = keywords.iter().map(|(name, value)| Ok((name.extract()?, value))).collect::<PyResult<_>>()?;
        let default = |name: &str| kernel.getattr("defaults")?.cast_into::<PyDict>()?.get_item(name);
        signature::bind(&self.names, positional.iter().collect(), keywords, default)
    }

    fn keys<'py>(
        &self,
        arguments: &[Bound<'py, PyAny>],
        by_identity: &mut impl FnMut(&Bound<'py, PyAny>),
    ) -> PyResult<Vec<Key>> {
        self.templates.iter().map(|&position| Key::of(&arguments[position], by_identity)).collect()
    }

    /// Fills an empty module with the kernel, or with the one that is derived from it.
    fn evaluate<'py>(
        &self,
        module: &mut Module,
        session: &Session,
        options: &qd_passes::Options,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
    ) -> PyResult<Evaluation<'py>> {
        guarded(|| {
            let (py, evaluation) = (kernel.py(), evaluate_kernel(module, session, kernel, arguments, self.derivation)?);
            if let Some(Err(reason)) = self.derivation.map(|derivation| qd_passes::derive(module, derivation, options))
            {
                return Err(PyErr::from_value(Bridge::get(py)?.call(py, "refusal", (kernel, reason.to_string()))?));
            }
            Ok(evaluation)
        })
    }

    fn compile<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        session: &Session,
    ) -> PyResult<Arc<Specialisation>> {
        /// The module stays on this thread; it only has to pass `detach`'s test for Python objects.
        struct Detached(Module);
        // SAFETY: see above.
        unsafe impl Send for Detached {}

        let (py, mut module) = (kernel.py(), Detached(Module::empty()));
        let Evaluation { plan, mut fixed_objects, result } =
            self.evaluate(&mut module.0, session, &session.compiler, kernel, arguments)?;
        let tape_slot = qd_passes::tape_slot(module.0.top());
        let build = || {
            let module = module;
            session.device.load(&qd_passes::compile(module.0, &session.compiler)?)
        };
        let program = guarded(|| internal(py.detach(build)))?;
        let keys = self.keys(arguments, &mut |object| fixed_objects.push(object.clone()))?;
        let results = match &result.kind {
            _ if self.derivation == Some(Derivation::Reverse) => tape_slot.map_or(Results::Nothing, Results::TapeWords),
            Kind::Any => Results::Nothing,
            Kind::Numbers(Some(dtype), shape) if shape.is_empty() => Results::Scalar(*dtype),
            _ => Results::Compound(result.object.clone().unbind(), result.scalars()),
        };
        let watched = self.table.watch(py, &keys, &fixed_objects)?;
        let version = Arc::new(Specialisation { session: session.number, keys, plan, program, results, watched });
        self.table.insert(Arc::clone(&version));
        session.adopt(Arc::<Table>::downgrade(&self.table));
        version.plan.trees.iter().for_each(|tree| tree.storage.add_user(Arc::<Table>::downgrade(&self.table)));
        Ok(version)
    }
}

fn internal<T>(outcome: anyhow::Result<T>) -> PyResult<T> {
    outcome.or_else(|error| match error.downcast() {
        Ok(error) => Err(device_error(error)),
        Err(error) => raise!(QuadrantsCompilationError, "The compiler failed on this kernel: {error:#}"),
    })
}

/// Makes a panic an ordinary exception.
fn guarded<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let reason = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        internal(Err(anyhow::anyhow!("{}", reason.unwrap_or("a panic"))))
    })
}

fn run<'py>(
    py: Python<'py>,
    version: &Specialisation,
    session: &Session,
    packed: &mut Packed,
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
    let mut words: SmallVec<[u64; 4]> = smallvec![0; dtypes.len()];
    let mut launch = |packed: &mut Packed| {
        let (caller, block) = (PythonCaller::new(&packed.spans), &mut packed.block);
        // SAFETY: the version's own plan packed the block. `packed` holds its arrays, and `session` their memory.
        let outcome = py.detach(|| unsafe { version.program.launch(block, &mut words, &caller) });
        caller.finish(py, outcome).map(|()| words.first().copied().unwrap_or(0))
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
