//! Maps each parallel loop to a grid of any size: thread `t` of `n` runs the iterations `t`, `t + n`, and so on.
//!
//! ```mlir
//! qd.task {                                  qd.task grid <size = each, count_slot = 7, block_dim = 128> {
//!   qd.parallel (%i) = (0) to (%n) {           %first = gpu.block_id * 128 + gpu.thread_id
//!     ...                                =>    scf.while %i = %first; %i < %n; %i += gpu.grid_dim * 128 {
//!   }                                            ...
//! }                                            }
//! ```
//!
//! The iterations of a parallel loop have no order, so any thread may run any of them, provided that each runs once.
//! Every thread also runs the rest of the task. That is harmless, as the ops before the loop write nothing, and those
//! after it only merge results, for which a thread that has none gets identities.
//!
//! | Module | Its part |
//! | --- | --- |
//! | [`space`] | The grid-stride loop. Where the device has a thread for each iteration, that is only a test. |
//! | [`batch`] | Several iterations of a long, light loop for each step of a thread |
//! | [`wide`] | Which loops can have batches of adjacent elements, for 128-bit accesses |
//! | [`teams`] | A subgroup for each iteration, where that coalesces its inner loops or fills the device |
//! | [`reduce`] | Combining the results of a block's threads |
//! | [`host_steps`] | What the host computes before the launch, such as the size of the grid |

mod batch;
mod host_steps;
mod reduce;
mod space;
mod teams;
mod wide;

use qd_abi::gpu::{Gpu, Isa};
use qd_dialect::qd::{GridSize, HostOperation};
use qd_dialect::{Op, Options, Pass, PassOption, PassResult, keys, qd};

use self::host_steps::HostSteps;
use self::space::IterationSpace;
use self::teams::Teams;
use super::invariants::{GRIDS_UNDECIDED, NO_CALLS};
use crate::analysis::reduction::Reordering;
use crate::support::invariants::{EXITS_LOWERED, LAYOUTS_LOWERED, STRUCTURED, TASKS_SPLIT};
use crate::support::target;

/// A heavier body hides the latency of its own loads, and is slow to compile five times. The default is an estimate.
const MAX_BATCH_WEIGHT: PassOption = PassOption {
    name: "max-batch-weight",
    default: "64",
    summary: "The most instructions in the body of a loop whose threads take four iterations at a time",
};

pub const PASS: Pass = Pass::with_options(
    "qd-map-to-grid",
    "Turn parallel loops into grid-stride loops, and have the host size their grids",
    &[MAX_BATCH_WEIGHT],
    run,
)
.requiring(&[GRIDS_UNDECIDED, STRUCTURED, EXITS_LOWERED, TASKS_SPLIT, LAYOUTS_LOWERED, NO_CALLS])
.creating("gpu")
.formerly("qd-spread-loops");

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let (gpu, max_batch_weight) = (target::gpu(module), options.get(&MAX_BATCH_WEIGHT)?);
    for kernel in module.children_of_type::<qd::KernelOp>() {
        let mut steps = HostSteps::new(kernel);
        // Teams would change the order of a deterministic sum. Vulkan does not promise that lanes see each other's stores.
        if module.has(keys::TEAMS) && !matches!(gpu.isa, Isa::Spirv(_)) && !module.has(keys::DETERMINISTIC) {
            form_teams(kernel, &gpu, &mut steps);
        }
        for task in kernel.find_all::<qd::TaskOp>() {
            let grid = match task.children_of_type().pop() {
                Some(parallel) => map_loop(parallel, task.disjoint(), &gpu, max_batch_weight, &mut steps),
                None => qd::GridAttr { size: GridSize::Single, ..qd::GridAttr::default() },
            };
            task.set_grid(Some(&grid));
        }
        steps.attach_to(kernel);
    }
    Ok(())
}

/// All loops are planned before any is changed, as the analysis of reductions looks at the whole module.
fn form_teams<'c>(kernel: qd::KernelOp<'c>, gpu: &Gpu, steps: &mut HostSteps<'c>) {
    let reordering = Reordering::of(kernel.module());
    let plan =
        |task: qd::TaskOp<'c>| Some((Teams::of(task.children_of_type().pop()?, gpu, &reordering)?, task.disjoint()));
    let planned: Vec<_> = kernel.find_all().into_iter().filter_map(plan).collect();
    for (teams, needs_disjoint_arrays) in planned {
        teams.form(needs_disjoint_arrays, steps);
    }
}

/// Replaces the loop by what one thread does, and returns the grid to run that on.
fn map_loop<'c>(
    parallel: qd::ParallelOp<'c>,
    needs_disjoint_arrays: bool,
    gpu: &Gpu,
    max_batch_weight: usize,
    steps: &mut HostSteps<'c>,
) -> qd::GridAttr {
    let mut space = IterationSpace::of(parallel, steps);
    let overlap_slot = needs_disjoint_arrays.then(|| steps.add(HostOperation::Overlap, 64, &[]));
    // Batches would leave a part of the device idle if the loop cannot fill it.
    if space.max_iterations() >= gpu.resident_threads.into() && batch::is_light(parallel, max_batch_weight) {
        // Only LLVM's code generators merge accesses.
        let may_widen = parallel.module().has(keys::WIDE_ACCESSES) && !matches!(gpu.isa, Isa::Spirv(_));
        space.cut_into_batches(gpu.resident_threads, overlap_slot, may_widen, steps);
    }

    let (block_dim, count_slot) = (parallel.threads_per_block(), space.count_slot(steps));
    // The number of a thread must fit in 31 bits.
    let largest_grid = u64::from(gpu.max_blocks).saturating_mul(block_dim as u64).min(1 << 31);
    let size = match count_slot {
        None => GridSize::Resident,
        Some(_) if parallel.result_count() > 0 => GridSize::Bounded,
        // If the arrays turn out to overlap, one thread runs every iteration, and so needs the loop.
        Some(_) if !needs_disjoint_arrays && space.max_iterations() <= largest_grid => GridSize::Exact,
        Some(_) => GridSize::Each,
    };

    let totals = space.build_thread(gpu.limits.subgroup, overlap_slot, size == GridSize::Exact);
    parallel.replace_with(&reduce::across_block(parallel, totals, &gpu.limits));
    qd::GridAttr { size, count_slot: count_slot.unwrap_or(0) as i64, block_dim }
}
