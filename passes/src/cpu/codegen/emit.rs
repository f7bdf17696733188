//! From one LLVM module to machine code for the CPU.

use std::ffi::CString;

use anyhow::Result;
use llvm_sys::LLVMCallConv;
use qd_abi::{Architecture, control};
use qd_dialect::{Module, Op};

use crate::cpu::processors::machine;
use crate::llvm::{Frame, Function, Unit};
use crate::support::{Options, worker};

/// What is left to do after the MLIR passes. `default<O2>` takes several times as long, for no faster code.
const SCALAR_PASSES: &str = "sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,jump-threading,\
    loop-mssa(loop-rotate,licm),loop(indvars,loop-deletion,loop-unroll-full),sroa,gvn,dse,adce";
const FINAL_PASSES: &str = "instcombine<no-verify-fixpoint>,simplifycfg";

/// The functions that the C library does not round correctly, so that LLVM could fold one to another number.
const INEXACT: [&str; 17] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log",
    "log2", "log10", "pow",
];

pub struct Emitter<'o> {
    pub unit: Unit,
    options: &'o Options,
}

impl<'o> Emitter<'o> {
    /// From `module`'s own op, or from a `builtin.module` inside it.
    pub fn translate<'c>(module: &'c Module, op: Op<'c>, options: &'o Options) -> Result<Self> {
        Ok(Self { unit: Unit::translate_part(module, op, &machine(&options.cpu))?, options })
    }

    pub fn parse(bitcode: &[u8], options: &'o Options) -> Result<Self> {
        Ok(Self { unit: Unit::parse(bitcode, &machine(&options.cpu))?, options })
    }

    fn set_attributes(&self) -> Result<()> {
        for function in self.unit.functions() {
            function.add_attribute("nounwind", 0);
            let name = function.name();
            if name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).is_some_and(|f| INEXACT.contains(&f))
            {
                function.forbid_folding();
            }
        }
        for function in self.unit.definitions() {
            // Estimates would make `x / x` differ from 1, and turn the roots of 0 and infinity into NaN.
            function.set_option(c"reciprocal-estimates", c"none");
        }
        let poll = self.unit.functions().find(|function| function.name() == control::POLL);
        poll.map_or(Ok(()), |poll| self.shield(poll))
    }

    /// Sends the calls of a function through one that saves every register, so that loops need not spill around them.
    fn shield(&self, function: Function) -> Result<()> {
        let shield = function.wrap(c"shielded", LLVMCallConv::LLVMPreserveAllCallConv);
        // `memory(inaccessiblemem: readwrite)`, so that a poll keeps nothing from moving out of its loop.
        for (name, value) in [("memory", 0b1100), ("nounwind", 0), ("noinline", 0), ("optnone", 0)] {
            shield.add_attribute(name, value);
        }
        if self.options.cpu.architecture == Architecture::X86_64 {
            // LLVM would end it with `vzeroupper`, which clears half of each vector that it has just restored.
            shield.set_option(c"target-features", &CString::new(format!("{},-vzeroupper", self.options.cpu.features))?);
        }
        Ok(())
    }

    /// Runs LLVM's passes, or else has its code generator take the quick way too.
    pub fn prepare(&mut self, optimise: bool) -> Result<()> {
        worker::require_wanted()?;
        self.set_attributes()?;
        if optimise {
            let vectorise = if self.options.vectorise { "loop-vectorize," } else { "" };
            self.unit.optimise(&format!("globaldce,function({SCALAR_PASSES},{vectorise}{FINAL_PASSES})"))?;
        } else {
            self.unit.generate_quickly()?;
        }
        self.unit.scalarise_single_lane_stores();
        // AVX2. Wider vectors come with mask registers, and narrower ones have not been measured.
        if optimise && self.options.vectorise && self.options.cpu.vector_bits == 256 {
            self.unit.widen_masks();
        }
        self.unit.split_long_blocks();
        if self.options.verify {
            self.unit.verify()?;
        }
        worker::require_wanted()
    }

    pub fn object(self) -> Result<(Vec<u8>, Vec<Frame>)> {
        self.unit.object_and_frames()
    }
}

/// The LLVM IR of a whole kernel, as the code generator gets it.
pub fn optimised_ir(module: &Module, options: &Options) -> Result<String> {
    Ok(prepared(module, options)?.text())
}

pub fn assembly(module: &Module, options: &Options) -> Result<String> {
    prepared(module, options)?.assembly()
}

fn prepared(module: &Module, options: &Options) -> Result<Unit> {
    let mut emitter = Emitter::translate(module, module.top(), options)?;
    emitter.prepare(options.optimise)?;
    Ok(emitter.unit)
}
