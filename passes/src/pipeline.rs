//! The order of the passes, and the entry points that run them.

use std::ffi::CString;
use std::sync::Once;

use anyhow::{Result, bail};
use qd_abi::{Artefact, Cpu};
use qd_dialect::{Module, register_pass, register_pipeline};

use crate::{common, cpu};

/// A named run of passes. `qd-opt` knows it as `--qd-stage-NAME`.
struct Stage {
    name: &'static str,
    passes: &'static [&'static str],
}

/// One sweep is enough here: LLVM does the rest, and sweeps to a fixed point are slow on large kernels.
const CANONICALIZE: &str = "canonicalize{max-iterations=1 region-simplify=disabled}";

const CPU: [Stage; 5] = [
    Stage {
        name: "simplified",
        passes: &[
            "qd-lower-checks",
            "qd-lower-views",
            "qd-lower-exits",
            "qd-promote-variables",
            "cse",
            "qd-inline",
            "qd-name-threads",
            "qd-place-threads",
            "qd-lower-random",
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
    Stage { name: "layouts", passes: &["qd-lower-layouts", "qd-hoist-invariants", "cse"] },
    Stage {
        name: "vectorised",
        passes: &[
            "qd-lower-simt",
            "qd-outline-tasks",
            "qd-expand-math",
            "qd-vectorise",
            "qd-serialise",
            "qd-insert-polls",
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

/// What [`inspect`] can show, in order. All but the last three are MLIR.
pub const STAGES: [&str; 9] =
    ["frontend", CPU[0].name, CPU[1].name, CPU[2].name, CPU[3].name, CPU[4].name, "llvm-ir", "assembly", "remarks"];

#[derive(Clone)]
pub struct Options {
    pub cpu: Cpu,
    pub vectorise: bool,
    /// How many threads may generate code.
    pub threads: usize,
    /// Whether to verify the IR after each pass.
    pub verify: bool,
}

fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        common::PASSES.into_iter().chain(cpu::PASSES).for_each(register_pass);
        for stage in &CPU {
            let name = format!("qd-stage-{}", stage.name).leak();
            register_pipeline(name, "One stage of the CPU pipeline", &stage.passes.join(","));
        }
        let all: Vec<_> = CPU.iter().flat_map(|stage| stage.passes).copied().collect();
        register_pipeline("qd-cpu-pipeline", "From the front end's IR to the LLVM dialect", &all.join(","));
    });
}

/// Runs `qd-opt` with these arguments, the first being its own name, and returns its exit code.
pub fn opt_main(arguments: impl IntoIterator<Item = CString>) -> i32 {
    register();
    qd_dialect::opt_main(arguments)
}

fn prepare(module: &Module, options: &Options) -> Result<()> {
    register();
    cpu::describe_target(module.top(), &options.cpu, options.vectorise);
    module.verify()
}

fn run(module: &mut Module, stages: &[Stage], options: &Options) -> Result<()> {
    let passes: Vec<_> = stages.iter().flat_map(|stage| stage.passes).copied().collect();
    module.run(&passes.join(","), options.verify)
}

/// Compiles the front end's IR for the CPU.
pub fn compile(mut module: Module, options: &Options) -> Result<Artefact> {
    prepare(&module, options)?;
    let (high, low) = CPU.split_at(CPU.len() - 1);
    run(&mut module, high, options)?;
    let interface = cpu::read_interface(module.top());
    run(&mut module, low, options)?;
    Ok(Artefact { objects: cpu::Code::translate(&module, options)?.objects(&interface.tasks)?, ..interface })
}

/// The text of a kernel at one of the [`STAGES`].
pub fn inspect(mut module: Module, options: &Options, stage: &str, locations: bool) -> Result<String> {
    let Some(position) = STAGES.iter().position(|name| *name == stage) else {
        bail!("there is no stage {stage:?}; the stages are {}", STAGES.join(", "));
    };
    prepare(&module, options)?;
    run(&mut module, &CPU[..position.min(CPU.len())], options)?;
    match stage {
        "llvm-ir" => cpu::Code::translate(&module, options)?.optimised_ir(),
        "assembly" => cpu::Code::translate(&module, options)?.assembly(),
        "remarks" => Ok(module.take_diagnostics().join("\n")),
        _ => Ok(module.print(locations)),
    }
}
