//! What a kernel returns, as words and as a Python object.

use pyo3::prelude::*;
use qd_abi::Scalar;
use smallvec::{SmallVec, smallvec};

use super::table::Results;
use crate::bridge::Bridge;
use crate::numbers::Number;

fn dtypes(results: &Results) -> &[Scalar] {
    match results {
        Results::Nothing | Results::TapeWords => &[],
        Results::Scalar(dtype) => std::slice::from_ref(dtype),
        Results::Compound(_, dtypes) => dtypes,
    }
}

/// Room for a launch to leave them in.
#[inline]
pub fn words_for(results: &Results) -> SmallVec<[u64; 4]> {
    smallvec![0; dtypes(results).len()]
}

pub fn to_python<'py>(py: Python<'py>, results: &Results, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    let mut numbers =
        words.iter().zip(dtypes(results)).map(|(&bits, &dtype)| Number::from_bits(bits, dtype).to_python(py));
    match results {
        Results::Compound(annotation, _) => {
            Bridge::get(py)?.call(py, "build_result", (annotation, numbers.collect::<PyResult<Vec<_>>>()?))
        }
        _ => numbers.next().unwrap_or_else(|| Ok(py.None().into_bound(py))),
    }
}
