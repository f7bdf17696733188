//! The part of XLA's foreign function interface that one handler needs, as `xla/ffi/api/c_api.h` lays it out.
//!
//! A struct of that interface only ever grows at its end, so each is declared as far as it is used.

use std::ffi::{CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use pyo3::prelude::*;
use qd_abi::arguments::TAPE_WORD;
use qd_dialect::panic_message;
use qd_runtime::{Allocation, Arguments, Caller, ForeignBytes, ForeignStream, Home, Program, Queue, Span, Stop};
use rustc_hash::FxHashMap;

use super::{Placement, Prepared};

/// The oldest version that has all that the CPU needs.
const VERSION: [c_int; 2] = [0, 1];
const METADATA_EXTENSION: c_int = 1;
const UNKNOWN_ERROR: c_int = 2;
const SCALAR_ATTRIBUTE: c_int = 3;
const U64: c_int = 9;

#[repr(C)]
struct Header {
    size: usize,
    extension: *mut Extension,
}

impl Header {
    fn of<T>() -> Self {
        Self { size: size_of::<T>(), extension: null_mut() }
    }
}

#[repr(C)]
struct Extension {
    size: usize,
    kind: c_int,
    next: *mut Extension,
    /// Only in the extension for metadata.
    metadata: *mut Metadata,
}

#[repr(C)]
struct Version {
    header: Header,
    numbers: [c_int; 2],
}

#[repr(C)]
struct Metadata {
    size: usize,
    version: Version,
    traits: u32,
}

#[repr(C)]
struct NewError {
    header: Header,
    message: *const c_char,
    code: c_int,
}

#[repr(C)]
struct OldError {
    header: Header,
    error: *mut c_void,
}

/// A question about the context of a call.
#[repr(C)]
struct Query<T> {
    header: Header,
    context: *mut c_void,
    answer: T,
}

/// Returns an error, or null.
type Ask<T> = unsafe extern "C" fn(*mut Query<T>) -> *mut c_void;

/// Its header says how much of it there is.
#[repr(C)]
struct Api {
    header: Header,
    version: Version,
    internal: *const c_void,
    create_error: unsafe extern "C" fn(*mut NewError) -> *mut c_void,
    _error_message: *const c_void,
    destroy_error: unsafe extern "C" fn(*mut OldError),
    _register_handler: *const c_void,
    stream: Ask<usize>,
    _others: [*const c_void; 12],
    device_ordinal: Ask<i32>,
}

#[repr(C)]
struct Buffer {
    header: Header,
    dtype: c_int,
    data: *mut u8,
    rank: i64,
    shape: *const i64,
}

/// The operands or the results.
#[repr(C)]
struct Buffers {
    header: Header,
    count: i64,
    kinds: *const c_int,
    items: *const *const Buffer,
}

#[repr(C)]
struct Scalar {
    dtype: c_int,
    value: *const u64,
}

#[repr(C)]
struct Attributes {
    header: Header,
    count: i64,
    kinds: *const c_int,
    names: *const c_void,
    items: *const *const Scalar,
}

/// Only the handler makes a reference to one, for as long as XLA's call lasts.
#[repr(C)]
pub struct Frame {
    header: Header,
    api: *const Api,
    context: *mut c_void,
    stage: c_int,
    operands: Buffers,
    results: Buffers,
    attributes: Attributes,
}

impl Buffers {
    fn get(&self, position: usize) -> Result<ForeignBytes, String> {
        if position as i64 >= self.count {
            return Err("the call has too few arrays".into());
        }
        // SAFETY: XLA has `count` buffers, each with `rank` extents.
        let (buffer, scalars) = unsafe {
            let buffer = &**self.items.add(position);
            (buffer, (0..buffer.rank as usize).map(|axis| *buffer.shape.add(axis) as u64).product::<u64>())
        };
        let bytes = match buffer.dtype {
            1 | 2 | 6 => 1,
            3 | 7 | 10 => 2,
            4 | 8 | 11 => 4,
            5 | 9 | 12 => 8,
            _ => return Err("kernels have no such type of scalar".into()),
        };
        // SAFETY: a call is lowered only for the platform of the session, and has its device checked. XLA keeps a buffer
        // until the handler has returned and its commands on the stream have run. No result shares its memory.
        Ok(unsafe { ForeignBytes::new(buffer.data as u64, (scalars * bytes) as usize) })
    }
}

impl Frame {
    /// The one attribute.
    fn number(&self) -> Option<u64> {
        let Attributes { count, kinds, items, .. } = self.attributes;
        // SAFETY: there is one attribute, which is read as what its kind and its type say.
        unsafe { (count == 1 && *kinds == SCALAR_ATTRIBUTE && (**items).dtype == U64).then(|| *(**items).value) }
    }

    fn ask<T: Default>(&self, function: impl FnOnce(&Api) -> Ask<T>) -> Result<T, String> {
        let mut query = Query { header: Header::of::<Query<T>>(), context: self.context, answer: T::default() };
        // SAFETY: the table is XLA's and is long enough. An error is the caller's to destroy.
        unsafe {
            if (*self.api).header.size < size_of::<Api>() {
                return Err("this release of JAX is too old to launch kernels on a GPU".into());
            }
            let error = function(&*self.api)(&mut query);
            if !error.is_null() {
                ((*self.api).destroy_error)(&mut OldError { header: Header::of::<OldError>(), error });
                return Err("this kernel was compiled for a GPU, and XLA does not run it on one".into());
            }
        }
        Ok(query.answer)
    }

    /// The driver's number for the GPU of the call.
    pub fn device_ordinal(&self) -> Result<i32, String> {
        self.ask(|api| api.device_ordinal)
    }

    /// The stream of the call on that GPU, and its handle as a number.
    pub fn stream(&self) -> Result<(usize, ForeignStream), String> {
        // SAFETY: its queue is given commands only during calls that have this handle.
        self.ask(|api| api.stream).map(|handle| (handle, unsafe { ForeignStream::new(handle) }))
    }
}

/// A prepared launch, on the buffers of one call.
pub struct Call<'c> {
    prepared: &'c Prepared,
    queue: &'c Queue,
    frame: &'c Frame,
    block: Vec<u64>,
    spans: Vec<Span>,
    /// The log and the tape, by their slots.
    words: FxHashMap<usize, Option<Allocation>>,
}

impl<'c> Call<'c> {
    /// The queue must be of the prepared session's device.
    pub fn new(prepared: &'c Prepared, queue: &'c Queue, frame: &'c Frame) -> Result<Self, String> {
        let (mut block, mut spans) = (prepared.kept.block().to_vec(), prepared.spans.clone());
        for &super::Buffer { slot, bytes, placement } in &prepared.buffers {
            let buffer = match placement {
                Placement(_, Some(result)) => frame.results.get(result)?,
                Placement(operand, None) => frame.operands.get(operand.unwrap_or(usize::MAX >> 1))?,
            };
            if buffer.length() as u64 != bytes {
                return Err("an array has another size than the kernel was prepared for".into());
            }
            block[slot] = buffer.address();
            for span in spans.iter_mut().filter(|span| span.home == Home::Host { slot }) {
                (span.bytes, span.home) = (block[slot]..block[slot] + bytes, Home::Borrowed);
            }
        }
        Ok(Self { prepared, queue, frame, block, spans, words: FxHashMap::default() })
    }

    pub fn set_words(&mut self, slot: usize, memory: Option<Allocation>) {
        (self.block[slot], self.block[slot + 1]) =
            memory.as_ref().map_or((0, 0), |memory| (memory.address(), memory.bytes() as u64 / TAPE_WORD));
        self.words.insert(slot, memory);
    }

    /// Gives each result its first contents.
    pub fn start_results(&self) -> Result<(), String> {
        for &Placement(operand, result) in &self.prepared.results {
            let target = self.frame.results.get(result.expect("a result"))?;
            let source = operand.map(|operand| self.frame.operands.get(operand)).transpose()?;
            if source.is_some_and(|source| source.length() != target.length()) {
                return Err("a result has another size than its operand".into());
            }
            self.queue.overwrite(target, source).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// `program` is one of the prepared version's.
    pub fn launch(&mut self, program: &Program, results: &mut [u64], caller: &dyn Caller) -> Result<(), Stop> {
        // SAFETY: the version's own plan packed the block. Since then only the addresses of the stand-ins have changed, to
        // buffers of their sizes that last until the launch has run. The kernel writes only those that are results, as the
        // other stand-ins were read-only or are tangents of such.
        let arguments = unsafe { Arguments::new(self.queue.device(), &mut self.block, &self.spans) };
        let (queue, tree_locks) = (self.queue, &self.prepared.version.tree_locks);
        tree_locks.in_turn(caller, || {
            // The turn at a sparse tree must last on the device too.
            if !tree_locks.is_empty() {
                queue.follow_all().map_err(Stop::Device)?;
            }
            queue.launch(program, arguments, results, caller)
        })
    }
}

/// Returns an error, or null.
unsafe extern "C" fn handle(frame: *mut Frame) -> *mut c_void {
    // SAFETY: XLA passes a frame. With the extension for metadata it asks for that alone, and the rest is not set.
    let frame = unsafe {
        let extension = (*frame).header.extension;
        if !extension.is_null() && (*extension).kind == METADATA_EXTENSION {
            let metadata = (*extension).metadata;
            let header = Header::of::<Version>();
            // No traits: a launch may wait or allocate, so XLA must not capture it in a command buffer.
            ((*metadata).version, (*metadata).traits) = (Version { header, numbers: VERSION }, 0);
            return null_mut();
        }
        &*frame
    };
    let execute = || super::execute(frame.number().ok_or("the call does not name a kernel")?, frame);
    let outcome = catch_unwind(AssertUnwindSafe(execute)).unwrap_or_else(|panic| Err(panic_message(&*panic).into()));
    let Err(message) = outcome else { return null_mut() };
    let message = CString::new(message.replace('\0', " ")).expect("no NUL is left");
    let header = Header::of::<NewError>();
    // SAFETY: the frame has XLA's table of functions, and this one copies the message.
    unsafe { ((*frame.api).create_error)(&mut NewError { header, message: message.as_ptr(), code: UNKNOWN_ERROR }) }
}

/// The handler, as `jax.ffi.register_ffi_target` takes it.
#[pyfunction(name = "xla_handler")]
pub fn handler_capsule(py: Python) -> PyResult<Bound<PyAny>> {
    // SAFETY: the capsule has no name and no destructor, and holds the address of a function.
    unsafe { Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyCapsule_New(handle as *mut c_void, std::ptr::null(), None)) }
}
