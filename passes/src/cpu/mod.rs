//! Passes and code generation for the CPU.

mod cost;
mod emit;
mod expand_math;
mod insert_polls;
mod lower_simt;
mod order_loops;
mod outline_tasks;
mod reassociate_sums;
pub mod serialise;
mod split_ranges;
pub mod target;
mod to_llvm;
mod vector_math;
mod vectorise;

use qd_abi::{Artefact, Task};
use qd_dialect::{Op, Pass};

use crate::Options;
use crate::rounding::HAS_FMA;
pub use emit::Code;
pub use target::host;

pub const PASSES: [Pass; 11] = [
    expand_math::PASS,
    insert_polls::PASS,
    lower_simt::PASS,
    order_loops::PASS,
    outline_tasks::PASS,
    reassociate_sums::PASS,
    serialise::PASS,
    split_ranges::PASS,
    to_llvm::PASS,
    vector_math::PASS,
    vectorise::PASS,
];

/// Attributes of the module that say what the target can do. Without them, code stays scalar and calls libm.
const VECTOR_BITS: &str = "qd.vector_bits";
const CHEAP_MASKS: &str = "qd.cheap_masks";
const WORKERS: &str = "qd.workers";
const SUBGROUP: &str = "qd.subgroup";

/// An attribute of a function: only one worker ever runs it.
const EXCLUSIVE: &str = "qd.exclusive";

pub fn describe_target(module: Op, options: &Options) {
    let cpu = &options.cpu;
    if options.vectorise {
        module.set_attr(VECTOR_BITS, module.context().i64_attr(cpu.vector_bits.into()));
    }
    module.set_attr(WORKERS, module.context().i64_attr(cpu.workers.into()));
    module.set_attr(SUBGROUP, module.context().i64_attr(cpu.subgroup.into()));
    // Without the optional passes, a kernel and its derivatives would not be fused alike.
    let has_fma = cpu.has_fma && options.optimise;
    for (name, _) in [(HAS_FMA, has_fma), (CHEAP_MASKS, cpu.cheap_masks)].into_iter().filter(|flag| flag.1) {
        module.set_attr(name, module.context().unit());
    }
    if let Some(letter) = cpu.vector_math {
        module.set_attr(vector_math::BITS, module.context().i64_attr(cpu.vector_bits.into()));
        module.set_attr(vector_math::ISA, module.context().string(&letter.to_string()));
    }
}

/// All of an artefact but its code, from a module whose tasks are outlined.
pub fn read_interface(module: Op) -> Artefact {
    let kernels = module.children("qd.kernel");
    let task = |dispatch: Op| Task {
        run: dispatch.str("run").to_owned(),
        count: dispatch.has("count").then(|| dispatch.str("count").to_owned()),
        cost: dispatch.has("cost").then(|| dispatch.int("cost") as u64),
        disjoint: dispatch.has("disjoint"),
        exclusive: dispatch.has("exclusive"),
        blocks: dispatch.attr(lower_simt::BLOCKS).and_then(|json| serde_json::from_str(json.as_str()?).ok()),
    };
    let dispatches: Vec<_> = kernels.iter().flat_map(|kernel| kernel.children("qd.dispatch")).collect();
    Artefact {
        objects: Vec::new(),
        frames: Default::default(),
        schedule: crate::common::schedule::read(module, &dispatches),
        tasks: dispatches.into_iter().map(task).collect(),
        scratch_bytes: kernels.iter().map(|kernel| kernel.int_or("scratch_bytes", 0) as usize).sum(),
    }
}
