//! One run of the device, from `qd.init` to `qd.reset`.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use qd_abi::gpu::Gpu;
use qd_abi::{Limits, Scalar};
use qd_runtime::{CpuDevice, Device, Error, GpuDevice, Timing};

use crate::bridge::{errors, raise, scalar_named};
use crate::launch::build::Caching;

static CURRENT: Mutex<Option<Arc<Session>>> = Mutex::new(None);
/// Counts starts and stops. A handle is alive while this is the number of its session.
static NUMBER: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The limits of another device than the session's, while a kernel is evaluated for that one.
    static FOREIGN_LIMITS: Cell<Option<Limits>> = const { Cell::new(None) };
}

pub fn device_error(error: Error) -> PyErr {
    match error {
        Error::OutOfMemory => PyMemoryError::new_err("The device is out of memory"),
        Error::Driver(reason) => errors::QuadrantsRuntimeError::new_err(format!("The GPU's driver failed: {reason}")),
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    /// The API to run on, such as `vulkan`, in place of the CPU.
    pub gpu: Option<String>,
    #[pyo3(from_py_with = scalar)]
    pub default_fp: Scalar,
    #[pyo3(from_py_with = scalar)]
    pub default_ip: Scalar,
    pub fast_math: bool,
    pub debug: bool,
    pub check_out_of_bound: bool,
    pub kernel_profiler: bool,
    pub opt_level: i64,
    pub vectorize: bool,
    pub cpu_max_num_threads: usize,
    pub cpu_subgroup_size: u32,
    pub random_seed: u64,
    pub unrolling_limit: usize,
    /// What `quadrants._session.cache.settings` returns.
    cache: Option<(std::path::PathBuf, u64, String, String)>,
}

fn scalar(name: &Bound<PyAny>) -> PyResult<Scalar> {
    scalar_named(&name.extract::<String>()?)
}

/// Something that holds memory or code for a session, and may outlive it.
pub trait Resource: Send + Sync {
    fn release(&self);
}

/// A launch holds on to its session, so nothing that it uses is released under it.
pub struct Session {
    pub number: u64,
    pub options: Options,
    pub compiler: qd_passes::Options,
    pub caching: Option<Arc<Caching>>,
    pub tape: crate::launch::tape::Tape,
    pub device: Arc<dyn Device>,
    /// The time that has gone into getting kernels ready to run.
    pub compile_seconds: Mutex<f64>,
    limits: Limits,
    draws: AtomicU64,
    resources: Mutex<Vec<Weak<dyn Resource>>>,
}

impl Session {
    pub fn running() -> Option<Arc<Self>> {
        lock(&CURRENT).clone()
    }

    pub fn current() -> PyResult<Arc<Self>> {
        match Self::running() {
            Some(session) => Ok(session),
            None => raise!(QuadrantsRuntimeError, "The runtime is not running: call qd.init() first"),
        }
    }

    pub fn is_current(number: u64) -> bool {
        NUMBER.load(Relaxed) == number
    }

    /// The limits that a kernel is evaluated against.
    pub fn limits(&self) -> Limits {
        FOREIGN_LIMITS.get().unwrap_or(self.limits)
    }

    /// The compiler's options for a device that is known by name, or else for the session's.
    pub fn compiler_for(&self, target: Option<&str>) -> PyResult<qd_passes::Options> {
        let Some(name) = target else { return Ok(self.compiler.clone()) };
        let unknown = || format!("Unknown target {name:?}; some are 'vulkan', 'metal', 'sm_90' and 'gfx1100'");
        let gpu = Gpu::named(name).ok_or_else(|| PyValueError::new_err(unknown()))?;
        Ok(qd_passes::Options { gpu: Some(gpu), ..self.compiler.clone() })
    }

    /// Runs `evaluate`, which must not unwind, with the limits of a target.
    pub fn as_if_on<T>(&self, target: Option<&str>, evaluate: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let outer = FOREIGN_LIMITS.replace(self.compiler_for(target)?.gpu.map(|gpu| gpu.limits));
        let outcome = evaluate();
        FOREIGN_LIMITS.set(outer);
        outcome
    }

    /// Releases a resource when the session ends.
    pub fn adopt(&self, resource: Weak<dyn Resource>) {
        let mut resources = lock(&self.resources);
        if resources.len() == resources.capacity() {
            resources.retain(|resource| resource.strong_count() > 0);
            let alive = resources.len();
            resources.reserve(alive);
        }
        resources.push(resource);
    }

    /// A different seed for each launch that draws random numbers.
    pub fn next_seed(&self) -> u64 {
        let scatter = |word: u64| (word ^ word >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        scatter(scatter(scatter(self.options.random_seed)).wrapping_add(self.draws.fetch_add(1, Relaxed)))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let resources = std::mem::take(&mut *lock(&self.resources));
        resources.iter().filter_map(Weak::upgrade).for_each(|resource| resource.release());
    }
}

#[pyfunction]
pub fn device_name(api: &str) -> PyResult<String> {
    Ok(GpuDevice::open(api).map_err(device_error)?.name().to_owned())
}

#[pyfunction]
pub fn why_unavailable(api: &str) -> Option<String> {
    GpuDevice::open(api).err().map(|error| error.to_string())
}

#[pyfunction]
pub fn start(py: Python, options: Options) -> PyResult<()> {
    stop();
    qd_runtime::take_timings();
    let folders = py.import("sys")?.getattr("path")?.try_iter()?;
    qd_passes::search_packages_in(folders.filter_map(|folder| folder.ok()?.extract().ok()).collect());
    let opened = options.gpu.as_deref().map(GpuDevice::open).transpose().map_err(device_error)?;
    let gpu = opened.as_ref().map(|device| device.gpu().clone());
    let limits = gpu.as_ref().map_or(Limits::of_cpu(options.cpu_subgroup_size), |gpu| gpu.limits);
    let compiler = qd_passes::Options {
        cpu: qd_passes::host(options.cpu_max_num_threads as u32, options.cpu_subgroup_size),
        gpu,
        optimise: options.opt_level > 0,
        vectorise: options.vectorize,
        threads: std::thread::available_parallelism().map_or(1, usize::from),
        verify: std::env::var_os("QD_VERIFY_IR").is_some_and(|value| value == "1"),
    };
    let device: Arc<dyn Device> = match opened {
        Some(device) => Arc::new(device),
        None => Arc::new(CpuDevice::new(options.cpu_max_num_threads)),
    };
    let number = NUMBER.load(Relaxed);
    *lock(&CURRENT) = Some(Arc::new(Session {
        number,
        caching: options.cache.clone().map(|settings| Caching::new(settings, &compiler).into()),
        options,
        compiler,
        tape: Default::default(),
        device,
        compile_seconds: Mutex::default(),
        limits,
        draws: 0.into(),
        resources: Mutex::default(),
    }));
    Ok(())
}

#[pyfunction]
pub fn stop() {
    NUMBER.fetch_add(1, Relaxed);
    let ended = lock(&CURRENT).take();
    drop(ended);
}

#[pyfunction]
pub fn synchronize(py: Python) -> PyResult<()> {
    let session = Session::current()?;
    py.detach(|| session.device.synchronize()).map_err(device_error)
}

#[pyfunction]
#[allow(clippy::type_complexity, reason = "the stub names the parts")]
pub fn take_timings() -> Vec<(u64, String, usize, String, u32, u64, f64, f64)> {
    let plain = |Timing { launch, task, origin, thread, start, length }| {
        let (kernel, file) = (origin.kernel.clone(), origin.file.clone());
        (launch, kernel, task, file, origin.line, thread, start.as_secs_f64(), length.as_secs_f64())
    };
    qd_runtime::take_timings().into_iter().map(plain).collect()
}

#[pyfunction]
pub fn compile_seconds() -> f64 {
    Session::running().map_or(0.0, |session| *lock(&session.compile_seconds))
}

#[pyfunction]
pub fn graph_launches() -> u64 {
    qd_runtime::graph_launches()
}

#[pyfunction]
pub fn limits() -> PyResult<(u32, u32, u32, bool)> {
    let Limits { subgroup, block_dim, shared_bytes, lockstep } = Session::current()?.limits();
    Ok((subgroup, block_dim, shared_bytes, lockstep))
}
