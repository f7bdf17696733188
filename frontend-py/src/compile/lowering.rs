//! From the front end's IR to a loaded program. Each step runs on a thread of the compiler's, while the caller waits
//! without the GIL and answers Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use pyo3::prelude::*;
use qd_abi::Executable;
use qd_dialect::{Module, panic_message};
use qd_passes::worker::Job;
use qd_passes::{Derivation, FRONTEND, Options};
use qd_runtime::{Digest, Program};

use crate::bridge::{Bridge, raise};
use crate::session::{Caching, Session, device_error, lock};

/// How often a thread that waits for the compiler runs Python's signal handlers.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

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
        let outcome = py.detach(|| job.wait(SIGNAL_PERIOD));
        py.check_signals()?;
        if let Some(outcome) = outcome {
            job.finish();
            return internal(outcome);
        }
    }
}

/// Turns the module of a kernel into that of one derived from it.
pub fn derive(
    kernel: &Bound<PyAny>,
    mut module: Module,
    derivation: Derivation,
    options: &Options,
) -> PyResult<Module> {
    let (py, options) = (kernel.py(), options.clone());
    let derive = move || Ok(qd_passes::derive(&mut module, derivation, &options).map(|()| module));
    match in_background(py, derive)? {
        Ok(module) => Ok(module),
        Err(reason) => Err(PyErr::from_value(Bridge::get(py)?.call(py, "refusal", (kernel, reason.to_string()))?)),
    }
}

/// Compiles a module, or finds its code in the cache. Also returns the key of the code, if there is a cache.
pub fn lower(
    py: Python,
    session: &Session,
    module: Module,
    times: &mut Times,
) -> PyResult<(Executable, Option<Digest>)> {
    let (options, caching) = (session.compiler.clone(), session.caching.clone());
    let lower = move || {
        let mut times = Times::new();
        let mut compile = |module| {
            qd_passes::compile(module, FRONTEND, &options, &mut |stage, seconds| times.push((stage.into(), seconds)))
        };
        let code = match &caching {
            Some(caching) => through_cache(caching, module, compile).map(|(code, key)| (code, Some(key)))?,
            None => (compile(module)?, None),
        };
        Ok((code, times))
    };
    let (code, stages) = in_background(py, lower)?;
    times.extend(stages);
    Ok(code)
}

fn through_cache(
    caching: &Caching,
    module: Module,
    compile: impl FnOnce(Module) -> anyhow::Result<Executable>,
) -> anyhow::Result<(Executable, Digest)> {
    let text = module.print(qd_passes::reports_locations(module.top()));
    let key = Digest::of(&[caching.for_code.as_bytes(), text.as_bytes()]);
    let executable = match caching.cache.get::<Executable>(key) {
        Some(cached) if caching.is_checked => {
            anyhow::ensure!(
                format!("{:?}", compile(module)?) == format!("{cached:?}"),
                "the cache holds other code for the same IR"
            );
            cached
        }
        Some(cached) => cached,
        None => compile(module).inspect(|executable| caching.cache.put(key, executable))?,
    };
    Ok((executable, key))
}

/// The last step, in which a GPU's driver compiles too. It adds the time of all the steps to the session's.
pub fn load(py: Python, session: &Session, executable: Executable, times: &mut Times) -> PyResult<Program> {
    let (device, start) = (session.device.clone(), Instant::now());
    let program = match session.device.gpu() {
        Some(_) => in_background(py, move || device.load(&executable))?,
        // Linking takes about as long as starting a thread, which a warm start would do for nothing else.
        None => guarded(|| internal(device.load(&executable)))?,
    };
    times.push(("load".into(), start.elapsed().as_secs_f64()));
    *lock(&session.compile_seconds) += times.iter().map(|(_, seconds)| seconds).sum::<f64>();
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
