//! The tail for Vulkan and Metal: one SPIR-V module for each task.

mod arithmetic;
mod atomics;
mod control;
mod functions;
mod legalise;
mod memory;
mod translate;

use qd_abi::gpu::{Features, Isa};
use qd_dialect::{Op, PassResult};

use super::Backend;
use crate::support::stage::{RECONCILE_CASTS, SCF_TO_CF, Stage, Step};

pub const BACKEND: Backend = Backend {
    stage: Stage { name: "spirv", passes: &["qd-expand-atomics", "qd-legalise-for-spirv", "qd-to-spirv"] },
    passes: &[atomics::PASS, legalise::PASS, translate::PASS],
    objects: |module, _| module.serialise_spirv(),
    assembly: |module, _| Ok(module.print(false)),
};

fn features(module: Op) -> PassResult<Features> {
    match super::target(module).isa {
        Isa::Spirv(features) => Ok(features),
        _ => Err(module.failure("the target does not take SPIR-V")),
    }
}
