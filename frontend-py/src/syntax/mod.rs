//! A function's syntax tree. It is converted from Python's once, and never changes.

mod convert;
mod names;
mod operators;
mod tree;

use pyo3::prelude::*;
use pyo3::types::PyString;

pub use operators::{Binary, Unary};
pub use tree::*;

#[pymethods]
impl Definition {
    #[new]
    fn new(node: &Bound<PyAny>, parameters: Vec<Bound<PyString>>, class_name: &str) -> PyResult<Self> {
        convert::definition(node, &parameters, class_name)
    }
}
