//! An LLVM module and its way to machine code, through LLVM's C API.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each passes handles that `Unit` owns to LLVM's C API")]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

use anyhow::{Result, bail, ensure};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMDiagnosticSeverity, LLVMLinkage, bit_reader, bit_writer, linker};
use qd_dialect::Module;

/// Takes a string that LLVM allocated.
pub fn take_message(message: *mut c_char) -> String {
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    unsafe { LLVMDisposeMessage(message) };
    text
}

fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    let bytes =
        unsafe { std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)) }.to_vec();
    unsafe { LLVMDisposeMemoryBuffer(buffer) };
    bytes
}

/// A processor, as LLVM spells it. Its target must be initialised.
pub struct Machine<'a> {
    pub triple: &'a str,
    pub name: &'a str,
    pub features: &'a str,
}

/// An LLVM module in a context of its own, and the machine that it is for.
pub struct Unit {
    pub context: LLVMContextRef,
    pub module: LLVMModuleRef,
    machine: LLVMTargetMachineRef,
    /// Without a handler to collect them, an error would end the process.
    errors: Box<RefCell<Vec<String>>>,
}

extern "C" fn collect(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    if unsafe { LLVMGetDiagInfoSeverity(diagnostic) } == LLVMDiagnosticSeverity::LLVMDSError {
        let message = take_message(unsafe { LLVMGetDiagInfoDescription(diagnostic) });
        unsafe { &*errors.cast::<RefCell<Vec<String>>>() }.borrow_mut().push(message);
    }
}

impl Unit {
    fn empty(machine: &Machine) -> Result<Self> {
        let (triple, name, features) =
            (CString::new(machine.triple)?, CString::new(machine.name)?, CString::new(machine.features)?);
        let (mut target, mut message) = (null_mut(), null_mut());
        unsafe {
            ensure!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) == 0, take_message(message));
            let machine = LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                name.as_ptr(),
                features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelSmall,
            );
            let unit = Self { context: LLVMContextCreate(), module: null_mut(), machine, errors: Box::default() };
            LLVMContextSetDiscardValueNames(unit.context, 1);
            LLVMContextSetDiagnosticHandler(unit.context, Some(collect), (&raw const *unit.errors).cast_mut().cast());
            Ok(unit)
        }
    }

    /// From a module of the LLVM dialect.
    pub fn translate(module: &Module, machine: &Machine) -> Result<Self> {
        let mut unit = Self::empty(machine)?;
        // The translation takes the alignment of each access from the layout.
        module.top().set_attr("llvm.data_layout", module.top().context().string(unit.layout().to_str()?));
        unit.module = unsafe { module.translate(unit.context.cast()) }?.cast();
        unit.claim(unit.module);
        Ok(unit)
    }

    pub fn parse(bitcode: &[u8], machine: &Machine) -> Result<Self> {
        let mut unit = Self::empty(machine)?;
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRange(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr(), 0);
            bit_reader::LLVMParseBitcodeInContext2(unit.context, buffer, &mut unit.module);
            LLVMDisposeMemoryBuffer(buffer);
        }
        unit.check().map(|()| unit)
    }

    fn layout(&self) -> CString {
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.machine);
            let text = take_message(LLVMCopyStringRepOfTargetData(layout));
            LLVMDisposeTargetData(layout);
            CString::new(text).unwrap_or_default()
        }
    }

    /// Marks a module as one for this machine.
    fn claim(&self, module: LLVMModuleRef) {
        unsafe {
            let triple = LLVMGetTargetMachineTriple(self.machine);
            LLVMSetDataLayout(module, self.layout().as_ptr());
            LLVMSetTarget(module, triple);
            LLVMDisposeMessage(triple);
        }
    }

    fn check(&self) -> Result<()> {
        let errors = self.errors.take();
        if errors.is_empty() { Ok(()) } else { bail!(errors.join("\n")) }
    }

    pub fn functions(&self) -> impl Iterator<Item = LLVMValueRef> {
        chain(unsafe { LLVMGetFirstFunction(self.module) }, LLVMGetNextFunction)
    }

    pub fn definitions(&self) -> impl Iterator<Item = LLVMValueRef> {
        self.functions().filter(|&function| unsafe { LLVMIsDeclaration(function) } == 0)
    }

    /// Takes from a library the functions that the module calls. Only those are read.
    pub fn link(&self, bitcode: &[u8]) -> Result<()> {
        let mut library = null_mut();
        unsafe {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr());
            if bit_reader::LLVMGetBitcodeModuleInContext2(self.context, buffer, &mut library) == 0 {
                self.claim(library);
                for function in chain(LLVMGetFirstFunction(library), LLVMGetNextFunction) {
                    if LLVMIsDeclaration(function) == 0 && LLVMGetLinkage(function) == LLVMLinkage::LLVMExternalLinkage
                    {
                        LLVMSetLinkage(function, LLVMLinkage::LLVMLinkOnceODRLinkage);
                    }
                }
                linker::LLVMLinkModules2(self.module, library);
            }
        }
        self.check()
    }

    /// Makes every function private but those that are wanted.
    pub fn export(&self, is_wanted: impl Fn(LLVMValueRef) -> bool) {
        for function in self.definitions().filter(|&function| !is_wanted(function)) {
            unsafe { LLVMSetLinkage(function, LLVMLinkage::LLVMInternalLinkage) };
        }
    }

    /// Runs passes that are written as for `opt -passes`.
    pub fn optimise(&self, passes: &str) -> Result<()> {
        let passes = CString::new(passes)?;
        unsafe {
            let settings = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(self.module, passes.as_ptr(), self.machine, settings);
            LLVMDisposePassBuilderOptions(settings);
            if !error.is_null() {
                let message = LLVMGetErrorMessage(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                LLVMDisposeErrorMessage(message);
                bail!(text);
            }
        }
        self.check()
    }

    fn emit(&self, kind: LLVMCodeGenFileType) -> Result<Vec<u8>> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        let failed =
            unsafe { LLVMTargetMachineEmitToMemoryBuffer(self.machine, self.module, kind, &mut message, &mut buffer) };
        ensure!(failed == 0, take_message(message));
        let code = take_buffer(buffer);
        self.check().map(|()| code)
    }

    pub fn object(&self) -> Result<Vec<u8>> {
        self.emit(LLVMCodeGenFileType::LLVMObjectFile)
    }

    pub fn assembly(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.emit(LLVMCodeGenFileType::LLVMAssemblyFile)?).into_owned())
    }

    pub fn text(&self) -> String {
        take_message(unsafe { LLVMPrintModuleToString(self.module) })
    }

    pub fn bitcode(&self) -> Vec<u8> {
        take_buffer(unsafe { bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.module) })
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        unsafe {
            LLVMDisposeTargetMachine(self.machine);
            LLVMContextDispose(self.context);
        }
    }
}

pub fn chain<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}

pub fn name_of(function: LLVMValueRef) -> String {
    unsafe { CStr::from_ptr(LLVMGetValueName2(function, &mut 0)) }.to_string_lossy().into_owned()
}
