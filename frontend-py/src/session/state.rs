//! The options, the device and the resources of a session.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use qd_abi::gpu::Gpu;
use qd_abi::{Limits, Scalar};
use qd_passes::Tiers;
use qd_runtime::{Allocation, Backend, Device, Error, GpuOptions, Queue};
use rustc_hash::FxHashMap;

use super::caching::Caching;
use crate::bridge::{errors, scalar_named};

thread_local! {
    /// The limits of another device than the session's, while a kernel is evaluated for that one.
    static FOREIGN_LIMITS: Cell<Option<Limits>> = const { Cell::new(None) };
}

pub fn device_error(error: Error) -> PyErr {
    match error {
        Error::OutOfMemory => PyMemoryError::new_err("The device is out of memory"),
        Error::TooLarge(_) => PyMemoryError::new_err(format!(
            "Cannot allocate this, as {error}. The fields of one tree share an allocation, as does a field with its gradient."
        )),
        Error::Driver(reason) => errors::QuadrantsRuntimeError::new_err(format!("The GPU's driver failed: {reason}")),
        Error::NotCapturable => errors::QuadrantsRuntimeError::new_err(
            "This needs the host, so it cannot go on a stream that is being captured. A captured kernel cannot return a \
             value, print, have checks or a do_while, or take an array on the host.",
        ),
        Error::WrongDevice { .. } => errors::QuadrantsRuntimeError::new_err(format!("The device {error}")),
    }
}

/// The GPU of a back end such as `vulkan`: that with this ordinal, or else its default.
pub fn open_gpu(backend: &str, ordinal: Option<u32>) -> Result<Device, Error> {
    let unknown = || Error::Driver(format!("there is no back end for {backend}"));
    Device::open_gpu(Backend::named(backend).ok_or_else(unknown)?, ordinal)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    /// The API to run on, such as `vulkan`, in place of the CPU.
    pub gpu: Option<String>,
    /// Which of its devices, if not the default.
    pub device: Option<u32>,
    #[pyo3(from_py_with = scalar)]
    pub default_fp: Scalar,
    #[pyo3(from_py_with = scalar)]
    pub default_ip: Scalar,
    pub fast_math: bool,
    pub deterministic: bool,
    pub debug: bool,
    pub check_out_of_bound: bool,
    pub check_nan: bool,
    pub kernel_profiler: bool,
    pub rounds_per_wait: u16,
    pub gpu_streams: bool,
    pub gpu_graphs: bool,
    pub gpu_wide_accesses: bool,
    pub gpu_teams: bool,
    pub opt_level: i64,
    pub vectorize: bool,
    pub tiered_compilation: bool,
    pub num_compile_threads: usize,
    pub cpu_max_num_threads: usize,
    pub cpu_subgroup_size: u32,
    pub random_seed: u64,
    pub unrolling_limit: usize,
    pub short_circuit_operators: bool,
    /// Whether Python is shown the IR of each kernel that is compiled.
    pub shows_ir: bool,
    /// What `quadrants._session.cache.settings` returns.
    cache: Option<(std::path::PathBuf, u64, String, String)>,
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| value == "1")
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
    /// No two sessions of a process have the same.
    pub number: u64,
    pub options: Options,
    pub compiler: qd_passes::Options,
    pub tiers: Tiers,
    pub caching: Option<Arc<Caching>>,
    /// The memory in which gradient kernels record their loops. It is empty while a launch has the memory, so a launch
    /// on another thread gets its own.
    pub tape: Mutex<Option<Allocation>>,
    pub device: Device,
    /// Where its copies go, and its launches unless a stream is current.
    pub queue: Queue,
    /// A queue for each stream that XLA has launched on, by its handle. A queue keeps the scratch memory of its launches.
    pub xla_queues: Mutex<FxHashMap<usize, Arc<Queue>>>,
    /// Each step of getting kernels ready to run, with how often it was taken and its seconds.
    pub compile_steps: Mutex<Vec<(String, u64, f64)>>,
    limits: Limits,
    is_running: AtomicBool,
    draws: AtomicU64,
    resources: Mutex<Vec<Weak<dyn Resource>>>,
}

impl Session {
    /// Opens the device that the options name.
    pub fn start(options: Options) -> PyResult<Self> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let device = match &options.gpu {
            Some(backend) => open_gpu(backend, options.device).map_err(device_error)?,
            None => Device::cpu(options.cpu_max_num_threads),
        };
        let compiler = qd_passes::Options {
            cpu: qd_passes::host(options.cpu_max_num_threads as u32, options.cpu_subgroup_size),
            gpu: device.gpu().cloned(),
            optimise: options.opt_level > 0,
            vectorise: options.vectorize,
            threads: options.num_compile_threads,
            verify: is_set("QD_VERIFY_IR"),
        };
        let tiers = match options.tiered_compilation {
            _ if is_set("QD_ONLY_QUICK_CODE") => Tiers::Always,
            // The profiler is not to report times that later launches will not have.
            true if !options.kernel_profiler => Tiers::WhereItPays,
            _ => Tiers::Never,
        };
        if tiers == Tiers::WhereItPays {
            qd_passes::warm_up(&compiler);
        }
        Ok(Self {
            number: STARTED.fetch_add(1, Relaxed),
            caching: options.cache.clone().map(|settings| Caching::new(settings, &compiler).into()),
            limits: device.gpu().map_or(Limits::of_cpu(options.cpu_subgroup_size), |gpu| gpu.limits),
            queue: device
                .default_queue()
                .with_options(GpuOptions { streams: options.gpu_streams, graphs: options.gpu_graphs }),
            options,
            compiler,
            tiers,
            tape: Mutex::default(),
            device,
            xla_queues: Mutex::default(),
            compile_steps: Mutex::default(),
            is_running: true.into(),
            draws: 0.into(),
            resources: Mutex::default(),
        })
    }

    /// Its arrays can no longer be used. Their memory goes when the last launch lets go of the session.
    pub fn stop(&self) {
        self.is_running.store(false, Relaxed);
    }

    pub fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    /// The limits that a kernel is evaluated against.
    pub fn limits(&self) -> Limits {
        FOREIGN_LIMITS.get().unwrap_or(self.limits)
    }

    /// The compiler's options for a device that is known by name, or else for the session's.
    pub fn compiler_for(&self, target: Option<&str>) -> PyResult<qd_passes::Options> {
        let Some(name) = target else { return Ok(self.compiler.clone()) };
        let own = &self.compiler.cpu;
        let cpu =
            if name == "host" { Some(own.clone()) } else { qd_passes::named_cpu(name, own.workers, own.subgroup) };
        if let Some(cpu) = cpu {
            return Ok(qd_passes::Options { cpu, gpu: None, ..self.compiler.clone() });
        }
        let unknown = || {
            let cpus = qd_passes::cpu_names().collect::<Vec<_>>().join("', '");
            format!(
                "Unknown target {name:?}; some are 'vulkan', 'metal', 'sm_90' and 'gfx1100', and the CPUs are 'host', '{cpus}'"
            )
        };
        let gpu = Gpu::named(name).ok_or_else(|| PyValueError::new_err(unknown()))?;
        Ok(qd_passes::Options { gpu: Some(gpu), ..self.compiler.clone() })
    }

    /// Runs `evaluate`, which must not unwind, with the limits of a target.
    pub fn as_if_on<T>(&self, target: Option<&str>, evaluate: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let qd_passes::Options { cpu, gpu, .. } = self.compiler_for(target)?;
        let limits = gpu.map_or_else(|| Limits::of_cpu(cpu.subgroup), |gpu| gpu.limits);
        let outer = FOREIGN_LIMITS.replace(target.map(|_| limits));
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

    /// Adds the steps of one compilation to [`Self::compile_steps`].
    pub fn count_steps(&self, times: &[(String, f64)]) {
        let mut totals = lock(&self.compile_steps);
        for (step, seconds) in times {
            match totals.iter_mut().find(|(known, ..)| known == step) {
                Some((_, count, total)) => (*count, *total) = (*count + 1, *total + seconds),
                None => totals.push((step.clone(), 1, *seconds)),
            }
        }
    }

    /// A different seed for each launch that draws random numbers.
    pub fn next_seed(&self) -> u64 {
        qd_abi::arguments::seed_of_launch(self.options.random_seed, self.draws.fetch_add(1, Relaxed))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let resources = std::mem::take(&mut *lock(&self.resources));
        resources.iter().filter_map(Weak::upgrade).for_each(|resource| resource.release());
    }
}
