//! The calls that CUDA and HIP have in common.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use qd_abi::gpu::Gpu;

use crate::error::{Error, Result};
use crate::gpu::sys::driver::Stream;

pub const AFTER_FORK: &str = "A forked process cannot use its parent's GPU: start it with `spawn`";

/// A stream, pool, module, function or graph of the vendor's. Any thread may use one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: both interfaces are thread-safe.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl From<Stream> for Handle {
    fn from(stream: Stream) -> Self {
        Self(std::ptr::with_exposed_provenance_mut(stream.0))
    }
}

/// The calls of one vendor, for one device.
///
/// # Safety of the methods
/// The device must be current, each handle must be alive, and memory must stay valid until the work on it has run.
#[allow(clippy::missing_safety_doc, reason = "the trait states it once")]
pub trait Api: Send + Sync + 'static {
    /// The key that ends the `extra` of a launch.
    const END: usize;

    /// Makes the device current on this thread during `work`, and then puts back what was.
    fn with_device<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T>;

    /// As for a [`Driver`](crate::gpu::sys::driver::Driver).
    fn clock_rate(&self) -> Option<u64> {
        None
    }

    unsafe fn describe(&self) -> Result<Gpu>;
    unsafe fn new_stream(&self, flags: u32) -> Result<Handle>;
    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;
    /// Waits for every stream, those of other libraries too.
    unsafe fn synchronize_device(&self) -> Result<()>;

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
pub fn output<T>(initial: T, call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = initial;
    call(&raw mut value).map(|()| value)
}

pub fn handle<T>(call: impl FnOnce(*mut *mut T) -> Result<()>) -> Result<Handle> {
    output(null_mut(), call).map(|pointer| Handle(pointer.cast()))
}

/// The outcome of a call. Both vendors give these numbers the same meanings.
pub fn outcome(vendor: &str, call: &str, status: u32, describe: impl FnOnce() -> Option<String>) -> Result<()> {
    let advice = match status {
        0 => return Ok(()),
        2 => return Err(Error::OutOfMemory),
        3 => &format!(". {AFTER_FORK}"),
        700 => ". The device stays unusable until the process ends; qd.init(debug=True) finds an index out of range",
        _ => "",
    };
    let description = describe().unwrap_or_else(|| "unknown error".to_owned());
    Err(Error::Driver(format!("{vendor} error {status} in {call}: {description}{advice}")))
}

/// The function of a task, and the size of its blocks.
pub struct Entry {
    pub function: Handle,
    pub threads: u32,
    pub shared_bytes: u32,
}
