//! The driver for CUDA and HIP. Their interfaces are alike, so each supplies only its calls, as an [`Api`].

mod api;
pub mod cuda;
mod functions;
pub mod hip;

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use qd_abi::gpu::{Gpu, Kernel};

use super::driver::{Code, Dispatch, Driver, Recording, Stream};
use crate::error::{Error, Result};
use crate::lock::lock;
use api::{Api, Entry, Handle};

/// Freed memory that the pool keeps for us. It gives the rest back, as other libraries share the device.
const KEPT_BYTES: u64 = 256 << 20;

/// Small writes go through a ring of page-locked memory, so that the host need not wait for them.
const RING_BYTES: usize = 1 << 20;

/// The flag of a stream that has no order with the default stream.
const NON_BLOCKING: u32 = 1;

pub struct ComputeDriver<A> {
    api: A,
    gpu: Gpu,
    /// A blocking stream, which keeps its order with other libraries' default stream.
    default_stream: Handle,
    pool: Option<Handle>,
    ring: Handle,
    /// How much of the ring queued copies may still read.
    ring_used: Mutex<usize>,
    /// A stream for capturing graphs, made on first use. Nothing runs on it.
    capture: Mutex<Option<Handle>>,
}

impl<A: Api> ComputeDriver<A> {
    pub fn open(api: A) -> Result<Self> {
        // SAFETY: the device is current.
        let (gpu, default_stream, pool, ring) = api.with_device(|| unsafe {
            Ok((api.describe()?, api.new_stream(0)?, api.new_pool(KEPT_BYTES)?, api.allocate_pinned(RING_BYTES)?))
        })?;
        Ok(Self { api, gpu, default_stream, pool, ring, ring_used: Mutex::new(0), capture: Mutex::default() })
    }
}

impl<A: Api> Driver for ComputeDriver<A> {
    fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    fn clock_rate(&self) -> Option<u64> {
        self.api.clock_rate()
    }

    fn default_stream(&self) -> Stream {
        Stream(self.default_stream.0.expose_provenance())
    }

    unsafe fn allocate(&self, stream: Stream, bytes: usize) -> Result<u64> {
        let (api, stream) = (&self.api, Handle::from(stream));
        // SAFETY: the device is current, and the handles last as long as the process.
        api.with_device(|| unsafe {
            let Some(pool) = self.pool else { return api.allocate(bytes) };
            match api.allocate_in_order(bytes, pool, stream) {
                // Queued frees, and what the pool keeps, may make room.
                Err(Error::OutOfMemory) => {
                    api.synchronize(stream)?;
                    api.empty_pool(pool)?;
                    api.allocate_in_order(bytes, pool, stream)
                }
                outcome => outcome,
            }
        })
    }

    unsafe fn free(&self, stream: Stream, address: u64, _: usize) {
        // SAFETY: the memory goes only after the work that is queued. If this fails, so does the next call.
        _ = self.api.with_device(|| unsafe {
            match self.pool {
                Some(_) => self.api.free_in_order(address, stream.into()),
                None => self.api.synchronize(stream.into()).and_then(|()| self.api.free(address)),
            }
        });
    }

    fn wait_for_other_libraries(&self) -> Result<()> {
        // SAFETY: the device is current.
        self.api.with_device(|| unsafe { self.api.synchronize_device() })
    }

    unsafe fn fill(&self, stream: Stream, address: u64, words: usize, word: u32) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.api.with_device(|| unsafe { self.api.fill(address, words, word, stream.into()) })
    }

    unsafe fn write(&self, stream: Stream, address: u64, data: &[u8]) -> Result<()> {
        let (api, stream) = (&self.api, Handle::from(stream));
        // SAFETY: the caller vouches for the range. No source is changed or given up until the stream has been waited for.
        api.with_device(|| unsafe {
            if data.len() > RING_BYTES / 4 {
                return api.upload(address, data, stream).and_then(|()| api.synchronize(stream));
            }
            let mut used = lock(&self.ring_used);
            if *used + data.len() > RING_BYTES {
                api.synchronize(stream)?;
                *used = 0;
            }
            let copy = std::slice::from_raw_parts_mut(self.ring.0.cast::<u8>().add(*used), data.len());
            copy.copy_from_slice(data);
            *used += data.len().next_multiple_of(64);
            api.upload(address, copy, stream)
        })
    }

    unsafe fn read(&self, stream: Stream, address: u64, data: &mut [u8]) -> Result<()> {
        let (api, stream) = (&self.api, Handle::from(stream));
        // SAFETY: the caller vouches for the range, and the copy has run when this returns.
        api.with_device(|| unsafe { api.download(address, data, stream).and_then(|()| api.synchronize(stream)) })
    }

    fn load(self: Arc<Self>, kernel: &Kernel) -> Result<Box<dyn Code>> {
        let image = [&kernel.objects.concat()[..], &[0]].concat();
        // SAFETY: the device is current, and the module keeps its image.
        let module = self.api.with_device(|| unsafe { self.api.load(&image) })?;
        let mut code = Module { driver: Arc::clone(&self), module, entries: Vec::new(), _image: image };
        for task in &kernel.tasks {
            let name = CString::new(task.name.as_str()).map_err(|error| Error::Driver(error.to_string()))?;
            // SAFETY: the device is current, and the module is alive.
            let function = self.api.with_device(|| unsafe { self.api.function(module, &name, task.shared_bytes) })?;
            code.entries.push(Entry { function, threads: task.block_dim, shared_bytes: task.shared_bytes });
        }
        Ok(Box::new(code))
    }

    unsafe fn synchronize(&self, stream: Stream) -> Result<()> {
        // SAFETY: the device is current.
        self.api.with_device(|| unsafe { self.api.synchronize(stream.into()) })
    }
}

struct Module<A: Api> {
    driver: Arc<ComputeDriver<A>>,
    module: Handle,
    entries: Vec<Entry>,
    /// A driver may load code lazily, at its first launch.
    _image: Vec<u8>,
}

impl<A: Api> Module<A> {
    /// # Safety
    /// As for [`Code::launch`], and the device must be current.
    unsafe fn launch_on(&self, stream: Handle, task: usize, blocks: u32, parameters: &[u64]) -> Result<()> {
        // Keys and values: all the parameters as one buffer, and its size. The driver copies them during the call.
        let bytes = size_of_val(parameters);
        let mut list = [1, parameters.as_ptr() as usize, 2, &raw const bytes as usize, A::END];
        let extra = if parameters.is_empty() { null_mut() } else { list.as_mut_ptr().cast() };
        // SAFETY: the caller vouches for the parameters.
        unsafe { self.driver.api.launch(&self.entries[task], blocks, extra, stream) }
    }
}

impl<A: Api> Code for Module<A> {
    unsafe fn launch(&self, stream: Stream, task: usize, blocks: u32, parameters: &[u64]) -> Result<()> {
        // SAFETY: the caller vouches for the parameters.
        self.driver.api.with_device(|| unsafe { self.launch_on(stream.into(), task, blocks, parameters) })
    }

    unsafe fn record(&self, dispatches: &[Dispatch]) -> Result<Box<dyn Recording>> {
        let (api, mut capture) = (&self.driver.api, lock(&self.driver.capture));
        // SAFETY: the device is current, the lock keeps others off the stream, and a capture that begins is ended.
        api.with_device(|| unsafe {
            let stream = capture.map_or_else(|| api.new_stream(NON_BLOCKING), Ok)?;
            *capture = Some(stream);
            api.begin_capture(stream)?;
            let added =
                dispatches.iter().try_for_each(|one| self.launch_on(stream, one.task, one.blocks, &one.parameters));
            let graph = Graph { handle: api.end_capture(stream)?, driver: Arc::clone(&self.driver) };
            added.map(|()| Box::new(graph) as _)
        })
    }
}

struct Graph<A: Api> {
    driver: Arc<ComputeDriver<A>>,
    handle: Handle,
}

impl<A: Api> Recording for Graph<A> {
    unsafe fn launch(&self, stream: Stream) -> Result<()> {
        let (api, stream) = (&self.driver.api, stream.into());
        // SAFETY: the caller vouches for the parameters.
        api.with_device(|| unsafe { api.launch_graph(self.handle, stream) })
    }
}

impl<A: Api> Drop for Graph<A> {
    fn drop(&mut self) {
        let (api, stream) = (&self.driver.api, self.driver.default_stream);
        // SAFETY: it is destroyed once, after its launches have run. If this fails, so does the next call.
        _ = api.with_device(|| unsafe { api.synchronize(stream).and_then(|()| api.destroy_graph(self.handle)) });
    }
}

impl<A: Api> Drop for Module<A> {
    fn drop(&mut self) {
        let (api, stream) = (&self.driver.api, self.driver.default_stream);
        // SAFETY: it is unloaded once, after its launches have run. If this fails, so does the next call.
        _ = api.with_device(|| unsafe { api.synchronize(stream).and_then(|()| api.unload(self.module)) });
    }
}
