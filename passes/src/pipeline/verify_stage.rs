//! Checks that a module is what a stage should leave.
//!
//! Each stage lists the invariants that it establishes. They say which ops and types are gone, so those of the stages
//! before it must hold too. The pass changes nothing.

use qd_dialect::{Invariant, Op, Options, Pass, PassOption, PassResult};

use super::stages::{DIFFERENTIABLE, RECORDABLE, all_pipelines, all_stages};
use crate::support::invariants::{HIGH_LEVEL_DIALECTS, STRUCTURED};

/// The name for the IR that no stage has run on.
pub const FRONTEND: &str = "frontend";

const STAGE: PassOption = PassOption { name: "stage", default: FRONTEND, summary: "The stage that has just run" };

pub const PASS: Pass = Pass::with_options("qd-verify-stage", "Check that the IR is legal after a stage", &[STAGE], run);

/// The pass for one stage, as `--pass-pipeline` takes it.
pub fn after(stage: &str) -> String {
    format!("{}{{{}={stage}}}", PASS.name, STAGE.name)
}

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let stage: String = options.get(&STAGE)?;
    let Some(invariants) = invariants_after(&stage) else {
        let names: Vec<_> = all_stages().iter().map(|stage| stage.name).collect();
        return Err(
            module.failure(format!("there is no stage '{stage}'; the stages are {FRONTEND}, {}", names.join(", ")))
        );
    };
    invariants.iter().try_for_each(|invariant| invariant.check(module, &format!("the stage '{stage}'")))
}

fn invariants_after(name: &str) -> Option<Vec<Invariant>> {
    if name == FRONTEND {
        return Some(vec![HIGH_LEVEL_DIALECTS, STRUCTURED]);
    }
    if let Some(stage) = [DIFFERENTIABLE, RECORDABLE].into_iter().find(|stage| stage.name == name) {
        return Some(stage.establishes.to_vec());
    }
    all_pipelines().find_map(|pipeline| {
        let last = pipeline.stages.iter().position(|stage| stage.name == name)?;
        Some(pipeline.stages[..=last].iter().flat_map(|stage| stage.establishes).copied().collect())
    })
}
