//! What the front end calls: each takes a module through some or all of a pipeline.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use qd_abi::gpu::Kernel;
use qd_abi::{Executable, Exported};
use qd_dialect::{Module, Op, OpKind, keys, qd};

use super::registry::{register, text_of};
use super::stages::{self, DIFFERENTIABLE, Pipeline};
use super::verify_stage::{self, FRONTEND};
use crate::autodiff::Derivation;
use crate::cpu::codegen::{self, Code, ObjectCache, Tiers};
use crate::support::stage::Stage;
use crate::support::{Options, target, worker};
use crate::transforms::{check_nans, upgrade};
use crate::{cpu, gpu};

fn pipeline(options: &Options) -> Pipeline {
    options.gpu.as_ref().map_or(stages::CPU, |gpu| stages::for_gpu(gpu::backend(&gpu.isa)))
}

/// What [`inspect`] can show, in order: the front end's IR, each stage's, and then what is not MLIR.
pub fn stage_names(options: &Options) -> Vec<&'static str> {
    let texts: &[_] = if options.gpu.is_some() { &["assembly"] } else { &["llvm-ir", "assembly", "remarks"] };
    [FRONTEND]
        .into_iter()
        .chain(pipeline(options).stages.map(|stage| stage.name))
        .chain(texts.iter().copied())
        .collect()
}

/// Reads IR from text, which any release's front end may have printed.
pub fn parse(text: &str) -> Result<Module> {
    register();
    let mut module = Module::parse(text)?;
    module.run(upgrade::PASS.name, true)?;
    Ok(module)
}

/// Gives a module its target, and checks that it is what `stage` leaves.
pub fn prepare(module: &mut Module, stage: &str, options: &Options) -> Result<()> {
    register();
    target::describe(module.top(), options);
    module.verify()?;
    if options.verify { module.run(&verify_stage::after(stage), false) } else { Ok(()) }
}

/// The stages that are still to run on the IR that `stage` leaves, and the last one.
fn remaining_after(stage: &str, options: &Options) -> Result<(Vec<&'static Stage>, &'static Stage)> {
    let [earlier @ .., last] = pipeline(options).stages;
    let names: Vec<_> = [FRONTEND].into_iter().chain(earlier.map(|stage| stage.name)).collect();
    let done = names.iter().position(|name| *name == stage);
    let done =
        done.with_context(|| format!("compilation can start after {}, but not after {stage:?}", names.join(", ")))?;
    Ok((earlier[done..].to_vec(), last))
}

fn run(module: &mut Module, stage: &Stage, options: &Options) -> Result<()> {
    // The optional passes decide which updates are reductions, and so the bits of a deterministic sum.
    let optimises = options.optimise || options.gpu.is_some() || module.top().has(keys::DETERMINISTIC);
    module.run(&text_of(stage, optimises, options.verify), options.verify)?;
    worker::require_wanted()
}

/// Turns the front end's IR of a kernel into that of a kernel derived from it. An error is a refusal, at its line.
pub fn derive(module: &mut Module, derivation: Derivation, options: &Options) -> Result<()> {
    prepare(module, FRONTEND, options)?;
    // Differentiation needs variables promoted, so no pass is optional here.
    let passes = format!("{},{}", text_of(&DIFFERENTIABLE, true, options.verify), derivation.pass().name);
    module.run(&passes, options.verify)
}

/// Makes a kernel report the op that first makes a NaN. `derivation` is what [`derive`] has made of it, if anything.
pub fn check_nans(module: &mut Module, derivation: Option<Derivation>, options: &Options) -> Result<()> {
    if derivation.is_none() {
        prepare(module, FRONTEND, options)?;
        module.run(&text_of(&DIFFERENTIABLE, true, options.verify), options.verify)?;
    }
    let is_gradient = derivation == Some(Derivation::Reverse);
    module.run(&format!("{}{{gradient={is_gradient}}}", check_nans::PASS.name), options.verify)
}

/// Whether the code of a module may depend on its locations, which a failed check or the profiler reports.
pub fn reports_locations(module: Op) -> bool {
    let is_lasting_check = |op: Op| op.dyn_cast::<qd::AssertOp>().is_some_and(|check| !check.debug());
    // A pool of blocks can run out.
    let has_pool = |op: Op| matches!(op.kind(), OpKind::QdPointer | OpKind::QdDynamic);
    module.has(keys::DEBUG)
        || module.has(keys::CHECK_BOUNDS)
        || module.has(keys::PROFILE)
        || module.descendants().into_iter().any(|op| is_lasting_check(op) || has_pool(op))
}

/// Compiles the IR that the stage `after` leaves, such as [`FRONTEND`].
///
/// `timed` gets the name and the seconds of each stage, and then of code generation.
pub fn compile(module: Module, after: &str, options: &Options, timed: &mut dyn FnMut(&str, f64)) -> Result<Executable> {
    Ok(compile_in_tiers(module, after, options, Tiers::Never, None, timed)?.0)
}

/// The same, with two savings on a CPU. Tasks that have been compiled before come from a cache. And if any task gets
/// quick code, this also returns what [`codegen::background::optimise`] takes.
pub fn compile_in_tiers(
    mut module: Module,
    after: &str,
    options: &Options,
    tiers: Tiers,
    cache: Option<Arc<dyn ObjectCache>>,
    timed: &mut dyn FnMut(&str, f64),
) -> Result<(Executable, Option<Code>)> {
    let mut start = Instant::now();
    let mut lap = |name: &str| timed(name, std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64());
    let mut run_timed = |module: &mut Module, stage: &Stage| run(module, stage, options).map(|()| lap(stage.name));
    let (earlier, last) = remaining_after(after, options)?;
    prepare(&mut module, after, options)?;
    // The last stage erases the `qd.kernel`, so the host's part is read before it.
    earlier.into_iter().try_for_each(|stage| run_timed(&mut module, stage))?;
    let compiled = if let Some(gpu) = &options.gpu {
        let interface = gpu::read_interface(only_kernel(&module)?);
        run_timed(&mut module, last)?;
        (Executable::Gpu(Kernel { objects: (gpu::backend(&gpu.isa).objects)(&module, gpu)?, ..interface }), None)
    } else {
        let interface = cpu::read_interface(only_kernel(&module)?);
        run_timed(&mut module, last)?;
        let code = Code::new(&module, interface, options, cache)?;
        let artefact = code.generate(tiers)?;
        let unfinished = artefact.has_quick_code().then_some(code);
        (Executable::Cpu(artefact), unfinished)
    };
    lap("assembly");
    Ok(compiled)
}

/// Compiles the front end's IR for a library. Also gives the messages of its prints and checks.
pub fn export(mut module: Module, options: &Options) -> Result<(Exported, Vec<String>)> {
    prepare(&mut module, FRONTEND, options)?;
    let signature = cpu::signature::read(module.top(), only_kernel(&module)?);
    let mut signature = signature.map_err(|_| anyhow::anyhow!("each component of a field must be placed once"))?;
    let [simplified, ..] = stages::CPU.stages;
    run(&mut module, simplified, options)?;
    cpu::signature::note_writes(module.top(), &mut signature);

    let prints = module.top().find_all().into_iter().map(qd::PrintOp::message);
    let checks = module.top().find_all().into_iter().map(qd::AssertOp::message);
    let messages = prints.chain(checks).map(str::to_owned).collect();
    let Executable::Cpu(artefact) = compile(module, simplified.name, options, &mut |_, _| {})? else {
        anyhow::bail!("only code for a CPU can be exported");
    };
    Ok((Exported { artefact, signature, cpu: options.cpu.clone() }, messages))
}

fn only_kernel(module: &Module) -> Result<qd::KernelOp<'_>> {
    match module.top().children_of_type()[..] {
        [kernel] => Ok(kernel),
        _ => anyhow::bail!("a module must hold one qd.kernel to be compiled"),
    }
}

/// The text of a kernel at one of the [`stage_names`].
pub fn inspect(mut module: Module, options: &Options, stage: &str, locations: bool) -> Result<String> {
    let names = stage_names(options);
    let position = names.iter().position(|name| *name == stage);
    let position =
        position.with_context(|| format!("there is no stage {stage:?}; the stages are {}", names.join(", ")))?;
    prepare(&mut module, FRONTEND, options)?;
    pipeline(options).stages.into_iter().take(position).try_for_each(|stage| run(&mut module, stage, options))?;
    match (stage, &options.gpu) {
        ("llvm-ir", _) => codegen::optimised_ir(&module, options),
        ("assembly", None) => codegen::assembly(&module, options),
        ("assembly", Some(gpu)) => (gpu::backend(&gpu.isa).assembly)(&module, gpu),
        ("remarks", _) => Ok(module.take_diagnostics().join("\n")),
        _ => Ok(module.print(locations)),
    }
}
