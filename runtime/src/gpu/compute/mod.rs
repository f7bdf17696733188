//! The driver for CUDA and HIP. Their interfaces are alike, so each supplies only its calls, as an [`Api`].

pub mod cuda;
pub mod hip;

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use qd_abi::gpu::{Gpu, Kernel};

use super::{Code, Dispatch, Driver, Recording, lock};
use crate::{Error, Result};

/// Freed memory that the pool keeps for us. It gives the rest back, as other libraries share the device.
const KEPT_BYTES: u64 = 256 << 20;

/// Small writes go through a ring of page-locked memory, so that the host need not wait for them.
const RING_BYTES: usize = 1 << 20;

/// The flag of a stream that has no order with the default stream.
const NON_BLOCKING: u32 = 1;

/// A stream, pool, module, function or graph of the vendor's. Any thread may use one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

// SAFETY: both interfaces are thread-safe.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// The calls of one vendor, for its first device.
///
/// # Safety of the methods
/// The device must be current, each handle must be alive, and memory must stay valid until the work on it has run.
#[allow(clippy::missing_safety_doc, reason = "the trait states it once")]
pub trait Api: Send + Sync + 'static {
    /// The key that ends the `extra` of a launch.
    const END: usize;

    /// Makes the device current on this thread during `work`, and then puts back what was.
    fn with_device<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T>;

    unsafe fn describe(&self) -> Result<Gpu>;
    unsafe fn new_stream(&self, flags: u32) -> Result<Handle>;
    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;

    /// A pool of stream-ordered memory, if the device has those.
    unsafe fn new_pool(&self, kept_bytes: u64) -> Result<Option<Handle>>;
    unsafe fn empty_pool(&self, pool: Handle) -> Result<()>;
    unsafe fn allocate_in_order(&self, bytes: usize, pool: Handle, stream: Handle) -> Result<u64>;
    unsafe fn free_in_order(&self, address: u64, stream: Handle) -> Result<()>;
    unsafe fn allocate(&self, bytes: usize) -> Result<u64>;
    unsafe fn free(&self, address: u64) -> Result<()>;
    unsafe fn allocate_pinned(&self, bytes: usize) -> Result<Handle>;

    unsafe fn fill(&self, address: u64, words: usize, word: u32, stream: Handle) -> Result<()>;
    unsafe fn upload(&self, address: u64, data: &[u8], stream: Handle) -> Result<()>;
    unsafe fn download(&self, address: u64, data: &mut [u8], stream: Handle) -> Result<()>;

    /// `image` ends in a zero, and stays alive as long as the module.
    unsafe fn load(&self, image: &[u8]) -> Result<Handle>;
    unsafe fn unload(&self, module: Handle) -> Result<()>;
    unsafe fn function(&self, module: Handle, name: &CStr, shared_bytes: u32) -> Result<Handle>;
    unsafe fn launch(&self, entry: &Entry, blocks: u32, extra: *mut *mut c_void, stream: Handle) -> Result<()>;

    /// Until `end_capture` on the same thread, launches on the stream go into a graph. Other threads are not restricted.
    unsafe fn begin_capture(&self, stream: Handle) -> Result<()>;
    /// Gives a graph that can be launched.
    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle>;
    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()>;
    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()>;
}

/// What a call writes through its first argument.
fn output<T>(initial: T, call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = initial;
    call(&raw mut value).map(|()| value)
}

fn handle<T>(call: impl FnOnce(*mut *mut T) -> Result<()>) -> Result<Handle> {
    output(null_mut(), call).map(|pointer| Handle(pointer.cast()))
}

/// The outcome of a call. Both vendors give these numbers the same meanings.
fn outcome(vendor: &str, call: &str, status: u32, describe: impl FnOnce() -> Option<String>) -> Result<()> {
    let advice = match status {
        0 => return Ok(()),
        2 => return Err(Error::OutOfMemory),
        3 => ". A forked process cannot use its parent's GPU: start it with `spawn`",
        700 => ". The device stays unusable until the process ends; qd.init(debug=True) finds an index out of range",
        _ => "",
    };
    let description = describe().unwrap_or_else(|| "unknown error".to_owned());
    Err(Error::Driver(format!("{vendor} error {status} in {call}: {description}{advice}")))
}

/// A device and one stream. The stream is a blocking one, so it keeps its order with other libraries' default stream.
pub struct Queue<A> {
    api: A,
    gpu: Gpu,
    stream: Handle,
    pool: Option<Handle>,
    ring: Handle,
    /// How much of the ring queued copies may still read.
    ring_used: Mutex<usize>,
    /// A stream for capturing graphs, made on first use. Nothing runs on it.
    capture: Mutex<Option<Handle>>,
}

impl<A: Api> Queue<A> {
    pub fn open(api: A) -> Result<Arc<dyn Driver>> {
        // SAFETY: the device is current.
        let (gpu, stream, pool, ring) = api.with_device(|| unsafe {
            Ok((api.describe()?, api.new_stream(0)?, api.new_pool(KEPT_BYTES)?, api.allocate_pinned(RING_BYTES)?))
        })?;
        Ok(Arc::new(Self { api, gpu, stream, pool, ring, ring_used: Mutex::new(0), capture: Mutex::default() }))
    }
}

impl<A: Api> Driver for Queue<A> {
    fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let Self { api, stream, .. } = self;
        // SAFETY: the device is current, and the handles last as long as the process.
        api.with_device(|| unsafe {
            let Some(pool) = self.pool else { return api.allocate(bytes) };
            match api.allocate_in_order(bytes, pool, *stream) {
                // Queued frees, and what the pool keeps, may make room.
                Err(Error::OutOfMemory) => {
                    api.synchronize(*stream)?;
                    api.empty_pool(pool)?;
                    api.allocate_in_order(bytes, pool, *stream)
                }
                outcome => outcome,
            }
        })
    }

    unsafe fn free(&self, address: u64, _: usize) {
        // SAFETY: the memory goes only after the work that is queued. If this fails, so does the next call.
        _ = self.api.with_device(|| unsafe {
            match self.pool {
                Some(_) => self.api.free_in_order(address, self.stream),
                None => self.api.synchronize(self.stream).and_then(|()| self.api.free(address)),
            }
        });
    }

    unsafe fn fill(&self, address: u64, words: usize, word: u32) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.api.with_device(|| unsafe { self.api.fill(address, words, word, self.stream) })
    }

    unsafe fn write(&self, address: u64, data: &[u8]) -> Result<()> {
        let Self { api, stream, .. } = self;
        // SAFETY: the caller vouches for the range. No source is changed or given up until the stream has been waited for.
        api.with_device(|| unsafe {
            if data.len() > RING_BYTES / 4 {
                return api.upload(address, data, *stream).and_then(|()| api.synchronize(*stream));
            }
            let mut used = lock(&self.ring_used);
            if *used + data.len() > RING_BYTES {
                api.synchronize(*stream)?;
                *used = 0;
            }
            let copy = std::slice::from_raw_parts_mut(self.ring.0.cast::<u8>().add(*used), data.len());
            copy.copy_from_slice(data);
            *used += data.len().next_multiple_of(64);
            api.upload(address, copy, *stream)
        })
    }

    unsafe fn read(&self, address: u64, data: &mut [u8]) -> Result<()> {
        let Self { api, stream, .. } = self;
        // SAFETY: the caller vouches for the range, and the copy has run when this returns.
        api.with_device(|| unsafe { api.download(address, data, *stream).and_then(|()| api.synchronize(*stream)) })
    }

    fn load(self: Arc<Self>, kernel: &Kernel) -> Result<Box<dyn Code>> {
        let image = [&kernel.objects.concat()[..], &[0]].concat();
        // SAFETY: the device is current, and the module keeps its image.
        let module = self.api.with_device(|| unsafe { self.api.load(&image) })?;
        let mut code = Module { queue: Arc::clone(&self), module, entries: Vec::new(), _image: image };
        for task in &kernel.tasks {
            let name = CString::new(task.name.as_str()).map_err(|error| Error::Driver(error.to_string()))?;
            // SAFETY: the device is current, and the module is alive.
            let function = self.api.with_device(|| unsafe { self.api.function(module, &name, task.shared_bytes) })?;
            code.entries.push(Entry { function, threads: task.block_dim, shared_bytes: task.shared_bytes });
        }
        Ok(Box::new(code))
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the device is current.
        self.api.with_device(|| unsafe { self.api.synchronize(self.stream) })
    }
}

pub struct Entry {
    function: Handle,
    threads: u32,
    shared_bytes: u32,
}

struct Module<A: Api> {
    queue: Arc<Queue<A>>,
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
        unsafe { self.queue.api.launch(&self.entries[task], blocks, extra, stream) }
    }
}

impl<A: Api> Code for Module<A> {
    unsafe fn launch(&self, task: usize, blocks: u32, parameters: &[u64]) -> Result<()> {
        // SAFETY: the caller vouches for the parameters.
        self.queue.api.with_device(|| unsafe { self.launch_on(self.queue.stream, task, blocks, parameters) })
    }

    unsafe fn record(&self, dispatches: &[Dispatch]) -> Result<Box<dyn Recording>> {
        let (api, mut capture) = (&self.queue.api, lock(&self.queue.capture));
        // SAFETY: the device is current, the lock keeps others off the stream, and a capture that begins is ended.
        api.with_device(|| unsafe {
            let stream = capture.map_or_else(|| api.new_stream(NON_BLOCKING), Ok)?;
            *capture = Some(stream);
            api.begin_capture(stream)?;
            let added =
                dispatches.iter().try_for_each(|one| self.launch_on(stream, one.task, one.blocks, &one.parameters));
            let graph = Graph { handle: api.end_capture(stream)?, queue: Arc::clone(&self.queue) };
            added.map(|()| Box::new(graph) as _)
        })
    }
}

struct Graph<A: Api> {
    queue: Arc<Queue<A>>,
    handle: Handle,
}

impl<A: Api> Recording for Graph<A> {
    unsafe fn launch(&self) -> Result<()> {
        let Queue { api, stream, .. } = &*self.queue;
        // SAFETY: the caller vouches for the parameters.
        api.with_device(|| unsafe { api.launch_graph(self.handle, *stream) })
    }
}

impl<A: Api> Drop for Graph<A> {
    fn drop(&mut self) {
        let Queue { api, stream, .. } = &*self.queue;
        // SAFETY: it is destroyed once, after its launches have run. If this fails, so does the next call.
        _ = api.with_device(|| unsafe { api.synchronize(*stream).and_then(|()| api.destroy_graph(self.handle)) });
    }
}

impl<A: Api> Drop for Module<A> {
    fn drop(&mut self) {
        let Queue { api, stream, .. } = &*self.queue;
        // SAFETY: it is unloaded once, after its launches have run. If this fails, so does the next call.
        _ = api.with_device(|| unsafe { api.synchronize(*stream).and_then(|()| api.unload(self.module)) });
    }
}
