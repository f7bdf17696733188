//! Automatic differentiation. Each pass turns a kernel into another in the front end's own IR, which any target takes.
//!
//! An array takes part if its declaration names a `shadow`: a second array of the same type, for its adjoints, its
//! tangents or its marks. The stage `differentiable` establishes what the passes require.

mod activity;
mod forward;
mod hazards;
mod prepare;
mod replay;
mod reverse;
mod rules;
mod shadows;
mod strip;
mod tape;
mod validate;
mod variables;

use qd_dialect::Pass;
pub use strip::PASS as STRIP;
pub use tape::tape_slot;

/// What to make of a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Derivation {
    /// A kernel that moves gradients from what the kernel writes to what it reads.
    Reverse,
    /// The kernel, with a tangent beside each value.
    Forward,
    /// The kernel, with a check that it overwrites nothing that has been read.
    Validated,
}

impl Derivation {
    pub const ALL: [Self; 3] = [Self::Reverse, Self::Forward, Self::Validated];

    pub fn pass(self) -> &'static Pass {
        match self {
            Self::Reverse => &reverse::PASS,
            Self::Forward => &forward::PASS,
            Self::Validated => &validate::PASS,
        }
    }
}
