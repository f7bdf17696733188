//! Makes every pass, stage and pipeline available by name. The stages are the only list of passes.

use std::sync::Once;

use qd_dialect::{Pass, register_pipeline};

use super::stages::{all_pipelines, all_stages};
use super::verify_stage;
use crate::autodiff;
use crate::support::stage::Stage;
use crate::transforms::{check_nans, upgrade};

/// The passes that are in no stage.
pub fn standalone_passes() -> impl Iterator<Item = &'static Pass> {
    autodiff::PASSES.into_iter().chain([&check_nans::PASS, &upgrade::PASS, &verify_stage::PASS])
}

/// Each of our passes once.
pub fn all_passes() -> Vec<&'static Pass> {
    let in_stages = all_stages().into_iter().flat_map(Stage::steps).filter_map(|step| step.pass);
    let mut passes: Vec<_> = in_stages.chain(standalone_passes()).collect();
    passes.sort_by_key(|pass| pass.name);
    passes.dedup_by_key(|pass| pass.name);
    passes
}

/// The name of each stage and each pipeline in `qd-opt`.
pub fn pipeline_flags() -> Vec<String> {
    all_stages().into_iter().map(Stage::flag).chain(all_pipelines().map(|pipeline| pipeline.flag())).collect()
}

/// A stage as `--pass-pipeline` takes it.
pub fn text_of(stage: &Stage, optimise: bool, verify: bool) -> String {
    let steps = stage.steps().filter(|step| optimise || !step.is_optional).map(|step| step.text());
    steps.chain(verify.then(|| verify_stage::after(stage.name))).collect::<Vec<_>>().join(",")
}

pub fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        all_passes().into_iter().for_each(|pass| pass.register());
        for stage in all_stages() {
            register_pipeline(&stage.flag(), stage.summary, &text_of(stage, true, true));
        }
        for pipeline in all_pipelines() {
            let passes = pipeline.stages.map(|stage| text_of(stage, true, true)).join(",");
            register_pipeline(&pipeline.flag(), &pipeline.summary(), &passes);
        }
    });
}
