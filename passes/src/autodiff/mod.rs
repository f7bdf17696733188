//! Automatic differentiation. Each pass turns a kernel into another in the front end's own IR, which any target takes.
//!
//! An array takes part if its declaration names a `shadow`: a second array of the same type, for its adjoints, its
//! tangents or its marks. The stage `differentiable` establishes what the passes require.

mod activity;
mod companions;
mod effects;
mod forward;
mod hazards;
mod prepare;
mod ranges;
mod record;
mod replay;
mod reverse;
mod rules;
mod shadows;
mod shuffles;
mod strip;
mod surrogates;
mod tape;
mod updates;
mod validate;
mod variables;

pub use effects::{ArrayEffects, Bounds, Effects, IndexBox, Survey};
use qd_dialect::Pass;
pub use record::{FORWARD as RECORD_FORWARD, GRADIENT as RECORD_GRADIENT};
pub use shadows::{Chains, has_effects};
pub use strip::PASS as STRIP;
pub use surrogates::PASS as SPREAD_SURROGATES;
pub use tape::tape_slot;

/// What to make of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derivation {
    /// A kernel that moves gradients from what the kernel writes to what it reads.
    Reverse,
    /// The kernel, with a tangent beside each value.
    Forward,
    /// The kernel, with a check that it overwrites nothing that has been read.
    Validated,
    /// The kernel with a log, and the gradient that reads it.
    Recorded(Recording),
}

/// What a recorded launch computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recording {
    /// How often forward mode is applied first. The gradient of the result is a derivative of higher order.
    pub tangents: u32,
    pub has_gradient: bool,
    pub is_validated: bool,
    /// Whether a second run from the same arrays has to give the same results.
    pub is_repeatable: bool,
}

impl Derivation {
    pub fn pass(self) -> &'static Pass {
        match self {
            Self::Reverse => &reverse::PASS,
            Self::Forward => &forward::PASS,
            Self::Validated => &validate::PASS,
            Self::Recorded(_) => &record::FORWARD,
        }
    }

    /// The order of the derivatives that it takes.
    pub fn order(self) -> u32 {
        match self {
            Self::Reverse | Self::Forward => 1,
            Self::Validated => 0,
            Self::Recorded(recording) => recording.tangents + u32::from(recording.has_gradient),
        }
    }
}

/// The passes that derive one kernel from another.
pub const PASSES: [&Pass; 5] = [&reverse::PASS, &forward::PASS, &validate::PASS, &record::FORWARD, &record::GRADIENT];
