//! Links object files into this process with LLVM's ORC.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each passes handles that `Jit` owns to LLVM's C API")]

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::Once;

use anyhow::{Result, bail};
use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use llvm_sys::error::{LLVMConsumeError, LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::*;
use llvm_sys::target::*;

/// The code of one kernel. Dropping it unmaps the code.
pub struct Jit(LLVMOrcLLJITRef);

unsafe impl Send for Jit {}
unsafe impl Sync for Jit {}

fn check(error: LLVMErrorRef) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    let message = unsafe { LLVMGetErrorMessage(error) };
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    unsafe { LLVMDisposeErrorMessage(message) };
    bail!("cannot link the kernel: {text}")
}

impl Jit {
    /// The objects may use `symbols`, and whatever the process exports, such as libm.
    pub fn new(objects: &[Vec<u8>], symbols: &[(&str, *const ())]) -> Result<Self> {
        static TARGET: Once = Once::new();
        TARGET.call_once(|| unsafe {
            #[cfg(target_arch = "x86_64")]
            let steps = [LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC];
            #[cfg(target_arch = "aarch64")]
            let steps = [LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC];
            steps.into_iter().for_each(|step| step());
        });
        let mut handle = null_mut();
        check(unsafe { LLVMOrcCreateLLJIT(&mut handle, null_mut()) })?;
        let jit = Self(handle);
        let library = unsafe { LLVMOrcLLJITGetMainJITDylib(handle) };
        let mut pairs = symbols.iter().map(|&(name, address)| jit.symbol(name, address)).collect::<Result<Vec<_>>>()?;
        check(unsafe { LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(pairs.as_mut_ptr(), pairs.len())) })?;
        for object in objects {
            let name = c"kernel".as_ptr();
            let buffer =
                unsafe { LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), name) };
            check(unsafe { LLVMOrcLLJITAddObjectFile(handle, library, buffer) })?;
        }
        Ok(jit)
    }

    fn symbol(&self, name: &str, address: *const ()) -> Result<LLVMOrcCSymbolMapPair> {
        let flags = LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsCallable as u8;
        Ok(LLVMOrcCSymbolMapPair {
            Name: unsafe { LLVMOrcLLJITMangleAndIntern(self.0, CString::new(name)?.as_ptr()) },
            Sym: LLVMJITEvaluatedSymbol {
                Address: address as u64,
                Flags: LLVMJITSymbolFlags { GenericFlags: flags, TargetFlags: 0 },
            },
        })
    }

    pub fn lookup(&self, name: &str) -> Result<*const ()> {
        let mut address = 0;
        check(unsafe { LLVMOrcLLJITLookup(self.0, &mut address, CString::new(name)?.as_ptr()) })?;
        Ok(address as *const ())
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        unsafe { LLVMConsumeError(LLVMOrcDisposeLLJIT(self.0)) }
    }
}
