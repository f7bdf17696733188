//! Allocates arrays in the current session.

use pyo3::prelude::*;

use super::session::current;
use crate::storage::{self, Array, FieldSpec};

#[pyfunction]
pub fn allocate_ndarray(
    py: Python,
    dtype: &str,
    shape: Vec<i64>,
    element_shape: Vec<i64>,
    order: Vec<usize>,
) -> PyResult<Array> {
    storage::allocate_ndarray(&current(py)?, dtype, shape, element_shape, order)
}

#[pyfunction]
pub fn allocate_tree(root: &Bound<PyAny>, fields: Vec<FieldSpec>, budget: i64) -> PyResult<Vec<Array>> {
    storage::allocate_tree(&current(root.py())?, root, fields, budget)
}
