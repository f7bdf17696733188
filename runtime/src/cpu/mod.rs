//! The CPU as a device.

mod blocks;
mod control;
mod floats;
mod jit;
mod memory;
mod perf_map;
mod pool;
mod program;
pub mod stack;
pub mod threads;
mod ticker;

use std::sync::Arc;

use qd_abi::Executable;

use crate::{Allocation, Device, Error, Program, Result};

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
    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Allocation>> {
        Ok(Arc::new(memory::HostMemory::zeroed(bytes).ok_or(Error::OutOfMemory)?))
    }

    fn load(&self, executable: &Executable) -> anyhow::Result<Box<dyn Program>> {
        let Executable::Cpu(artefact) = executable else { anyhow::bail!("this kernel is not compiled for a CPU") };
        Ok(Box::new(program::CpuProgram::load(artefact, Arc::clone(&self.pool))?))
    }

    /// A launch on the CPU has finished when it returns.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
