//! The driver for CUDA and HIP. Their interfaces are alike, so each supplies only its calls, as an [`Api`].

mod api;
pub mod cuda;
mod device;
mod functions;
pub mod hip;
mod module;
mod nodes;
mod streams;

use std::sync::{Arc, Mutex};

use qd_abi::gpu::{Gpu, Kernel};

use super::driver::{Code, Driver, Stream, Streams};
use crate::error::{Error, Result};
use crate::lock::lock;
use api::{Api, Handle};
use device::Device;
use module::Module;
use streams::StreamSet;

/// Freed memory that the pool keeps for us. It gives the rest back, as other libraries share the device.
const KEPT_BYTES: u64 = 256 << 20;

/// Small writes go through a ring of page-locked memory, so that the host need not wait for them.
const RING_BYTES: usize = 1 << 20;

pub struct ComputeDriver<A> {
    device: Arc<Device<A>>,
    gpu: Gpu,
    pool: Option<Handle>,
    ring: Handle,
    /// How much of the ring queued copies may still read.
    ring_used: Mutex<usize>,
}

impl<A: Api> ComputeDriver<A> {
    pub fn open(api: A) -> Result<Self> {
        // SAFETY: the device is current.
        let (gpu, streams, pool, ring) = api.with_device(|| unsafe {
            Ok((api.describe()?, StreamSet::new(&api)?, api.new_pool(KEPT_BYTES)?, api.allocate_pinned(RING_BYTES)?))
        })?;
        Ok(Self { device: Arc::new(Device::new(api, streams)), gpu, pool, ring, ring_used: Mutex::new(0) })
    }

    /// # Safety
    /// The stream must be the device's.
    unsafe fn refuse_capture(&self, stream: Stream) -> Result<()> {
        // SAFETY: the condition is the same.
        if unsafe { self.device.is_captured(stream) }? { Err(Error::NotCapturable) } else { Ok(()) }
    }
}

impl<A: Api> Driver for ComputeDriver<A> {
    fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    fn clock_rate(&self) -> Option<u64> {
        self.device.api.clock_rate()
    }

    fn default_stream(&self) -> Stream {
        self.device.streams.default.into()
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(&*self.device)
    }

    unsafe fn allocate(&self, stream: Stream, bytes: usize) -> Result<u64> {
        let (device, api) = (&self.device, &self.device.api);
        // SAFETY: the device is current, the caller vouches for the stream, and the pool lasts as long as the process.
        unsafe {
            let Some(pool) = self.pool else {
                return self.refuse_capture(stream).and_then(|()| api.with_device(|| api.allocate(bytes)));
            };
            let allocate = || device.on(stream, |stream| api.allocate_in_order(bytes, pool, stream));
            match allocate() {
                // Queued frees, and what the pool keeps, may make room.
                Err(Error::OutOfMemory) => device.when_idle(|| api.empty_pool(pool)).and_then(|()| allocate()),
                outcome => outcome,
            }
        }
    }

    unsafe fn free(&self, stream: Stream, address: u64, _: usize) {
        let api = &self.device.api;
        // SAFETY: the memory goes only after the work that is queued. If this fails, so does the next call.
        _ = unsafe {
            self.device.on(stream, |stream| match self.pool {
                Some(_) => api.free_in_order(address, stream),
                None => api.synchronize(stream).and_then(|()| api.free(address)),
            })
        };
    }

    fn wait_for_other_libraries(&self) -> Result<()> {
        // SAFETY: the device is current.
        self.device.api.with_device(|| unsafe { self.device.api.synchronize_device() })
    }

    unsafe fn fill(&self, stream: Stream, address: u64, words: usize, word: u32) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.device.on(stream, |stream| self.device.api.fill(address, words, word, stream)) }
    }

    unsafe fn write(&self, stream: Stream, address: u64, data: &[u8]) -> Result<()> {
        let (device, api) = (&self.device, &self.device.api);
        // SAFETY: the caller vouches for the range. No source is changed or given up until its copy has been waited for.
        unsafe {
            self.refuse_capture(stream)?;
            if data.len() > RING_BYTES / 4 {
                return device.on(stream, |on| api.upload(address, data, on).and_then(|()| api.synchronize(on)));
            }
            let mut used = lock(&self.ring_used);
            if *used + data.len() > RING_BYTES {
                *used = device.when_idle(|| Ok(0))?;
            }
            let copy = std::slice::from_raw_parts_mut(self.ring.0.cast::<u8>().add(*used), data.len());
            copy.copy_from_slice(data);
            *used += data.len().next_multiple_of(64);
            device.on(stream, |stream| api.upload(address, copy, stream))
        }
    }

    unsafe fn read(&self, stream: Stream, address: u64, data: &mut [u8]) -> Result<()> {
        let api = &self.device.api;
        // SAFETY: the caller vouches for the range, and the copy has run when this returns.
        unsafe {
            self.refuse_capture(stream)?;
            self.device.on(stream, |on| api.download(address, data, on).and_then(|()| api.synchronize(on)))
        }
    }

    fn load(self: Arc<Self>, kernel: &Kernel) -> Result<Box<dyn Code>> {
        Ok(Box::new(Module::load(&self.device, kernel)?))
    }

    unsafe fn synchronize(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        unsafe {
            self.refuse_capture(stream)?;
            self.device.on(stream, |stream| self.device.api.synchronize(stream))
        }
    }
}
