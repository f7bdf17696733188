//! Compiles IR that a developer has supplied in place of a kernel's own.

use pyo3::prelude::*;
use qd_abi::Executable;
use qd_dialect::{Module, keys};
use qd_passes::Options;

use super::lowering::{Times, in_background};
use super::{facts, fit};
use crate::bridge::{errors, raise};
use crate::eval::Evaluation;
use crate::session::Session;

#[derive(Clone)]
pub struct EditedIr {
    pub source: String,
    /// The last stage that has run on it.
    pub after: String,
}

impl EditedIr {
    /// `own` and `evaluation` are what the front end makes of the call. The plan is told what else this IR does.
    pub fn compile(
        &self,
        py: Python,
        session: &Session,
        own: &Module,
        evaluation: &mut Evaluation,
        times: &mut Times,
    ) -> PyResult<Executable> {
        let (Self { source, after }, options) = (self.clone(), &session.compiler);
        let module = match in_background(py, move || Ok(qd_passes::parse(&source)))? {
            Ok(module) => module,
            Err(error) => raise!(QuadrantsCompilationError, "This is not valid IR: {error:#}"),
        };
        let misfit = |reason| errors::QuadrantsTypeError::new_err(format!("The IR does not fit the launch: {reason}"));
        fit::check(module.top(), own.top(), &evaluation.plan).map_err(misfit)?;
        if fit::is_split(module.top()) && precedes_tasks(&after, options) {
            raise!(
                QuadrantsCompilationError,
                "The IR is split into tasks, so it is from a later stage than '{after}'; name that one with `after=`"
            );
        }
        fit::note_effects(module.top(), &mut evaluation.plan);
        // IR that does not say that its arrays are disjoint suits any.
        let claims_disjoint = module.top().has(keys::DISJOINT);
        let is_disjoint = claims_disjoint && facts::has_disjoint_arrays(session, evaluation)?;
        if claims_disjoint && !is_disjoint {
            fit::withdraw_disjoint(module.top()).map_err(misfit)?;
        }

        // Nothing is known of this IR, so each pass checks what it requires.
        let options = Options { verify: true, ..options.clone() };
        let compile = move || {
            let mut times = Times::new();
            let timed = &mut |stage: &str, seconds| times.push((stage.into(), seconds));
            Ok(qd_passes::compile(module, &after, &options, timed).map(|executable| (executable, times)))
        };
        match in_background(py, compile)? {
            Ok((executable, stages)) => {
                times.extend(stages);
                evaluation.plan.overlap = facts::guard_for(&executable, is_disjoint).filter(|_| claims_disjoint);
                Ok(executable)
            }
            Err(error) => raise!(QuadrantsCompilationError, "Cannot compile this IR after '{}': {error:#}", self.after),
        }
    }
}

fn precedes_tasks(stage: &str, options: &Options) -> bool {
    qd_passes::stage_names(options).into_iter().take_while(|&name| name != "tasks").any(|name| name == stage)
}
