//! A recorded launch, as Python sees it.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use qd_passes::IndexBox;
use qd_runtime::Allocation;

use super::session::current;
use crate::launch::{Placement, RecordedLaunch, register_with_xla};
use crate::storage::Array;

#[pyclass(module = "quadrants._core")]
pub struct Launch(pub RecordedLaunch);

fn memory_of(log: Option<&Bound<Array>>) -> PyResult<Option<Allocation>> {
    log.map(|log| log.get().storage.allocation()).transpose()
}

fn box_to_python<'py>(py: Python<'py>, indices: Option<IndexBox>) -> PyResult<Option<[Bound<'py, PyTuple>; 2]>> {
    indices.map(|(first, end)| Ok([PyTuple::new(py, first)?, PyTuple::new(py, end)?])).transpose()
}

#[pymethods]
impl Launch {
    #[getter]
    fn has_gradient(&self) -> bool {
        self.0.has_gradient()
    }

    #[getter]
    fn returns_derivative(&self) -> bool {
        self.0.interface().effects.returns_derivative
    }

    #[getter]
    fn version(&self) -> usize {
        self.0.version_number()
    }

    #[getter]
    fn seed(&mut self) -> Option<u64> {
        self.0.seed().copied()
    }

    #[pyo3(signature = (seed, /))]
    fn reseed(&mut self, seed: u64) {
        self.0.seed().into_iter().for_each(|own| *own = seed);
    }

    fn survey<'py>(&self, py: Python<'py>) -> PyResult<(Vec<Bound<'py, PyTuple>>, Option<u64>)> {
        let (arrays, log_words) = self.0.survey(py);
        let mut described = Vec::new();
        for (object, label, boxes, effects) in arrays {
            let [reads, writes, needs] = boxes.map(|indices| box_to_python(py, indices));
            let pair = |halves: Option<[Bound<'py, PyTuple>; 2]>| halves.map(|[first, end]| (first, end));
            let flags = (effects.activates, effects.deactivates, effects.needs_cells, effects.drops_derivative);
            described.push((object, label, pair(reads?), pair(writes?), pair(needs?), flags).into_pyobject(py)?);
        }
        Ok((described, log_words))
    }

    #[pyo3(signature = (log, words, is_repeat, /))]
    fn run<'py>(
        &mut self,
        py: Python<'py>,
        log: Option<&Bound<Array>>,
        words: Option<u64>,
        is_repeat: bool,
    ) -> PyResult<Bound<'py, PyTuple>> {
        self.0.run(py, &*current(py)?, memory_of(log)?, (words, is_repeat))
    }

    #[pyo3(signature = (log, /))]
    fn differentiate(&self, py: Python, log: Option<&Bound<Array>>) -> PyResult<()> {
        self.0.differentiate(py, &*current(py)?, memory_of(log)?)
    }

    #[pyo3(signature = (arrays, /))]
    fn register_with_xla(&self, py: Python, arrays: Vec<(Bound<PyAny>, Placement)>) -> PyResult<u64> {
        register_with_xla(py, &current(py)?, &self.0, &arrays)
    }
}
