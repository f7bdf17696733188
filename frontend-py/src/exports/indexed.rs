//! Indexing of a field or ndarray with no Python frame in between. While a kernel is evaluated, it is an operation of
//! that kernel.

use pyo3::exceptions::{PyIndexError, PyOverflowError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::eval::subscript_in_kernel;
use crate::session::scope::evaluating;
use crate::storage::Array;

/// A subclass has an `_array`, and methods that accept more forms of index and value and explain the rest.
#[pyclass(frozen, subclass, module = "quadrants._core")]
pub struct Indexed;

/// An array of the Python backend gives a `TypeError`.
fn array_of<'py>(this: &Bound<'py, Indexed>) -> PyResult<Bound<'py, Array>> {
    Ok(this.getattr(intern!(this.py(), "_array"))?.cast_into()?)
}

fn is_unusual(py: Python, error: &PyErr) -> bool {
    error.is_instance_of::<PyTypeError>(py)
        || error.is_instance_of::<PyIndexError>(py)
        || error.is_instance_of::<PyOverflowError>(py)
}

#[pymethods]
impl Indexed {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<PyTuple>, _keywords: Option<&Bound<PyDict>>) -> Self {
        Self
    }

    fn __getitem__<'py>(this: &Bound<'py, Self>, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if evaluating() {
            let element = subscript_in_kernel(this.clone().into_any().unbind(), key.clone().unbind(), None)?;
            return Ok(element.into_bound(this.py()));
        }
        match array_of(this).and_then(|array| Array::get(&array, key)) {
            Err(error) if is_unusual(this.py(), &error) => this.call_method1("_get_any", (key,)),
            result => result,
        }
    }

    fn __setitem__(this: &Bound<Self>, key: &Bound<PyAny>, value: &Bound<PyAny>) -> PyResult<()> {
        if evaluating() {
            let (array, value) = (this.clone().into_any().unbind(), Some(value.clone().unbind()));
            return subscript_in_kernel(array, key.clone().unbind(), value).map(drop);
        }
        match array_of(this).and_then(|array| Array::set(&array, key, value)) {
            Err(error) if is_unusual(this.py(), &error) => this.call_method1("_set_any", (key, value)).map(drop),
            result => result,
        }
    }

    /// There is no native state, which `copy` and `pickle` cannot know unless this is defined.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> Bound<'py, PyTuple> {
        PyTuple::empty(py)
    }
}
