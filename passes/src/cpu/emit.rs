//! From the LLVM dialect to machine code for the CPU.

use std::ffi::CString;

use anyhow::Result;
use llvm_sys::LLVMCallConv;
use qd_abi::{Artefact, Frames, Task, control};
use qd_dialect::Module;

use super::host::machine;
use crate::llvm::{Frame, Function, Unit};
use crate::support::{Options, worker};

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
        for function in code.unit.functions() {
            function.add_attribute("nounwind", 0);
        }
        for function in code.unit.definitions() {
            // Estimates would make `x / x` differ from 1, and turn the roots of 0 and infinity into NaN.
            function.set_option(c"reciprocal-estimates", c"none");
            if !options.optimise {
                // LLVM's passes skip such a function, and its code generator takes the quick way.
                function.add_attribute("noinline", 0);
                function.add_attribute("optnone", 0);
            }
        }
        if let Some(poll) = code.unit.functions().find(|function| function.name() == control::POLL) {
            code.shield(poll)?;
        }
        Ok(code)
    }

    /// Sends the calls of a function through one that saves every register, so that loops need not spill around them.
    fn shield(&self, function: Function) -> Result<()> {
        let shield = function.wrap(c"shielded", LLVMCallConv::LLVMPreserveAllCallConv);
        // `memory(inaccessiblemem: readwrite)`, so that a poll keeps nothing from moving out of its loop.
        for (name, value) in [("memory", 0b1100), ("nounwind", 0), ("noinline", 0), ("optnone", 0)] {
            shield.add_attribute(name, value);
        }
        if cfg!(target_arch = "x86_64") {
            // LLVM would end it with `vzeroupper`, which clears half of each vector that it has just restored.
            shield.set_option(c"target-features", &CString::new(format!("{},-vzeroupper", self.options.cpu.features))?);
        }
        Ok(())
    }

    fn optimise(&mut self) -> Result<()> {
        worker::require_wanted()?;
        let vectorise = if self.options.vectorise { "loop-vectorize," } else { "" };
        self.unit.optimise(&format!("globaldce,function({SCALAR_PASSES},{vectorise}{FINAL_PASSES})"))?;
        self.unit.scalarise_single_lane_stores();
        // AVX2. Wider vectors come with mask registers, and narrower ones have not been measured.
        if self.options.vectorise && self.options.cpu.vector_bits == 256 {
            self.unit.widen_masks();
        }
        worker::require_wanted()
    }

    pub fn optimised_ir(mut self) -> Result<String> {
        self.optimise()?;
        Ok(self.unit.text())
    }

    pub fn assembly(mut self) -> Result<String> {
        self.optimise()?;
        self.unit.assembly()
    }

    /// Completes a kernel's interface with its machine code, and the stack that this needs.
    pub fn artefact(self, interface: Artefact) -> Result<Artefact> {
        let (objects, all_frames): (_, Vec<_>) = self.objects(&interface.tasks)?.into_iter().unzip();
        let tasks: rustc_hash::FxHashSet<_> = interface.tasks.iter().map(|task| &task.run).collect();
        let mut frames = Frames::default();
        for (function, bytes) in all_frames.into_iter().flatten() {
            let largest = if tasks.contains(&function) { &mut frames.task } else { &mut frames.callee };
            *largest = bytes.max(*largest);
        }
        Ok(Artefact { objects, frames, ..interface })
    }

    /// Object files that define the functions of the tasks. Large kernels are shared between threads.
    fn objects(self, tasks: &[Task]) -> Result<Vec<(Vec<u8>, Vec<Frame>)>> {
        let mut shares = self.share_out(tasks);
        if shares.len() == 1 {
            return Ok(vec![self.object(&shares[0])?]);
        }
        let (bitcode, options) = (&self.unit.bitcode(), self.options);
        let own = shares.pop().unwrap_or_default();
        std::thread::scope(|scope| {
            let spawn = |share| {
                let work = move || Code { unit: Unit::parse(bitcode, &machine(&options.cpu))?, options }.object(share);
                std::thread::Builder::new().stack_size(worker::STACK_BYTES).spawn_scoped(scope, work)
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
            self.unit.functions().map(|function| (function.name(), function.size())).collect();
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

    fn object(mut self, exported: &[&str]) -> Result<(Vec<u8>, Vec<Frame>)> {
        self.unit.export(|name| exported.contains(&name));
        self.optimise()?;
        self.unit.object_and_frames()
    }
}
