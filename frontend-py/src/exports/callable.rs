//! What makes a kernel, and one that is bound to an object, callable with no Python frame in between.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use smallvec::SmallVec;

use super::launcher::Launcher;

static IS_DIRECT: AtomicBool = AtomicBool::new(false);

#[pyfunction]
#[pyo3(signature = (allowed, /))]
pub fn allow_direct_launches(allowed: bool) {
    IS_DIRECT.store(allowed, Relaxed);
}

#[pyclass(frozen, subclass, module = "quadrants._core")]
#[derive(Default)]
pub struct Callable {
    launcher: OnceLock<Py<Launcher>>,
}

fn call<'py>(
    kernel: &Bound<'py, Callable>,
    arguments: &[Bound<'py, PyAny>],
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, known) = (kernel.py(), &kernel.get().launcher);
    if !IS_DIRECT.load(Relaxed) {
        return kernel.call_method(intern!(py, "_launch"), PyTuple::new(py, arguments)?, keywords);
    }
    let launcher = match known.get() {
        Some(launcher) => launcher,
        None => {
            let launcher = kernel.call_method0(intern!(py, "launcher"))?.cast_into::<Launcher>()?;
            known.get_or_init(|| launcher.unbind())
        }
    };
    launcher.get().call(kernel.as_any(), arguments, keywords)
}

#[pymethods]
impl Callable {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<PyTuple>, _keywords: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        call(this, arguments.as_slice(), keywords)
    }

    fn __get__<'py>(
        this: &Bound<'py, Self>,
        instance: &Bound<'py, PyAny>,
        _owner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if instance.is_none() {
            return Ok(this.clone().into_any());
        }
        Ok(Bound::new(this.py(), BoundCallable { kernel: this.clone().unbind(), instance: instance.clone().unbind() })?
            .into_any())
    }
}

/// Its attributes are those of what the kernel's `_bind` returns.
#[pyclass(frozen, module = "quadrants._core")]
pub struct BoundCallable {
    kernel: Py<Callable>,
    instance: Py<PyAny>,
}

#[pymethods]
impl BoundCallable {
    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        let all: SmallVec<[_; 8]> = std::iter::once(self.instance.bind(py).clone()).chain(arguments.iter()).collect();
        call(self.kernel.bind(py), &all, keywords)
    }

    fn __getattr__<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        self.kernel.bind(name.py()).call_method1("_bind", (&self.instance,))?.getattr(name)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let name = self.kernel.bind(py).getattr("name")?;
        (py.import("builtins")?.getattr("getattr")?, (&self.instance, name)).into_pyobject(py)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.kernel)?;
        visit.call(&self.instance)
    }
}
