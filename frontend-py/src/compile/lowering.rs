//! From the front end's IR to a loaded program. Each step runs on a thread of the compiler's, while the caller waits
//! without the GIL and answers Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use anyhow::anyhow;
use pyo3::prelude::*;
use qd_abi::Executable;
use qd_dialect::{Module, panic_message};
use qd_passes::worker::Job;
use qd_passes::{FRONTEND, Options, Tiers};
use qd_runtime::{Digest, Program};

use super::tiers::Unfinished;
use crate::bridge::{Bridge, raise};
use crate::progress::Progress;
use crate::session::shutdown::SIGNAL_PERIOD;
use crate::session::{Caching, Session, device_error};

/// Each step that was taken, and its seconds.
pub type Times = Vec<(String, f64)>;

/// Runs `work` on a thread of the compiler's. If a signal handler raises, the work is left to stop by itself.
pub fn in_background<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    // A job starts and finishes under the GIL, which keeps a fork away from the list of threads.
    let mut job = internal(Job::start(work))?;
    loop {
        Progress::tick(py, "generating code")?;
        let outcome = py.detach(|| job.wait(SIGNAL_PERIOD));
        py.check_signals()?;
        if let Some(outcome) = outcome {
            job.finish();
            return internal(outcome);
        }
    }
}

/// Derives something from the module of a kernel. An error of `derive` says why the kernel cannot be differentiated.
pub fn unless_refused<T: Send + 'static>(
    kernel: &Bound<PyAny>,
    derive: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let py = kernel.py();
    match in_background(py, move || Ok(derive()))? {
        Ok(derived) => Ok(derived),
        Err(reason) => Err(PyErr::from_value(Bridge::get(py)?.call(py, "refusal", (kernel, reason.to_string()))?)),
    }
}

pub struct Lowered {
    pub executable: Executable,
    /// That of the code, if there is a cache.
    pub key: Option<Digest>,
    /// If the executable has quick code.
    pub unfinished: Option<Unfinished>,
}

/// Compiles a module, or finds its code in the cache.
pub fn lower(py: Python, session: &Session, module: Module, times: &mut Times) -> PyResult<Lowered> {
    let (options, tiers, caching) = (session.compiler.clone(), session.tiers, session.caching.clone());
    let lower = move || {
        let mut times = Times::new();
        let lowered = through_cache(module, &options, tiers, caching, &mut |stage, seconds| {
            times.push((stage.into(), seconds));
        })?;
        Ok((lowered, times))
    };
    let (lowered, stages) = in_background(py, lower)?;
    times.extend(stages);
    Ok(lowered)
}

fn through_cache(
    module: Module,
    options: &Options,
    tiers: Tiers,
    caching: Option<Arc<Caching>>,
    timed: &mut dyn FnMut(&str, f64),
) -> anyhow::Result<Lowered> {
    let text = || module.print(qd_passes::reports_locations(module.top()));
    let key = caching.as_ref().map(|caching| caching.key_of_code(&text()));
    let entry = caching.as_ref().zip(key);
    if let Some((caching, key)) = entry
        && let Some(cached) = caching.cache.get::<Executable>(key)
    {
        if caching.is_checked {
            let compiled = qd_passes::compile(module, FRONTEND, options, timed)?;
            anyhow::ensure!(
                format!("{compiled:?}") == format!("{cached:?}"),
                "the cache holds other code for the same IR"
            );
        }
        return Ok(Lowered { executable: cached, key: Some(key), unfinished: None });
    }
    let objects = caching.clone().map(|caching| caching as _);
    let (executable, code) = qd_passes::compile_in_tiers(module, FRONTEND, options, tiers, objects, timed)?;
    if let (Some((caching, key)), None) = (entry, &code) {
        caching.cache.put(key, &executable);
    }
    Ok(Lowered { executable, key, unfinished: code.map(|code| Unfinished { code, key }) })
}

/// The last step, in which a GPU's driver compiles too. It adds the time of all the steps to the session's.
pub fn load(
    py: Python,
    session: &Session,
    executable: Executable,
    gradient: Option<Executable>,
    times: &mut Times,
) -> PyResult<(Program, Option<Program>)> {
    let (device, start) = (session.device.clone(), Instant::now());
    let load = move || Ok((device.load(&executable)?, gradient.map(|gradient| device.load(&gradient)).transpose()?));
    let program = match session.device.gpu() {
        Some(_) => in_background(py, load)?,
        // Linking takes about as long as starting a thread, which a warm start would do for nothing else.
        None => guarded(|| internal(load()))?,
    };
    times.push(("load".into(), start.elapsed().as_secs_f64()));
    session.count_steps(times);
    Ok(program)
}

fn internal<T>(outcome: anyhow::Result<T>) -> PyResult<T> {
    outcome.or_else(|error| match error.downcast() {
        Ok(error) => Err(device_error(error)),
        Err(error) => raise!(QuadrantsCompilationError, "The compiler failed on this kernel: {error:#}"),
    })
}

/// Makes a panic an ordinary exception.
pub fn guarded<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| internal(Err(anyhow!("{}", panic_message(&*panic)))))
}
