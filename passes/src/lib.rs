//! Progressive passes from `qd` IR to machine code. [`pipeline`] says in which order they run.
//!
//! The modules form layers, each of which uses only those before it:
//!
//! | Modules | What they have |
//! | --- | --- |
//! | `support` | What passes share: helpers that build IR, the target, invariants, and the type of a stage |
//! | `analysis` | Questions about IR that change nothing: aliasing, affine indices, and the layouts of trees |
//! | `transforms`, `layout`, `autodiff` | The passes that every target runs |
//! | `llvm` | What the targets that go through LLVM share |
//! | `cpu`, `gpu` | The passes and the code generation of each kind of target |
//! | `pipeline` | The stages, and the entry points that run them |

#![deny(unsafe_code)]

mod analysis;
mod autodiff;
mod cpu;
mod gpu;
mod layout;
mod llvm;
mod pipeline;
mod support;
mod transforms;

pub use analysis::alias::{LOG_AFTER_TAPE, may_write};
pub use autodiff::{ArrayEffects, Bounds, Derivation, Effects, IndexBox, Recording, tape_slot};
pub use cpu::codegen::{Code, Object, ObjectCache, Tiers, background};
pub use cpu::{cpu_names, host, named_cpu};
pub use gpu::search_packages_in;
pub use pipeline::{
    FRONTEND, Recorded, all_passes, check_nans, compile, compile_in_tiers, derive, export, inspect, opt_main, parse,
    pipeline_flags, record, reports_locations, stage_names, warm_up,
};
pub use support::checks::{check, check_indices};
pub use support::{Options, worker};
