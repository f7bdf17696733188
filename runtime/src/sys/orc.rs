//! Links object files into this process with LLVM's ORC.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::Once;

use anyhow::{Result, bail};
use llvm_sys::core::{
    LLVMCreateMemoryBufferWithMemoryRange, LLVMCreateMemoryBufferWithMemoryRangeCopy, LLVMDisposeMemoryBuffer,
    LLVMDisposeMessage,
};
use llvm_sys::error::{LLVMConsumeError, LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::object::*;
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::*;
use llvm_sys::target::*;

/// The code of one kernel. Dropping it unmaps the code.
pub struct Jit(LLVMOrcLLJITRef);

// SAFETY: an `LLJIT` is tied to no thread.
unsafe impl Send for Jit {}
// SAFETY: a shared `Jit` only looks symbols up, which ORC does under the lock of its session.
unsafe impl Sync for Jit {}

/// # Safety
/// `error` must be null, or an error that nothing has consumed. This consumes it.
unsafe fn check(error: LLVMErrorRef) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the message ends in a zero, and is copied before it is freed.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        bail!("cannot link the kernel: {text}")
    }
}

impl Jit {
    /// The objects may use `symbols`, and whatever the process exports, such as libm.
    pub fn new(objects: &[Vec<u8>], symbols: &[(&str, *const ())]) -> Result<Self> {
        static TARGET: Once = Once::new();
        // SAFETY: they have no preconditions.
        TARGET.call_once(|| unsafe {
            #[cfg(target_arch = "x86_64")]
            let steps = [LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC];
            #[cfg(target_arch = "aarch64")]
            let steps = [LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC];
            steps.into_iter().for_each(|step| step());
        });
        let mut handle = null_mut();
        // SAFETY: a null builder asks for the defaults.
        unsafe { check(LLVMOrcCreateLLJIT(&mut handle, null_mut())) }?;
        let jit = Self(handle);
        symbols.iter().try_for_each(|&(name, address)| jit.define(name, address))?;
        objects.iter().try_for_each(|object| jit.add(object))?;
        Ok(jit)
    }

    fn define(&self, name: &str, address: *const ()) -> Result<()> {
        let (name, flags) = (CString::new(name)?, LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsCallable as u8);
        let symbol = LLVMJITEvaluatedSymbol {
            Address: address as u64,
            Flags: LLVMJITSymbolFlags { GenericFlags: flags, TargetFlags: 0 },
        };
        // SAFETY: the name ends in a zero. The unit owns the interned name, and the library the unit unless it fails.
        unsafe {
            let mut pair =
                LLVMOrcCSymbolMapPair { Name: LLVMOrcLLJITMangleAndIntern(self.0, name.as_ptr()), Sym: symbol };
            let unit = LLVMOrcAbsoluteSymbols(&mut pair, 1);
            check(LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(self.0), unit))
                .inspect_err(|_| LLVMOrcDisposeMaterializationUnit(unit))
        }
    }

    fn add(&self, object: &[u8]) -> Result<()> {
        // SAFETY: the buffer is a copy, which ORC takes over even if it fails.
        unsafe {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"kernel".as_ptr());
            check(LLVMOrcLLJITAddObjectFile(self.0, LLVMOrcLLJITGetMainJITDylib(self.0), buffer))
        }
    }

    pub fn lookup(&self, name: &str) -> Result<*const ()> {
        let mut address = 0;
        // SAFETY: the name ends in a zero, and lives until the end of the statement.
        unsafe { check(LLVMOrcLLJITLookup(self.0, &mut address, CString::new(name)?.as_ptr())) }?;
        Ok(address as *const ())
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        // SAFETY: it is disposed of once. Whoever calls an address from `lookup` keeps the `Jit` until the call
        // returns.
        unsafe { LLVMConsumeError(LLVMOrcDisposeLLJIT(self.0)) }
    }
}

/// The name and the size of each thing that an object file defines.
pub fn symbols(object: &[u8]) -> Vec<(String, u64)> {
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
