//! Links object files into this process with LLVM's ORC.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result, bail};
use llvm_sys::core::{
    LLVMCreateMemoryBufferWithMemoryRange, LLVMCreateMemoryBufferWithMemoryRangeCopy, LLVMDisposeMemoryBuffer,
    LLVMDisposeMessage,
};
use llvm_sys::error::{LLVMConsumeError, LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::object::*;
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::*;
use llvm_sys::target::*;

/// The name and the address of a function of the runtime's that generated code may call.
pub type Routine = (&'static str, *const ());

/// The one `LLJIT` of the process, which is never disposed of. One for each kernel would take over 100 KB.
struct Linker {
    jit: LLVMOrcLLJITRef,
    /// Namespaces that hold only the routines. The C API cannot remove one, so they are used again.
    spare: Vec<LLVMOrcJITDylibRef>,
    made: usize,
}

// SAFETY: an `LLJIT` and its namespaces are tied to no thread.
unsafe impl Send for Linker {}

/// The code of one kernel, in a namespace of its own. Dropping it unmaps the code.
pub struct Library {
    namespace: LLVMOrcJITDylibRef,
    tracker: LLVMOrcResourceTrackerRef,
}

// SAFETY: both handles are used only under the linker's lock.
unsafe impl Send for Library {}
// SAFETY: the same.
unsafe impl Sync for Library {}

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

fn linker() -> MutexGuard<'static, Linker> {
    static LINKER: Mutex<Linker> = Mutex::new(Linker { jit: null_mut(), spare: Vec::new(), made: 0 });
    crate::lock::lock(&LINKER)
}

impl Linker {
    fn start(&mut self) -> Result<()> {
        #[cfg(target_arch = "x86_64")]
        let steps = [LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC];
        #[cfg(target_arch = "aarch64")]
        let steps = [LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC];
        // SAFETY: the steps have no preconditions, and a null builder asks for the defaults.
        unsafe {
            steps.into_iter().for_each(|step| step());
            check(LLVMOrcCreateLLJIT(&mut self.jit, null_mut()))
        }
    }

    /// A namespace with the routines, and with whatever the process exports, such as libm.
    fn new_namespace(&mut self, routines: &[Routine]) -> Result<LLVMOrcJITDylibRef> {
        if self.jit.is_null() {
            self.start()?;
        }
        self.made += 1;
        let (name, mut process) = (CString::new(format!("kernel {}", self.made))?, null_mut());
        // SAFETY: the name is new and ends in a zero. The namespace owns the generator.
        unsafe {
            let prefix = LLVMOrcLLJITGetGlobalPrefix(self.jit);
            check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&mut process, prefix, None, null_mut()))?;
            let session = LLVMOrcLLJITGetExecutionSession(self.jit);
            let namespace = LLVMOrcExecutionSessionCreateBareJITDylib(session, name.as_ptr());
            LLVMOrcJITDylibAddGenerator(namespace, process);
            self.define(namespace, routines).map(|()| namespace)
        }
    }

    /// # Safety
    /// `namespace` must be one of this linker's.
    unsafe fn define(&self, namespace: LLVMOrcJITDylibRef, routines: &[Routine]) -> Result<()> {
        let flags = LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsCallable as u8;
        let pair = |&(name, address): &Routine| {
            let flags = LLVMJITSymbolFlags { GenericFlags: flags, TargetFlags: 0 };
            let symbol = LLVMJITEvaluatedSymbol { Address: address as u64, Flags: flags };
            Ok(LLVMOrcCSymbolMapPair { Name: self.intern(name)?, Sym: symbol })
        };
        let mut pairs = routines.iter().map(pair).collect::<Result<Vec<_>>>()?;
        // SAFETY: the unit owns the interned names, and the namespace the unit unless it fails.
        unsafe {
            let unit = LLVMOrcAbsoluteSymbols(pairs.as_mut_ptr(), pairs.len());
            check(LLVMOrcJITDylibDefine(namespace, unit)).inspect_err(|_| LLVMOrcDisposeMaterializationUnit(unit))
        }
    }

    /// The caller owns a reference to the name.
    fn intern(&self, name: &str) -> Result<LLVMOrcSymbolStringPoolEntryRef> {
        // SAFETY: the linker has started, and the name ends in a zero and is copied.
        Ok(unsafe { LLVMOrcLLJITMangleAndIntern(self.jit, CString::new(name)?.as_ptr()) })
    }
}

/// Sends the address of the one symbol that was looked up.
extern "C" fn report(error: LLVMErrorRef, found: LLVMOrcCSymbolMapPairs, _count: usize, sender: *mut c_void) {
    // SAFETY: `Library::lookup` has given up a box of this type. Without an error there is a pair.
    unsafe {
        let sender = Box::from_raw(sender.cast::<Sender<Result<u64>>>());
        _ = sender.send(check(error).map(|()| (*found).Sym.Address));
    }
}

impl Library {
    /// `routines` must give the same each time.
    pub fn link(objects: &[Vec<u8>], routines: fn() -> Vec<Routine>) -> Result<Self> {
        let namespace = {
            let mut linker = linker();
            linker.spare.pop().map_or_else(|| linker.new_namespace(&routines()), Ok)?
        };
        // SAFETY: a namespace lives as long as the process.
        let library = Self { namespace, tracker: unsafe { LLVMOrcJITDylibCreateResourceTracker(namespace) } };
        objects.iter().try_for_each(|object| library.add(object))?;
        Ok(library)
    }

    fn add(&self, object: &[u8]) -> Result<()> {
        // SAFETY: the buffer is a copy, which ORC takes over even if it fails.
        unsafe {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"kernel".as_ptr());
            check(LLVMOrcLLJITAddObjectFileWithRT(linker().jit, self.tracker, buffer))
        }
    }

    /// The first look-up in an object links it.
    pub fn lookup(&self, name: &str) -> Result<*const ()> {
        let (linker, (sender, answer)) = (linker(), channel::<Result<u64>>());
        let mut order = LLVMOrcCJITDylibSearchOrderElement {
            JD: self.namespace,
            JDLookupFlags: LLVMOrcJITDylibLookupFlags::LLVMOrcJITDylibLookupFlagsMatchAllSymbols,
        };
        let mut wanted = LLVMOrcCLookupSetElement {
            Name: linker.intern(name)?,
            LookupFlags: LLVMOrcSymbolLookupFlags::LLVMOrcSymbolLookupFlagsRequiredSymbol,
        };
        // SAFETY: both lists are copied, and the look-up takes over the name. `report` runs once, and frees the box.
        unsafe {
            let (session, kind) =
                (LLVMOrcLLJITGetExecutionSession(linker.jit), LLVMOrcLookupKind::LLVMOrcLookupKindStatic);
            let sender = Box::into_raw(Box::new(sender)).cast();
            LLVMOrcExecutionSessionLookup(session, kind, &mut order, 1, &mut wanted, 1, report, sender);
        }
        Ok(answer.recv().context("the linker gave no answer")?? as *const ())
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        let mut linker = linker();
        // SAFETY: the tracker is released once. Whoever calls an address from `lookup` keeps the library until the call
        // returns.
        unsafe {
            LLVMConsumeError(LLVMOrcResourceTrackerRemove(self.tracker));
            LLVMOrcReleaseResourceTracker(self.tracker);
            linker.spare.push(self.namespace);
            // It visits every name, so it is not done each time.
            if linker.spare.len().is_power_of_two() {
                let session = LLVMOrcLLJITGetExecutionSession(linker.jit);
                LLVMOrcSymbolStringPoolClearDeadEntries(LLVMOrcExecutionSessionGetSymbolStringPool(session));
            }
        }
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
