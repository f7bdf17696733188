//! The parts that a pipeline is made of.

use qd_dialect::{Invariant, Pass};

/// A named run of passes. `qd-opt` knows it as `--qd-stage-NAME`.
pub struct Stage {
    pub name: &'static str,
    pub summary: &'static str,
    /// In groups, as stages share some runs.
    pub steps: &'static [&'static [Step]],
    /// What holds from its end on, besides all that earlier stages establish.
    pub establishes: &'static [Invariant],
}

impl Stage {
    pub fn flag(&self) -> String {
        format!("qd-stage-{}", self.name)
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.steps.iter().flat_map(|group| group.iter().copied())
    }
}

/// One pass in a stage.
#[derive(Clone, Copy)]
pub struct Step {
    /// `None` for a pass of upstream's.
    pub pass: Option<&'static Pass>,
    pub name: &'static str,
    options: &'static str,
    /// Whether it only makes code faster, so that `opt_level=0` leaves it out.
    pub is_optional: bool,
}

impl Step {
    pub const fn of(pass: &'static Pass) -> Self {
        Self { pass: Some(pass), ..Self::upstream(pass.name) }
    }

    pub const fn upstream(name: &'static str) -> Self {
        Self { pass: None, name, options: "", is_optional: false }
    }

    /// With options, which spaces separate.
    pub const fn with(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// As `--pass-pipeline` takes it.
    pub fn text(self) -> String {
        if self.options.is_empty() { self.name.to_owned() } else { format!("{}{{{}}}", self.name, self.options) }
    }
}

/// One sweep is enough here: LLVM does the rest, and sweeps to a fixed point are slow on large kernels. From the
/// top down, each change would have every op around it visited again, which takes ten times as long in deep nests.
pub const CANONICALIZE: Step =
    Step::upstream("canonicalize").with("max-iterations=1 region-simplify=disabled top-down=false").optional();

pub const CSE: Step = Step::upstream("cse").optional();

pub const SCF_TO_CF: Step = Step::upstream("convert-scf-to-cf").with("allow-pattern-rollback=0");

pub const RECONCILE_CASTS: Step = Step::upstream("reconcile-unrealized-casts");
