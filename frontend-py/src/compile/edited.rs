//! Compiles IR that a developer has supplied in place of a kernel's own.

use pyo3::prelude::*;
use qd_abi::Executable;
use qd_dialect::Module;
use qd_passes::Options;

use super::fit;
use super::lowering::{Times, in_background};
use crate::binding::plan::Plan;
use crate::bridge::{errors, raise};

#[derive(Clone)]
pub struct EditedIr {
    pub source: String,
    /// The last stage that has run on it.
    pub after: String,
}

impl EditedIr {
    /// `own` and `plan` are what the front end makes of the call. The plan is told what else this IR does.
    pub fn compile(
        &self,
        py: Python,
        options: &Options,
        own: &Module,
        plan: &mut Plan,
        times: &mut Times,
    ) -> PyResult<Executable> {
        let Self { source, after } = self.clone();
        let module = match in_background(py, move || Ok(qd_passes::parse(&source)))? {
            Ok(module) => module,
            Err(error) => raise!(QuadrantsCompilationError, "This is not valid IR: {error:#}"),
        };
        let misfit = |reason| errors::QuadrantsTypeError::new_err(format!("The IR does not fit the launch: {reason}"));
        fit::check(module.top(), own.top(), plan).map_err(misfit)?;
        if fit::is_split(module.top()) && precedes_tasks(&after, options) {
            raise!(
                QuadrantsCompilationError,
                "The IR is split into tasks, so it is from a later stage than '{after}'; name that one with `after=`"
            );
        }
        fit::note_effects(module.top(), plan);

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
                Ok(executable)
            }
            Err(error) => raise!(QuadrantsCompilationError, "Cannot compile this IR after '{}': {error:#}", self.after),
        }
    }
}

fn precedes_tasks(stage: &str, options: &Options) -> bool {
    qd_passes::stage_names(options).into_iter().take_while(|&name| name != "tasks").any(|name| name == stage)
}
