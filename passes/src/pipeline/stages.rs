//! The order of the passes.

use crate::support::invariants::*;
use crate::support::stage::{CANONICALIZE, CSE, Stage, Step};
use crate::transforms::*;
use crate::{autodiff, cpu, gpu, layout};

const PROMOTE_VARIABLES: Step = Step::of(&promote_variables::PASS).optional();
const HOIST_INVARIANTS: Step = Step::of(&hoist_invariants::PASS).optional();

/// What every use of the front end's IR starts with, so that a kernel and its derivatives are rounded alike.
const FLATTEN_AND_ROUND: &[Step] = &[
    Step::of(&lower_checks::PASS),
    Step::of(&lower_views::PASS),
    Step::of(&lower_exits::PASS),
    // Before inlining too, so that each function is simplified once and not at each call.
    PROMOTE_VARIABLES,
    CSE,
    Step::of(&inline::PASS),
    Step::of(&unnest_parallel::PASS),
    PROMOTE_VARIABLES,
    CSE,
    Step::of(&rounding::decide::PASS),
];

const ORDER_AND_CLEAN_UP: &[Step] =
    &[Step::of(&order_loops::PASS), Step::of(&simplify_schedule::PASS), PROMOTE_VARIABLES, CANONICALIZE, CSE];

const SIMPLIFIED: Stage = Stage {
    name: "simplified",
    summary: "Inline functions, make variables SSA values, and lower what is only syntax",
    steps: &[
        FLATTEN_AND_ROUND,
        &[
            Step::of(&autodiff::STRIP),
            Step::of(&determinism::refuse_waiting::PASS),
            Step::of(&rounding::narrow::PASS),
            Step::of(&tag_checks::PASS),
            Step::of(&place_threads::PASS),
            // While the ops that the next three passes lower are still there to be seen.
            Step::of(&simplify_schedule::PASS),
            Step::of(&lower_random::PASS),
            Step::of(&layout::COLLECT_BLOCKS),
            Step::of(&layout::VISIT_CELLS),
            Step::of(&fuse_loops::PASS).optional(),
        ],
        ORDER_AND_CLEAN_UP,
    ],
    establishes: &[
        VIEWS_LOWERED,
        EXITS_LOWERED,
        INLINED,
        ROUNDING_DECIDED,
        AUTODIFF_OPS_STRIPPED,
        RANDOM_LOWERED,
        CELL_LOOPS_LOWERED,
    ],
};

const TASKS: Stage = Stage {
    name: "tasks",
    summary: "Split the kernel into tasks, take atomics out of their loops, and find independent loops",
    steps: &[&[
        Step::of(&split_tasks::PASS),
        Step::of(&layout::LOWER_QUANTISED),
        HOIST_INVARIANTS,
        CSE,
        Step::of(&privatise_reductions::PASS).optional(),
        PROMOTE_VARIABLES,
        Step::of(&relax_atomics::PASS).optional(),
        Step::of(&determinism::order_updates::PASS),
        Step::of(&determinism::portable_math::PASS),
        Step::of(&cpu::privatise_scatters::PASS).optional(),
        Step::of(&sink_stores::PASS).optional(),
        Step::of(&trim_loops::PASS).optional(),
        Step::of(&mark_independent::PASS).optional(),
    ]],
    establishes: &[TASKS_SPLIT, layout::QUANTISED_LOWERED],
};

const LAYOUTS: Stage = Stage {
    name: "layouts",
    summary: "Turn each access into an offset in a flat buffer",
    steps: &[&[Step::of(&layout::LOWER_SPARSE), Step::of(&layout::LOWER_LAYOUTS), HOIST_INVARIANTS, CSE]],
    establishes: &[LAYOUTS_LOWERED],
};

const BEFORE_DIFFERENTIATION: &[Step] = &[
    Step::of(&autodiff::SPREAD_SURROGATES),
    Step::of(&place_threads::PASS),
    Step::of(&simplify_schedule::PASS).with("sequential=true"),
];

/// It is in no pipeline. A pass of `autodiff` follows it, and gives IR like the front end's again.
pub const DIFFERENTIABLE: Stage = Stage {
    name: "differentiable",
    summary: "Prepare the front end's IR for one of the passes that differentiate",
    steps: &[FLATTEN_AND_ROUND, BEFORE_DIFFERENTIATION, ORDER_AND_CLEAN_UP],
    establishes: &[VIEWS_LOWERED, EXITS_LOWERED, INLINED, ROUNDING_DECIDED],
};

/// A recorded launch keeps its seed, so its random numbers are arithmetic that the gradient can repeat.
pub const RECORDABLE: Stage = Stage {
    name: "recordable",
    summary: "Prepare the front end's IR for the passes that record a launch",
    steps: &[FLATTEN_AND_ROUND, BEFORE_DIFFERENTIATION, &[Step::of(&lower_random::PASS)], ORDER_AND_CLEAN_UP],
    ..DIFFERENTIABLE
};

/// The stages from the front end's IR to the dialect of one kind of target.
pub struct Pipeline {
    name: &'static str,
    pub stages: [&'static Stage; 5],
}

impl Pipeline {
    pub fn flag(&self) -> String {
        format!("qd-{}-pipeline", self.name)
    }

    pub fn summary(&self) -> String {
        format!("The stages {}", self.stages.map(|stage| stage.name).join(", "))
    }
}

pub const CPU: Pipeline =
    Pipeline { name: "cpu", stages: [&SIMPLIFIED, &TASKS, &LAYOUTS, &cpu::VECTORISED, &cpu::LLVM] };

pub fn for_gpu(backend: &'static gpu::Backend) -> Pipeline {
    Pipeline { name: backend.stage.name, stages: [&SIMPLIFIED, &TASKS, &LAYOUTS, &gpu::LOWERING, &backend.stage] }
}

pub fn all_pipelines() -> impl Iterator<Item = Pipeline> {
    [CPU].into_iter().chain(gpu::BACKENDS.iter().map(|backend| for_gpu(backend)))
}

/// Every stage once, each after those that lead to it.
pub fn all_stages() -> Vec<&'static Stage> {
    let mut stages: Vec<&Stage> = Vec::new();
    for stage in all_pipelines().flat_map(|pipeline| pipeline.stages).chain([&DIFFERENTIABLE, &RECORDABLE]) {
        if stages.iter().all(|known| known.name != stage.name) {
            stages.push(stage);
        }
    }
    stages
}
