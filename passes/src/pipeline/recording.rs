//! From the front end's IR of a kernel to the modules of a launch that is recorded.

use anyhow::Result;
use qd_dialect::{Module, Pass};

use super::driver::prepare;
use super::registry::text_of;
use super::stages::RECORDABLE;
use super::verify_stage::FRONTEND;
use crate::autodiff::{Chains, Derivation, Effects, RECORD_FORWARD, RECORD_GRADIENT, Recording, Survey, has_effects};
use crate::support::Options;
use crate::transforms::promote_variables;

pub struct Recorded {
    pub forward: Module,
    /// `None` if it would do nothing.
    pub gradient: Option<Module>,
    pub effects: Effects,
}

/// An error is a refusal, at its line.
///
/// The shadows of an array form a chain, each the `shadow` of the one before: its marks if it is validated, and then as
/// many as double the number of arrays for each derivative.
pub fn record(mut forward: Module, recording: Recording, options: &Options) -> Result<Recorded> {
    let (stage, verify) = (text_of(&RECORDABLE, true, options.verify), options.verify);
    prepare(&mut forward, FRONTEND, options)?;
    forward.run(&stage, verify)?;
    let (mut survey, mut chains) = (Survey::new(forward.top()), Chains::of(forward.top()));
    let nested = |derivation: Derivation| format!("{}{{nested=true}}", derivation.pass().name);
    if recording.is_validated {
        chains.link(forward.top(), 1);
        forward.run(&nested(Derivation::Validated), verify)?;
        chains.drop_first_shadows();
    }
    for order in 0..recording.tangents {
        chains.link(forward.top(), 1 << order);
        forward.run(&format!("{},{stage}", nested(Derivation::Forward)), verify)?;
    }
    chains.link(forward.top(), if recording.has_gradient { 1 << recording.tangents } else { 0 });

    let mut gradient = recording.has_gradient.then(|| Module::parse(&forward.print(true))).transpose()?;
    let with_options = |pass: Pass| format!("{}{{repeatable={}}}", pass.name, recording.is_repeatable);
    // The size of the log can be computed ahead only once its counter is a value.
    forward.run(&format!("{},{}", with_options(RECORD_FORWARD), promote_variables::PASS.name), verify)?;
    survey.add_forward(forward.top());
    if let Some(gradient) = &mut gradient {
        gradient.run(&with_options(RECORD_GRADIENT), verify)?;
        survey.add_gradient(gradient.top());
    }
    Ok(Recorded { forward, gradient: gradient.filter(|module| has_effects(module.top())), effects: survey.finish() })
}
