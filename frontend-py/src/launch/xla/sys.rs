//! The part of XLA's foreign function interface that one handler on the CPU needs, as `xla/ffi/api/c_api.h` lays it out.
//!
//! A struct of that interface only ever grows at its end, so each is declared as far as it is used.

use std::ffi::{CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;
use qd_abi::arguments::TAPE_WORD;
use qd_dialect::panic_message;
use qd_runtime::{Allocation, Arguments, Caller, Home, Program, Span, Stop};
use rustc_hash::FxHashMap;

use super::{Placement, Prepared};
use crate::session::Session;

/// The oldest version that has all of this.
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
struct Api {
    header: Header,
    version: Version,
    internal: *const c_void,
    create_error: unsafe extern "C" fn(*mut NewError) -> *mut c_void,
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
    /// The start and the size of one.
    fn get(&self, position: usize) -> Result<(*mut u8, u64), String> {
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
        Ok((buffer.data, scalars * bytes))
    }
}

impl Frame {
    /// The one attribute.
    fn number(&self) -> Option<u64> {
        let Attributes { count, kinds, items, .. } = self.attributes;
        // SAFETY: there is one attribute, which is read as what its kind and its type say.
        unsafe { (count == 1 && *kinds == SCALAR_ATTRIBUTE && (**items).dtype == U64).then(|| *(**items).value) }
    }
}

/// A prepared launch, on the buffers of one call.
pub struct Call<'c> {
    prepared: &'c Prepared,
    session: &'c Session,
    frame: &'c Frame,
    block: Vec<u64>,
    spans: Vec<Span>,
    /// The log and the tape, by their slots.
    words: FxHashMap<usize, Allocation>,
}

impl<'c> Call<'c> {
    pub fn new(prepared: &'c Prepared, session: &'c Session, frame: &'c Frame) -> Result<Self, String> {
        let (mut block, mut spans) = (prepared.kept.block().to_vec(), prepared.spans.clone());
        for &super::Buffer { slot, bytes, placement } in &prepared.buffers {
            let (start, size) = match placement {
                Placement(_, Some(result)) => frame.results.get(result)?,
                Placement(operand, None) => frame.operands.get(operand.unwrap_or(usize::MAX >> 1))?,
            };
            if size != bytes {
                return Err("an array has another size than the kernel was prepared for".into());
            }
            block[slot] = start as u64;
            for span in spans.iter_mut().filter(|span| span.home == Home::Host { slot }) {
                span.bytes = block[slot]..block[slot] + bytes;
            }
        }
        Ok(Self { prepared, session, frame, block, spans, words: FxHashMap::default() })
    }

    pub fn set_words(&mut self, slot: usize, memory: Allocation) {
        (self.block[slot], self.block[slot + 1]) = (memory.address(), memory.bytes() as u64 / TAPE_WORD);
        self.words.insert(slot, memory);
    }

    /// Gives each result its first contents.
    pub fn start_results(&self) -> Result<(), String> {
        for &Placement(operand, result) in &self.prepared.results {
            let (to, bytes) = self.frame.results.get(result.expect("a result"))?;
            match operand.map(|operand| self.frame.operands.get(operand)).transpose()? {
                _ if bytes == 0 => {}
                // SAFETY: both buffers have this size, and a result is the handler's to write.
                Some((from, size)) if size == bytes => unsafe { to.copy_from(from, bytes as usize) },
                Some(_) => return Err("a result has another size than its operand".into()),
                // SAFETY: as above.
                None => unsafe { to.write_bytes(0, bytes as usize) },
            }
        }
        Ok(())
    }

    /// `program` is one of the prepared version's.
    pub fn launch(&mut self, program: &Program, results: &mut [u64], caller: &dyn Caller) -> Result<(), Stop> {
        // SAFETY: the version's own plan packed the block. Since then only the addresses of the stand-ins have changed, to
        // buffers of their sizes that last as long as the frame. The kernel writes only those that are results, as the
        // other stand-ins were read-only or are tangents of such.
        let arguments = unsafe { Arguments::new(self.session.device.id(), &mut self.block, &self.spans) };
        let queue = &self.session.queue;
        self.prepared.version.tree_locks.in_turn(caller, || queue.launch(program, arguments, results, caller))
    }
}

/// Returns an error, or null.
unsafe extern "C" fn handle(frame: *mut Frame) -> *mut c_void {
    // SAFETY: XLA passes a frame. With the extension for metadata it asks for that alone, and the rest is not set.
    let frame = unsafe {
        let extension = (*frame).header.extension;
        if !extension.is_null() && (*extension).kind == METADATA_EXTENSION {
            let metadata = (*extension).metadata;
            let header = Header { size: size_of::<Version>(), extension: std::ptr::null_mut() };
            ((*metadata).version, (*metadata).traits) = (Version { header, numbers: VERSION }, 0);
            return std::ptr::null_mut();
        }
        &*frame
    };
    let execute = || super::execute(frame.number().ok_or("the call does not name a kernel")?, frame);
    let outcome = catch_unwind(AssertUnwindSafe(execute)).unwrap_or_else(|panic| Err(panic_message(&*panic).into()));
    let Err(message) = outcome else { return std::ptr::null_mut() };
    let message = CString::new(message.replace('\0', " ")).expect("no NUL is left");
    let header = Header { size: size_of::<NewError>(), extension: std::ptr::null_mut() };
    // SAFETY: the frame has XLA's table of functions, and this one copies the message.
    unsafe { ((*frame.api).create_error)(&mut NewError { header, message: message.as_ptr(), code: UNKNOWN_ERROR }) }
}

/// The handler, as `jax.ffi.register_ffi_target` takes it.
#[pyfunction(name = "xla_handler")]
pub fn handler_capsule(py: Python) -> PyResult<Bound<PyAny>> {
    // SAFETY: the capsule has no name and no destructor, and holds the address of a function.
    unsafe { Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyCapsule_New(handle as *mut c_void, std::ptr::null(), None)) }
}
