//! The back end for Vulkan and Metal: one SPIR-V module for each task.

mod arithmetic;
mod atomics;
mod control;
mod exact;
mod legalise;
mod memory;
mod translate;

use qd_abi::gpu::{Features, Isa};
use qd_dialect::{Invariant, Op};

use super::Backend;
use crate::support::invariants::first_outside;
use crate::support::stage::{Stage, Step};
use crate::support::target;

pub const BACKEND: Backend = Backend {
    stage: Stage {
        name: "spirv",
        summary: "Lower the gpu dialect to SPIR-V, for Vulkan and Metal",
        steps: &[&[Step::of(&atomics::PASS), Step::of(&legalise::PASS), Step::of(&translate::PASS)]],
        establishes: &[Invariant {
            statement: "all ops are of the dialect spirv",
            violation: |module| first_outside(module, &["spirv"]),
        }],
    },
    objects: |module, _| module.serialise_spirv(),
    assembly: |module, _| Ok(module.print(false)),
};

/// For a module whose target takes SPIR-V, which each of these passes requires first.
fn features(module: Op) -> Features {
    match target::gpu(module).isa {
        Isa::Spirv(features) => features,
        _ => unreachable!("the target does not take SPIR-V"),
    }
}
