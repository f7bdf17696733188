//! The calls that CUDA and HIP have in common.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use qd_abi::gpu::Gpu;

use crate::error::{Error, Result};
use crate::gpu::sys::driver::{EventId, Stream};

pub const AFTER_FORK: &str = "A forked process cannot use its parent's GPU: start it with `spawn`";

/// The flag of a stream that has no order with the legacy default stream.
pub const NON_BLOCKING: u32 = 1;
/// The flag of an event that keeps no time.
pub const UNTIMED: u32 = 2;

/// A stream, event, pool, module, function or graph of the vendor's. Any thread may use one.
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

impl From<Handle> for Stream {
    fn from(handle: Handle) -> Self {
        Self(handle.0.expose_provenance())
    }
}

impl From<EventId> for Handle {
    fn from(event: EventId) -> Self {
        Self(std::ptr::with_exposed_provenance_mut(event.0))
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

    /// `None` if graphs can only be captured.
    fn graphs(&self) -> Option<&dyn GraphApi> {
        None
    }

    unsafe fn describe(&self) -> Result<Gpu>;
    unsafe fn new_stream(&self, flags: u32) -> Result<Handle>;
    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()>;
    unsafe fn is_capturing(&self, stream: Handle) -> Result<bool>;
    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;
    /// Waits for every stream, those of other libraries too.
    unsafe fn synchronize_device(&self) -> Result<()>;

    unsafe fn new_event(&self, flags: u32) -> Result<Handle>;
    unsafe fn destroy_event(&self, event: Handle) -> Result<()>;
    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()>;
    unsafe fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()>;
    unsafe fn synchronize_event(&self, event: Handle) -> Result<()>;
    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32>;

    /// A pool of stream-ordered memory, if the device has those.
    unsafe fn new_pool(&self, kept_bytes: u64) -> Result<Option<Handle>>;
    unsafe fn empty_pool(&self, pool: Handle) -> Result<()>;
    unsafe fn allocate_in_order(&self, bytes: usize, pool: Handle, stream: Handle) -> Result<u64>;
    unsafe fn free_in_order(&self, address: u64, stream: Handle) -> Result<()>;
    unsafe fn allocate(&self, bytes: usize) -> Result<u64>;
    unsafe fn free(&self, address: u64) -> Result<()>;
    unsafe fn allocate_pinned(&self, bytes: usize) -> Result<Handle>;

    unsafe fn fill(&self, address: u64, words: usize, word: u32, stream: Handle) -> Result<()>;
    unsafe fn clear(&self, address: u64, bytes: usize, stream: Handle) -> Result<()>;
    unsafe fn copy(&self, target: u64, source: u64, bytes: usize, stream: Handle) -> Result<()>;
    unsafe fn upload(&self, address: u64, data: &[u8], stream: Handle) -> Result<()>;
    unsafe fn download(&self, address: u64, data: &mut [u8], stream: Handle) -> Result<()>;

    /// `image` ends in a zero, and stays alive as long as the module.
    unsafe fn load(&self, image: &[u8]) -> Result<Handle>;
    unsafe fn unload(&self, module: Handle) -> Result<()>;
    unsafe fn function(&self, module: Handle, name: &CStr, shared_bytes: u32) -> Result<Handle>;
    unsafe fn launch(&self, entry: &Entry, blocks: u32, extra: Extra, stream: Handle) -> Result<()>;

    /// Until `end_capture` on the same thread, launches on the stream go into a graph. Other threads are not restricted.
    unsafe fn begin_capture(&self, stream: Handle) -> Result<()>;
    /// Gives a graph that can be launched.
    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle>;
    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()>;
    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()>;
}

/// The calls that build a graph node by node, under the same conditions as those of [`Api`].
///
/// HIP has like calls for kernel nodes, but is reported to keep pointers into their arguments (ROCm/clr, report 138).
#[allow(clippy::missing_safety_doc, reason = "the trait states it once")]
pub trait GraphApi {
    /// A template, which cannot be launched.
    unsafe fn new_template(&self) -> Result<Handle>;
    unsafe fn destroy_template(&self, template: Handle) -> Result<()>;
    unsafe fn instantiate(&self, template: Handle) -> Result<Handle>;

    unsafe fn add_kernel(
        &self,
        to: Handle,
        after: &[Handle],
        entry: &Entry,
        blocks: u32,
        extra: Extra,
    ) -> Result<Handle>;
    /// Changes a node in an executable graph. The node's template must still exist.
    unsafe fn set_kernel(
        &self,
        executable: Handle,
        node: Handle,
        entry: &Entry,
        blocks: u32,
        extra: Extra,
    ) -> Result<()>;

    /// A variable that kernels can set, for one `while` node of this template.
    unsafe fn new_condition(&self, template: Handle) -> Result<u64>;
    /// Gives the node, and the template of its body, which the node owns.
    unsafe fn add_while(&self, to: Handle, after: Handle, condition: u64) -> Result<(Handle, Handle)>;
}

/// Keys and values that describe the parameters of a kernel.
pub type Extra = *mut *mut c_void;

/// Passes all the parameters as one buffer, which the driver copies during the call. The key `end` ends the list.
pub fn with_extra<T>(parameters: &[u64], end: usize, call: impl FnOnce(Extra) -> T) -> T {
    let bytes = size_of_val(parameters);
    let mut list = [1, parameters.as_ptr() as usize, 2, &raw const bytes as usize, end];
    call(if parameters.is_empty() { null_mut() } else { list.as_mut_ptr().cast() })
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
#[derive(Clone, Copy)]
pub struct Entry {
    pub function: Handle,
    pub threads: u32,
    pub shared_bytes: u32,
}
