//! One run of the device, from `qd.init` to `qd.reset`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pyo3::prelude::*;
use qd_abi::{Limits, Scalar};
use qd_runtime::{CpuDevice, Device};

use crate::bridge::{raise, scalar_named};

static CURRENT: Mutex<Option<Arc<Session>>> = Mutex::new(None);
/// Counts starts and stops. A handle is alive while this is the number of its session.
static NUMBER: AtomicU64 = AtomicU64::new(0);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    #[pyo3(from_py_with = scalar)]
    pub default_fp: Scalar,
    #[pyo3(from_py_with = scalar)]
    pub default_ip: Scalar,
    pub fast_math: bool,
    pub debug: bool,
    pub check_out_of_bound: bool,
    pub vectorize: bool,
    pub cpu_max_num_threads: usize,
    pub cpu_subgroup_size: u32,
    pub random_seed: u64,
    pub unrolling_limit: usize,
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
    pub device: Box<dyn Device>,
    pub limits: Limits,
    draws: AtomicU64,
    resources: Mutex<Vec<Weak<dyn Resource>>>,
}

impl Session {
    pub fn current() -> PyResult<Arc<Self>> {
        match &*lock(&CURRENT) {
            Some(session) => Ok(Arc::clone(session)),
            None => raise!(QuadrantsRuntimeError, "The runtime is not running: call qd.init() first"),
        }
    }

    pub fn is_current(number: u64) -> bool {
        NUMBER.load(Relaxed) == number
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
pub fn start(options: Options) {
    stop();
    let compiler = qd_passes::Options {
        cpu: qd_passes::host(options.cpu_max_num_threads as u32, options.cpu_subgroup_size),
        vectorise: options.vectorize,
        threads: std::thread::available_parallelism().map_or(1, usize::from),
        verify: std::env::var_os("QD_VERIFY_IR").is_some_and(|value| value == "1"),
    };
    let device = Box::new(CpuDevice::new(options.cpu_max_num_threads));
    let (number, limits) = (NUMBER.load(Relaxed), Limits::of_cpu(options.cpu_subgroup_size));
    *lock(&CURRENT) = Some(Arc::new(Session {
        number,
        options,
        compiler,
        device,
        limits,
        draws: 0.into(),
        resources: Mutex::default(),
    }));
}

#[pyfunction]
pub fn stop() {
    NUMBER.fetch_add(1, Relaxed);
    let ended = lock(&CURRENT).take();
    drop(ended);
}

#[pyfunction]
pub fn synchronize() -> PyResult<()> {
    Session::current()?.device.synchronize();
    Ok(())
}

#[pyfunction]
pub fn limits() -> PyResult<(u32, u32, u32, bool)> {
    let Limits { subgroup, block_dim, shared_bytes, lockstep } = Session::current()?.limits;
    Ok((subgroup, block_dim, shared_bytes, lockstep))
}
