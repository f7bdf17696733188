//! The CPU as a device.

mod blocks;
mod control;
mod floats;
mod jit;
mod memory;
mod pool;
mod program;
mod threads;
mod ticker;

use std::sync::Arc;

use qd_abi::Artefact;

use crate::{Allocation, Device, Program};

pub struct CpuDevice {
    pool: Arc<pool::Pool>,
}

impl CpuDevice {
    /// A device that runs a kernel on at most this many threads, the caller's included.
    pub fn new(threads: usize) -> Self {
        Self { pool: Arc::new(pool::Pool::new(threads)) }
    }
}

impl Device for CpuDevice {
    fn allocate(&self, bytes: usize) -> Option<Arc<dyn Allocation>> {
        Some(Arc::new(memory::HostMemory::zeroed(bytes)?))
    }

    fn load(&self, artefact: &Artefact) -> anyhow::Result<Box<dyn Program>> {
        Ok(Box::new(program::CpuProgram::load(artefact, Arc::clone(&self.pool))?))
    }

    /// A launch on the CPU has finished when it returns.
    fn synchronize(&self) {}
}
