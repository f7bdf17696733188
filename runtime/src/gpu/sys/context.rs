//! Opens each device once.

use std::sync::{Arc, Mutex};

use qd_abi::gpu::Gpu;

use super::compute::{ComputeDriver, cuda::Cuda, hip::Hip};
use super::driver::Driver;
use super::vulkan::{self, Vulkan};
use crate::device_id::{Backend, DeviceId};
use crate::error::{Error, Result};
use crate::lock::lock;

/// An open GPU. No two drivers have the same identity, so comparing identities tells whose memory something is.
#[derive(Clone)]
pub struct Context {
    id: DeviceId,
    pub(super) driver: Arc<dyn Driver>,
}

impl Context {
    pub fn id(&self) -> DeviceId {
        self.id
    }

    pub fn gpu(&self) -> &Gpu {
        self.driver.gpu()
    }

    pub fn name(&self) -> &str {
        self.driver.name()
    }

    pub fn is_emulated(&self) -> bool {
        self.driver.is_emulated()
    }

    pub fn clock_rate(&self) -> Result<u64> {
        self.driver.clock_rate().ok_or_else(|| Error::Driver("the driver does not give the rate of its clock".into()))
    }
}

/// The devices that are open, and those among them that are the default of their back end.
struct Opened {
    all: Vec<Context>,
    defaults: Vec<Context>,
}

pub fn open(backend: Backend, ordinal: Option<u32>) -> Result<Context> {
    static OPENED: Mutex<Opened> = Mutex::new(Opened { all: Vec::new(), defaults: Vec::new() });
    match ordinal {
        Some(ordinal) => lock(&OPENED).device(DeviceId { backend, ordinal }),
        None => lock(&OPENED).default_device(backend),
    }
}

impl Opened {
    fn device(&mut self, id: DeviceId) -> Result<Context> {
        if let Some(context) = self.all.iter().find(|context| context.id == id) {
            return Ok(context.clone());
        }
        let driver: Arc<dyn Driver> = match id.backend {
            Backend::Cuda => Arc::new(ComputeDriver::open(Cuda::open(id.ordinal)?)?),
            Backend::Amdgpu => Arc::new(ComputeDriver::open(Hip::open(id.ordinal)?)?),
            Backend::Vulkan | Backend::Metal => Arc::new(Vulkan::open(id.backend == Backend::Metal, id.ordinal)?),
            Backend::Cpu => return Err(Error::Driver("the CPU is not a GPU".into())),
        };
        let context = Context { id, driver };
        self.all.push(context.clone());
        Ok(context)
    }

    fn default_device(&mut self, backend: Backend) -> Result<Context> {
        if let Some(context) = self.defaults.iter().find(|context| context.id.backend == backend) {
            return Ok(context.clone());
        }
        let context = match backend {
            Backend::Vulkan | Backend::Metal => {
                self.first_that_opens(backend, vulkan::ordinals_by_preference(backend == Backend::Metal)?)?
            }
            _ => self.device(DeviceId { backend, ordinal: 0 })?,
        };
        self.defaults.push(context.clone());
        Ok(context)
    }

    fn first_that_opens(&mut self, backend: Backend, ordinals: Vec<u32>) -> Result<Context> {
        let mut reasons = Vec::new();
        for ordinal in ordinals {
            match self.device(DeviceId { backend, ordinal }) {
                Ok(context) => return Ok(context),
                Err(reason) => reasons.push(reason.to_string()),
            }
        }
        Err(Error::Driver(reasons.join(", ")))
    }
}
