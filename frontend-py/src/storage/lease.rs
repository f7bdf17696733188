//! Device memory on loan to another library.

use pyo3::prelude::*;
use qd_runtime::Allocation;

use crate::bridge::scalar_named;
use crate::sys::dlpack::{self, Strided};

/// A whole allocation, which this keeps alive beyond its session.
#[pyclass(frozen, module = "quadrants._core")]
pub struct Lease(Allocation);

impl From<Allocation> for Lease {
    fn from(allocation: Allocation) -> Self {
        allocation.lend();
        Self(allocation)
    }
}

#[pymethods]
impl Lease {
    #[getter]
    fn address(&self) -> u64 {
        self.0.address()
    }

    #[pyo3(signature = (device, dtype, offset, axes, flags, /))]
    fn capsule<'py>(
        &self,
        py: Python<'py>,
        device: [i32; 2],
        dtype: &str,
        offset: u64,
        axes: Vec<(i64, i64)>,
        flags: Option<u64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        dlpack::export(py, &self.0, device, &Strided { dtype: scalar_named(dtype)?, offset, axes }, flags)
    }
}
