//! The parts of an exported library, which `quadrants._export` links.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qd_abi::{Architecture, Exported};

use super::session::current;
use crate::bridge::raise;
use crate::compile::lowering::in_background;

#[pyclass(frozen, get_all, module = "quadrants._core")]
pub struct ExportedKernel {
    /// A `qd_abi::signature::Signature`, as JSON.
    signature: String,
    /// A `qd_abi::Exported`, as the library's runtime reads it.
    description: Vec<u8>,
    /// Each object file, and the symbol that says all that is in it.
    objects: Vec<(String, Vec<u8>)>,
    /// The symbols of the tasks' functions, in the order of the library's table.
    functions: Vec<String>,
    messages: Vec<String>,
    is_profiled: bool,
}

#[pyfunction]
#[pyo3(signature = (source, target, /))]
pub fn export_kernel(py: Python, source: String, target: &str) -> PyResult<ExportedKernel> {
    let options = qd_passes::Options { verify: true, ..options_for(py, target)? };
    let export = move || Ok(qd_passes::parse(&source).and_then(|module| qd_passes::export(module, &options)));
    match in_background(py, export)? {
        Ok((exported, messages)) => Ok(take_apart(exported, messages)),
        Err(error) => raise!(QuadrantsCompilationError, "{error:#}"),
    }
}

fn take_apart(mut exported: Exported, messages: Vec<String>) -> ExportedKernel {
    let artefact = &mut exported.artefact;
    let symbols = std::mem::take(&mut artefact.functions).into_iter().map(|function| function.symbol);
    let functions = artefact.tasks.iter().flat_map(|task| [Some(task.run.clone()), task.count.clone()]).flatten();
    ExportedKernel {
        functions: functions.collect(),
        objects: symbols.zip(std::mem::take(&mut artefact.objects)).collect(),
        is_profiled: !artefact.schedule.origins.is_empty(),
        signature: serde_json::to_string(&exported.signature).expect("it is plain data"),
        description: postcard::to_stdvec(&exported).expect("it is plain data"),
        messages,
    }
}

/// The architecture of a target, its runtime, which is empty if this build has none, and whether it has vector math.
#[pyfunction]
#[pyo3(signature = (target, /))]
pub fn export_runtime(py: Python, target: &str) -> PyResult<(&'static str, &'static [u8], bool)> {
    let cpu = options_for(py, target)?.cpu;
    let object: &[u8] = match cpu.architecture {
        Architecture::X86_64 => include_bytes!(concat!(env!("OUT_DIR"), "/runtime-x86_64.o")),
        Architecture::Aarch64 => include_bytes!(concat!(env!("OUT_DIR"), "/runtime-aarch64.o")),
    };
    Ok((cpu.architecture.name(), object, cpu.vector_math.is_some()))
}

fn options_for(py: Python, target: &str) -> PyResult<qd_passes::Options> {
    let options = current(py)?.compiler_for(Some(target))?;
    if options.gpu.is_some() {
        return Err(PyValueError::new_err(format!("Only code for a CPU can be exported, and {target:?} is a GPU")));
    }
    Ok(options)
}
