//! From the LLVM dialect to machine code, through LLVM's C API.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each passes handles that `Code` owns to LLVM's C API")]

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

use anyhow::{Result, bail, ensure};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMCallConv, LLVMLinkage, bit_reader, bit_writer};
use qd_abi::{Cpu, Task, control};
use qd_dialect::Module;

use crate::Options;

/// What is left to do after the MLIR passes. `default<O2>` takes several times as long, for no faster code.
const SCALAR_PASSES: &str = "sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,jump-threading,\
    loop-mssa(loop-rotate,licm),loop(indvars,loop-deletion,loop-unroll-full),sroa,gvn,dse,adce";
const FINAL_PASSES: &str = "instcombine<no-verify-fixpoint>,simplifycfg";

/// Fewer instructions than this are not worth a thread of their own.
const INSTRUCTIONS_PER_THREAD: usize = 1000;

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

/// An LLVM module in a context of its own, and the machine that it is for.
pub struct Code<'o> {
    context: LLVMContextRef,
    module: LLVMModuleRef,
    machine: LLVMTargetMachineRef,
    options: &'o Options,
}

impl<'o> Code<'o> {
    fn new(options: &'o Options, fill: impl FnOnce(LLVMContextRef) -> Result<LLVMModuleRef>) -> Result<Self> {
        let mut code = Self {
            machine: machine(&options.cpu)?,
            context: unsafe { LLVMContextCreate() },
            module: null_mut(),
            options,
        };
        unsafe { LLVMContextSetDiscardValueNames(code.context, 1) };
        code.module = fill(code.context)?;
        Ok(code)
    }

    pub fn translate(module: &Module, options: &'o Options) -> Result<Self> {
        let code = Self::new(options, |context| Ok(unsafe { module.translate(context.cast()) }?.cast()))?;
        unsafe {
            let (layout, triple) = (LLVMCreateTargetDataLayout(code.machine), LLVMGetTargetMachineTriple(code.machine));
            LLVMSetModuleDataLayout(code.module, layout);
            LLVMSetTarget(code.module, triple);
            LLVMDisposeTargetData(layout);
            LLVMDisposeMessage(triple);
        }
        code.functions().for_each(|function| code.annotate(function));
        code.functions()
            .find(|&function| name_of(function) == control::POLL)
            .into_iter()
            .for_each(|poll| code.shield(poll));
        Ok(code)
    }

    fn functions(&self) -> impl Iterator<Item = LLVMValueRef> {
        chain(unsafe { LLVMGetFirstFunction(self.module) }, LLVMGetNextFunction)
    }

    fn add_attribute(&self, function: LLVMValueRef, name: &str, value: u64) {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            let attribute = LLVMCreateEnumAttribute(self.context, kind, value);
            LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// Sends the calls of a function through one that saves every register, so that loops need not spill around them.
    fn shield(&self, function: LLVMValueRef) {
        let convention = LLVMCallConv::LLVMPreserveAllCallConv as u32;
        unsafe {
            let ty = LLVMGlobalGetValueType(function);
            let shield = LLVMAddFunction(self.module, c"shielded".as_ptr(), ty);
            LLVMSetFunctionCallConv(shield, convention);
            LLVMSetLinkage(shield, LLVMLinkage::LLVMInternalLinkage);
            chain(LLVMGetFirstUse(function), LLVMGetNextUse)
                .for_each(|call| LLVMSetInstructionCallConv(LLVMGetUser(call), convention));
            LLVMReplaceAllUsesWith(function, shield);
            let b = LLVMCreateBuilderInContext(self.context);
            LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(self.context, shield, c"".as_ptr()));
            LLVMBuildRet(b, LLVMBuildCall2(b, ty, function, &mut LLVMGetParam(shield, 0), 1, c"".as_ptr()));
            LLVMDisposeBuilder(b);
            // `memory(inaccessiblemem: readwrite)`, so that a poll keeps nothing from moving out of its loop.
            for (name, value) in [("memory", 0b1100), ("nounwind", 0), ("noinline", 0), ("optnone", 0)] {
                self.add_attribute(shield, name, value);
            }
        }
    }

    fn annotate(&self, function: LLVMValueRef) {
        self.add_attribute(function, "nounwind", 0);
        if unsafe { LLVMIsDeclaration(function) } == 0 {
            // Estimates would make `x / x` differ from 1, and turn the roots of 0 and infinity into NaN.
            unsafe { LLVMAddTargetDependentFunctionAttr(function, c"reciprocal-estimates".as_ptr(), c"none".as_ptr()) };
        }
    }

    fn optimise(&self) -> Result<()> {
        let vectorise = if self.options.vectorise { "loop-vectorize," } else { "" };
        let passes = CString::new(format!("globaldce,function({SCALAR_PASSES},{vectorise}{FINAL_PASSES})"))?;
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
        Ok(())
    }

    fn emit(&self, kind: LLVMCodeGenFileType) -> Result<Vec<u8>> {
        self.optimise()?;
        let (mut message, mut buffer) = (null_mut(), null_mut());
        let failed =
            unsafe { LLVMTargetMachineEmitToMemoryBuffer(self.machine, self.module, kind, &mut message, &mut buffer) };
        ensure!(failed == 0, take_message(message));
        Ok(take_buffer(buffer))
    }

    pub fn optimised_ir(self) -> Result<String> {
        self.optimise()?;
        Ok(take_message(unsafe { LLVMPrintModuleToString(self.module) }))
    }

    pub fn assembly(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.emit(LLVMCodeGenFileType::LLVMAssemblyFile)?).into_owned())
    }

    /// Object files that define the functions of the tasks. Large kernels are shared between threads.
    pub fn objects(self, tasks: &[Task]) -> Result<Vec<Vec<u8>>> {
        let mut shares = self.share_out(tasks);
        if shares.len() == 1 {
            return Ok(vec![self.object(&shares[0])?]);
        }
        let (bitcode, options) =
            (&take_buffer(unsafe { bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.module) }), self.options);
        let own = shares.pop().unwrap_or_default();
        std::thread::scope(|scope| {
            let spawn = |share| {
                let work = move || Code::new(options, |context| parse(context, bitcode))?.object(share);
                std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, work)
            };
            let threads = shares.iter().map(|share| spawn(&share[..])).collect::<Result<Vec<_>, _>>()?;
            let first = self.object(&own);
            let others = threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            std::iter::once(first).chain(others).collect()
        })
    }

    /// Deals the tasks' functions to threads, largest first.
    fn share_out<'t>(&self, tasks: &'t [Task]) -> Vec<Vec<&'t str>> {
        let sizes: rustc_hash::FxHashMap<_, _> =
            self.functions().map(|function| (name_of(function), size_of(function))).collect();
        let mut tasks: Vec<_> = tasks.iter().map(|task| (sizes[&task.run], task)).collect();
        tasks.sort_by_key(|(size, _)| std::cmp::Reverse(*size));
        let beside_largest: usize = tasks.iter().skip(1).map(|(size, _)| size).sum();
        let threads = (1 + beside_largest / INSTRUCTIONS_PER_THREAD).min(self.options.threads).min(tasks.len()).max(1);
        let mut shares = vec![(0, Vec::new()); threads];
        for (size, task) in tasks {
            let lightest = shares.iter_mut().min_by_key(|share| share.0).expect("one thread");
            lightest.0 += size;
            lightest.1.extend([Some(task.run.as_str()), task.count.as_deref()].into_iter().flatten());
        }
        shares.into_iter().map(|share| share.1).collect()
    }

    fn object(&self, exported: &[&str]) -> Result<Vec<u8>> {
        for function in self.functions().filter(|&function| unsafe { LLVMIsDeclaration(function) } == 0) {
            if !exported.contains(&name_of(function).as_str()) {
                unsafe { LLVMSetLinkage(function, LLVMLinkage::LLVMInternalLinkage) };
            }
        }
        self.emit(LLVMCodeGenFileType::LLVMObjectFile)
    }
}

impl Drop for Code<'_> {
    fn drop(&mut self) {
        unsafe {
            LLVMDisposeTargetMachine(self.machine);
            LLVMContextDispose(self.context);
        }
    }
}

fn chain<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}

fn name_of(function: LLVMValueRef) -> String {
    unsafe { CStr::from_ptr(LLVMGetValueName2(function, &mut 0)) }.to_string_lossy().into_owned()
}

fn size_of(function: LLVMValueRef) -> usize {
    let blocks = chain(unsafe { LLVMGetFirstBasicBlock(function) }, LLVMGetNextBasicBlock);
    blocks.map(|block| chain(unsafe { LLVMGetFirstInstruction(block) }, LLVMGetNextInstruction).count()).sum()
}

fn parse(context: LLVMContextRef, bitcode: &[u8]) -> Result<LLVMModuleRef> {
    let mut module = null_mut();
    unsafe {
        let buffer = LLVMCreateMemoryBufferWithMemoryRange(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr(), 0);
        let failed = bit_reader::LLVMParseBitcodeInContext2(context, buffer, &mut module);
        LLVMDisposeMemoryBuffer(buffer);
        ensure!(failed == 0, "LLVM cannot read its own bitcode");
    }
    Ok(module)
}

fn machine(cpu: &Cpu) -> Result<LLVMTargetMachineRef> {
    super::target::initialise();
    let (name, features) = (CString::new(cpu.name.as_str())?, CString::new(cpu.features.as_str())?);
    let triple = CString::new(take_message(unsafe { LLVMGetDefaultTargetTriple() }))?;
    let (mut target, mut message) = (null_mut(), null_mut());
    ensure!(unsafe { LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) } == 0, take_message(message));
    Ok(unsafe {
        LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            name.as_ptr(),
            features.as_ptr(),
            LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelSmall,
        )
    })
}
