//! A kernel's launcher, as Python sees it.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use qd_passes::{Derivation, FRONTEND, Recording, parse};

use super::recorded::Launch;
use super::session::current;
use crate::bridge::raise;
use crate::compile::edited::EditedIr;
use crate::compile::lowering;
use crate::eval::{DERIVATIONS, Derived};
use crate::launch::Kernel;
use crate::session::scope::evaluating;

/// The native half of a kernel. It does not hold the Python half, so it is part of no reference cycle.
#[pyclass(frozen, module = "quadrants._core")]
pub struct Launcher(Kernel);

#[inline]
fn refuse_nested_launch() -> PyResult<()> {
    if evaluating() {
        raise!(QuadrantsSyntaxError, "Kernels cannot call other kernels; make the callee a @qd.func");
    }
    Ok(())
}

impl Launcher {
    pub fn call<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &[Bound<'py, PyAny>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        refuse_nested_launch()?;
        self.0.call(&*current(kernel.py())?, kernel, arguments, keywords)
    }
}

#[pymethods]
impl Launcher {
    #[new]
    fn new(names: Vec<String>, templates: Vec<usize>, shadow: Option<&str>) -> Self {
        let known = DERIVATIONS.into_iter().find(|&(name, _)| Some(name) == shadow);
        let derived =
            known.map(|(name, derivation)| Derived { derivation, shadows: vec![name.into()], is_deterministic: false });
        Self(Kernel::new(names, templates, derived))
    }

    #[pyo3(signature = (shadows, tangents, has_gradient, is_repeatable, is_deterministic=false, /))]
    fn recording(
        &self,
        shadows: Vec<String>,
        tangents: u32,
        has_gradient: bool,
        is_repeatable: bool,
        is_deterministic: bool,
    ) -> PyResult<Self> {
        let is_validated = shadows.first().is_some_and(|name| name == "marks");
        let derivation = Derivation::Recorded(Recording { tangents, has_gradient, is_validated, is_repeatable });
        if Some(shadows.len() + usize::from(!is_validated)) != 1usize.checked_shl(derivation.order()) {
            return Err(PyValueError::new_err("Each order of derivatives doubles the number of arrays"));
        }
        Ok(Self(self.0.recording(Derived { derivation, shadows, is_deterministic })))
    }

    #[pyo3(signature = (kernel, arguments, keywords, /))]
    fn record<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Launch> {
        refuse_nested_launch()?;
        let arguments = self.0.bind(kernel, arguments.as_slice(), Some(keywords))?;
        self.0.record(&*current(kernel.py())?, kernel, &arguments).map(Launch)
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
        let arguments = self.0.bind(kernel, arguments.as_slice(), Some(keywords))?;
        self.0.prepare(&*current(kernel.py())?, kernel, &arguments)
    }

    fn times(&self) -> Vec<(String, f64)> {
        self.0.times()
    }

    #[pyo3(signature = (kernel, arguments, keywords, target, /))]
    fn emit<'py>(
        &self,
        kernel: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
        target: Option<&str>,
    ) -> PyResult<String> {
        let arguments = self.0.bind(kernel, arguments.as_slice(), Some(keywords))?;
        self.0.emit(&*current(kernel.py())?, kernel, &arguments, target)
    }

    #[pyo3(signature = (source, after, /))]
    fn with_ir(&self, source: String, after: String) -> Self {
        Self(self.0.with_ir(EditedIr { source, after }))
    }

    #[staticmethod]
    #[pyo3(signature = (target, /))]
    fn stages(py: Python, target: Option<&str>) -> PyResult<Vec<&'static str>> {
        Ok(qd_passes::stage_names(&current(py)?.compiler_for(target)?))
    }

    #[staticmethod]
    #[pyo3(signature = (source, target, stage, locations, /))]
    fn lower(py: Python, source: String, target: Option<&str>, stage: String, locations: bool) -> PyResult<String> {
        let options = current(py)?.compiler_for(target)?;
        lowering::in_background(py, move || qd_passes::inspect(parse(&source)?, &options, &stage, locations))
    }

    #[staticmethod]
    #[pyo3(signature = (source, target, /))]
    fn objects(py: Python, source: String, target: Option<&str>) -> PyResult<Vec<Vec<u8>>> {
        let options = current(py)?.compiler_for(target)?;
        let compile =
            move || Ok(qd_passes::compile(parse(&source)?, FRONTEND, &options, &mut |_, _| {})?.objects().to_vec());
        lowering::in_background(py, compile)
    }
}
