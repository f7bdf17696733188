//! The native part of a field or an ndarray. `exports::indexed` has its methods.

use std::sync::OnceLock;

use pyo3::prelude::*;

use super::array::Array;

/// A subclass has an `_array`, and methods that accept more forms of index and value and explain the rest.
#[pyclass(frozen, subclass, module = "quadrants._core")]
#[derive(Default)]
pub struct Indexed {
    /// The `_array` of an ndarray that is no view, once a launch has looked it up. It is never replaced.
    pub whole_ndarray: OnceLock<Py<Array>>,
}
