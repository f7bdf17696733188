//! Tells Linux's `perf` the names of generated functions, through the file that it looks for.

use std::ffi::CStr;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::ptr::null_mut;

use llvm_sys::core::{LLVMCreateMemoryBufferWithMemoryRange, LLVMDisposeMemoryBuffer, LLVMDisposeMessage};
use llvm_sys::object::*;

use super::jit::Jit;

/// The map of this process, if it is wanted. `perf record` sets `PERF_BUILDID_DIR` for the command that it starts.
fn open() -> Option<File> {
    let is_under_perf = || std::env::var_os("PERF_BUILDID_DIR").is_some();
    std::env::var_os("QD_PERF_MAP").map_or_else(is_under_perf, |value| value == "1").then_some(())?;
    let path = format!("/tmp/perf-{}.map", std::process::id());
    OpenOptions::new().create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path).ok()
}

/// The name and the size of each thing that an object file defines.
fn symbols(object: &[u8]) -> Vec<(String, u64)> {
    let (mut found, mut error) = (Vec::new(), null_mut());
    // SAFETY: the buffer borrows `object`, the binary the buffer, and the iterator the binary. They go in reverse order.
    unsafe {
        let buffer = LLVMCreateMemoryBufferWithMemoryRange(object.as_ptr().cast(), object.len(), c"".as_ptr(), 0);
        let binary = LLVMCreateBinary(buffer, null_mut(), &mut error);
        if binary.is_null() {
            LLVMDisposeMessage(error);
        } else {
            let symbol = LLVMObjectFileCopySymbolIterator(binary);
            while !symbol.is_null() && LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol) == 0 {
                let name = CStr::from_ptr(LLVMGetSymbolName(symbol)).to_string_lossy().into_owned();
                found.push((name, LLVMGetSymbolSize(symbol)));
                LLVMMoveToNextSymbol(symbol);
            }
            LLVMDisposeSymbolIterator(symbol);
            LLVMDisposeBinary(binary);
        }
        LLVMDisposeMemoryBuffer(buffer);
    }
    found.retain(|&(_, size)| size > 0);
    found
}

/// Adds the public functions of linked objects. A map that cannot be written is no reason to stop a program.
pub fn announce(objects: &[Vec<u8>], code: &Jit) {
    let Some(mut map) = open() else { return };
    let line = |(name, size): (String, u64)| {
        code.lookup(&name).ok().map(|address| format!("{:x} {size:x} qd::{name}\n", address as usize))
    };
    let lines: String = objects.iter().flat_map(|object| symbols(object)).filter_map(line).collect();
    _ = map.write_all(lines.as_bytes());
}
