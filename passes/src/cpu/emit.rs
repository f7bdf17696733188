//! From the LLVM dialect to machine code for the CPU.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each passes handles that `Code` owns to LLVM's C API")]

use std::ffi::CString;
use std::sync::LazyLock;

use anyhow::Result;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target_machine::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMCallConv, LLVMLinkage};
use qd_abi::{Cpu, Task, control};
use qd_dialect::Module;

use crate::Options;
use crate::llvm::code::{Machine, Unit, chain, name_of, take_message};

/// What is left to do after the MLIR passes. `default<O2>` takes several times as long, for no faster code.
const SCALAR_PASSES: &str = "sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,jump-threading,\
    loop-mssa(loop-rotate,licm),loop(indvars,loop-deletion,loop-unroll-full),sroa,gvn,dse,adce";
const FINAL_PASSES: &str = "instcombine<no-verify-fixpoint>,simplifycfg";

/// Fewer instructions than this are not worth a thread of their own.
const INSTRUCTIONS_PER_THREAD: usize = 1000;

/// The code of a kernel for a CPU.
pub struct Code<'o> {
    unit: Unit,
    options: &'o Options,
}

impl<'o> Code<'o> {
    pub fn translate(module: &Module, options: &'o Options) -> Result<Self> {
        let code = Self { unit: Unit::translate(module, &machine(&options.cpu))?, options };
        code.unit.functions().for_each(|function| code.annotate(function));
        code.unit
            .functions()
            .find(|&function| name_of(function) == control::POLL)
            .into_iter()
            .for_each(|poll| code.shield(poll));
        Ok(code)
    }

    fn add_attribute(&self, function: LLVMValueRef, name: &str, value: u64) {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            let attribute = LLVMCreateEnumAttribute(self.unit.context, kind, value);
            LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute);
        }
    }

    /// Sends the calls of a function through one that saves every register, so that loops need not spill around them.
    fn shield(&self, function: LLVMValueRef) {
        let convention = LLVMCallConv::LLVMPreserveAllCallConv as u32;
        unsafe {
            let ty = LLVMGlobalGetValueType(function);
            let shield = LLVMAddFunction(self.unit.module, c"shielded".as_ptr(), ty);
            LLVMSetFunctionCallConv(shield, convention);
            LLVMSetLinkage(shield, LLVMLinkage::LLVMInternalLinkage);
            chain(LLVMGetFirstUse(function), LLVMGetNextUse)
                .for_each(|call| LLVMSetInstructionCallConv(LLVMGetUser(call), convention));
            LLVMReplaceAllUsesWith(function, shield);
            let b = LLVMCreateBuilderInContext(self.unit.context);
            LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(self.unit.context, shield, c"".as_ptr()));
            LLVMBuildRet(b, LLVMBuildCall2(b, ty, function, &mut LLVMGetParam(shield, 0), 1, c"".as_ptr()));
            LLVMDisposeBuilder(b);
            // `memory(inaccessiblemem: readwrite)`, so that a poll keeps nothing from moving out of its loop.
            for (name, value) in [("memory", 0b1100), ("nounwind", 0), ("noinline", 0), ("optnone", 0)] {
                self.add_attribute(shield, name, value);
            }
            if cfg!(target_arch = "x86_64") {
                // LLVM would end it with `vzeroupper`, which clears half of each vector that it has just restored.
                let features =
                    CString::new(format!("{},-vzeroupper", self.options.cpu.features)).expect("no zero byte");
                LLVMAddTargetDependentFunctionAttr(shield, c"target-features".as_ptr(), features.as_ptr());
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
        self.unit.optimise(&format!("globaldce,function({SCALAR_PASSES},{vectorise}{FINAL_PASSES})"))
    }

    pub fn optimised_ir(self) -> Result<String> {
        self.optimise()?;
        Ok(self.unit.text())
    }

    pub fn assembly(self) -> Result<String> {
        self.optimise()?;
        self.unit.assembly()
    }

    /// Object files that define the functions of the tasks. Large kernels are shared between threads.
    pub fn objects(self, tasks: &[Task]) -> Result<Vec<Vec<u8>>> {
        let mut shares = self.share_out(tasks);
        if shares.len() == 1 {
            return Ok(vec![self.object(&shares[0])?]);
        }
        let (bitcode, options) = (&self.unit.bitcode(), self.options);
        let own = shares.pop().unwrap_or_default();
        std::thread::scope(|scope| {
            let spawn = |share| {
                let work = move || Code { unit: Unit::parse(bitcode, &machine(&options.cpu))?, options }.object(share);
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
            self.unit.functions().map(|function| (name_of(function), size_of(function))).collect();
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
        self.unit.export(|function| exported.contains(&name_of(function).as_str()));
        self.optimise()?;
        self.unit.object()
    }
}

fn size_of(function: LLVMValueRef) -> usize {
    let blocks = chain(unsafe { LLVMGetFirstBasicBlock(function) }, LLVMGetNextBasicBlock);
    blocks.map(|block| chain(unsafe { LLVMGetFirstInstruction(block) }, LLVMGetNextInstruction).count()).sum()
}

fn machine(cpu: &Cpu) -> Machine<'_> {
    super::target::initialise();
    static TRIPLE: LazyLock<String> = LazyLock::new(|| take_message(unsafe { LLVMGetDefaultTargetTriple() }));
    Machine { triple: &TRIPLE, name: &cpu.name, features: &cpu.features }
}
