//! The order of the passes, and the entry points that run them.

use std::ffi::CString;
use std::sync::Once;
use std::time::Instant;

use anyhow::{Result, bail};
use qd_abi::gpu::{Gpu, Kernel};
use qd_abi::{Cpu, Executable};
use qd_dialect::{Module, Op, register_pass, register_pipeline};

use crate::autodiff::{self, Derivation};
use crate::{common, cpu, gpu, rounding, sparse, worker};

/// A named run of passes. `qd-opt` knows it as `--qd-stage-NAME`.
pub struct Stage {
    pub name: &'static str,
    pub passes: &'static [&'static str],
}

/// One sweep is enough here: LLVM does the rest, and sweeps to a fixed point are slow on large kernels.
pub const CANONICALIZE: &str = "canonicalize{max-iterations=1 region-simplify=disabled}";

/// What every use of the front end's IR starts with. It leaves no views, exits or calls that can be inlined.
const FLATTEN: &str = "qd-lower-checks,qd-lower-views,qd-lower-exits,qd-promote-variables,cse,qd-inline";

/// What follows [`FLATTEN`] at once, so that a kernel and its derivatives are rounded alike.
const ROUND: &str = "qd-promote-variables,cse,qd-decide-rounding";

/// The passes that only make code faster.
const OPTIONAL: [&str; 9] = [
    CANONICALIZE,
    "cse",
    "qd-promote-variables",
    "qd-hoist-invariants",
    "qd-privatise-reductions",
    "qd-relax-atomics",
    "qd-split-ranges",
    "qd-vectorise",
    "qd-reassociate-sums",
];

const CPU: [Stage; 5] = [
    Stage {
        name: "simplified",
        passes: &[
            FLATTEN,
            ROUND,
            "qd-reattach",
            "qd-narrow-to-half",
            "qd-name-threads",
            "qd-place-threads",
            "qd-lower-random",
            "qd-collect-blocks",
            "qd-visit-cells",
            "qd-order-loops",
            "qd-promote-variables",
            CANONICALIZE,
            "cse",
        ],
    },
    Stage {
        name: "tasks",
        passes: &[
            "qd-split-tasks",
            "qd-hoist-invariants",
            "cse",
            "qd-privatise-reductions",
            "qd-promote-variables",
            "qd-relax-atomics",
        ],
    },
    Stage { name: "layouts", passes: &["qd-lower-sparse", "qd-lower-layouts", "qd-hoist-invariants", "cse"] },
    Stage {
        name: "vectorised",
        passes: &[
            "qd-lower-simt",
            "qd-outline-tasks",
            "qd-expand-math",
            "qd-split-ranges",
            "qd-vectorise",
            "qd-serialise",
            "qd-insert-polls",
            "qd-call-vector-math",
            "qd-reassociate-sums",
        ],
    },
    Stage {
        name: "llvm",
        passes: &[
            "convert-scf-to-cf{allow-pattern-rollback=0}",
            "qd-to-llvm",
            "convert-to-llvm{allow-pattern-rollback=0}",
            "reconcile-unrealized-casts",
        ],
    },
];

/// What the passes of autodiff require. Their result goes through a whole pipeline, as the front end's IR does.
const DIFFERENTIABLE: Stage = Stage {
    name: "differentiable",
    passes: &[FLATTEN, ROUND, "qd-place-threads", "qd-order-loops", "qd-promote-variables", CANONICALIZE, "cse"],
};

/// A GPU shares the CPU's stages up to that which is the CPU's own.
fn gpu_stages(tail: &'static gpu::Tail) -> Vec<&'static Stage> {
    CPU.iter().take_while(|stage| stage.name != "vectorised").chain([&gpu::LOWERING, &tail.stage]).collect()
}

fn pipeline(options: &Options) -> Vec<&'static Stage> {
    options.gpu.as_ref().map_or(CPU.iter().collect(), |gpu| gpu_stages(gpu::tail(&gpu.isa)))
}

/// What [`inspect`] can show, in order: the front end's IR, each stage's, and then what is not MLIR.
pub fn stages(options: &Options) -> Vec<&'static str> {
    let texts: &[_] = if options.gpu.is_some() { &["assembly"] } else { &["llvm-ir", "assembly", "remarks"] };
    let lowered = pipeline(options).into_iter().map(|stage| stage.name);
    ["frontend"].into_iter().chain(lowered).chain(texts.iter().copied()).collect()
}

fn joined<'s>(stages: impl IntoIterator<Item = &'s Stage>) -> String {
    stages.into_iter().flat_map(|stage| stage.passes).copied().collect::<Vec<_>>().join(",")
}

#[derive(Clone, Debug)]
pub struct Options {
    pub cpu: Cpu,
    /// The device to compile for, in place of the CPU.
    pub gpu: Option<Gpu>,
    /// Whether code for the CPU goes through the optional passes and LLVM's. Code for a GPU always does.
    pub optimise: bool,
    pub vectorise: bool,
    /// How many threads may generate code.
    pub threads: usize,
    /// Whether to verify the IR after each pass.
    pub verify: bool,
}

fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        common::PASSES
            .into_iter()
            .chain(autodiff::PASSES)
            .chain(rounding::PASSES)
            .chain(sparse::PASSES)
            .chain(cpu::PASSES)
            .for_each(register_pass);
        gpu::register();
        for stage in
            CPU.iter().chain([&DIFFERENTIABLE, &gpu::LOWERING]).chain(gpu::TAILS.iter().map(|tail| &tail.stage))
        {
            register_pipeline(&format!("qd-stage-{}", stage.name), "One stage of a pipeline", &joined([stage]));
        }
        register_pipeline("qd-cpu-pipeline", "From the front end's IR to the LLVM dialect", &joined(&CPU));
        for tail in gpu::TAILS {
            let name = format!("qd-{}-pipeline", tail.stage.name);
            register_pipeline(&name, "From the front end's IR to a dialect for GPUs", &joined(gpu_stages(tail)));
        }
    });
}

/// Runs `qd-opt` with these arguments, the first being its own name, and returns its exit code.
pub fn opt_main(arguments: impl IntoIterator<Item = CString>) -> i32 {
    register();
    qd_dialect::opt_main(arguments)
}

fn prepare(module: &Module, options: &Options) -> Result<()> {
    register();
    match &options.gpu {
        Some(gpu) => gpu::describe_target(module.top(), gpu),
        None => cpu::describe_target(module.top(), options),
    }
    module.verify()
}

fn run(module: &mut Module, stages: &[&Stage], options: &Options) -> Result<()> {
    let passes = joined(stages.iter().copied());
    let is_wanted = |pass: &&str| options.optimise || options.gpu.is_some() || !OPTIONAL.contains(pass);
    module.run(&passes.split(',').filter(is_wanted).collect::<Vec<_>>().join(","), options.verify)?;
    worker::require_wanted()
}

/// Turns the front end's IR of a kernel into that of a kernel derived from it. An error is a refusal, at its line.
pub fn derive(module: &mut Module, derivation: Derivation, options: &Options) -> Result<()> {
    prepare(module, options)?;
    module.run(&format!("{},{}", joined([&DIFFERENTIABLE]), derivation.pass()), options.verify)
}

/// Whether the code of a module may depend on its locations, which a failed check or the profiler reports.
pub fn reports_locations(module: Op) -> bool {
    let can_fail = |op: Op| (op.is("qd.assert") && !op.has("debug")) || op.has("pool");
    [common::DEBUG, common::CHECK_BOUNDS, crate::PROFILE].iter().any(|name| module.has(name))
        || module.descendants().into_iter().any(can_fail)
}

/// Compiles the front end's IR. `timed` gets the name and the seconds of each stage, and then of code generation.
pub fn compile(mut module: Module, options: &Options, timed: &mut dyn FnMut(&str, f64)) -> Result<Executable> {
    let mut start = Instant::now();
    let mut lap = |name: &str| timed(name, std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64());
    let mut run_each = |module: &mut Module, stages: &[&Stage]| {
        stages.iter().try_for_each(|&stage| run(module, &[stage], options).map(|()| lap(stage.name)))
    };
    prepare(&module, options)?;
    let stages = pipeline(options);
    let (high, low) = stages.split_at(stages.len() - 1);
    run_each(&mut module, high)?;
    let executable = if let Some(gpu) = &options.gpu {
        let interface = gpu::read_interface(module.top());
        run_each(&mut module, low)?;
        Executable::Gpu(Kernel { objects: (gpu::tail(&gpu.isa).objects)(&module, gpu)?, ..interface })
    } else {
        let interface = cpu::read_interface(module.top());
        run_each(&mut module, low)?;
        Executable::Cpu(cpu::Code::translate(&module, options)?.artefact(interface)?)
    };
    lap("assembly");
    Ok(executable)
}

/// The text of a kernel at one of the [`stages`].
pub fn inspect(mut module: Module, options: &Options, stage: &str, locations: bool) -> Result<String> {
    let (names, pipeline) = (stages(options), pipeline(options));
    let Some(position) = names.iter().position(|name| *name == stage) else {
        bail!("there is no stage {stage:?}; the stages are {}", names.join(", "));
    };
    prepare(&module, options)?;
    run(&mut module, &pipeline[..position.min(pipeline.len())], options)?;
    match (stage, &options.gpu) {
        ("llvm-ir", _) => cpu::Code::translate(&module, options)?.optimised_ir(),
        ("assembly", None) => cpu::Code::translate(&module, options)?.assembly(),
        ("assembly", Some(gpu)) => (gpu::tail(&gpu.isa).assembly)(&module, gpu),
        ("remarks", _) => Ok(module.take_diagnostics().join("\n")),
        _ => Ok(module.print(locations)),
    }
}
