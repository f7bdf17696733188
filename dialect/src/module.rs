//! One unit of compilation.

use anyhow::{Result, anyhow};
use melior::ir::operation::OperationPrintingFlags;

use crate::pass::checking_preconditions;
use crate::sys::{Location, Op, OwnedModule};

/// A module with a context of its own, so dropping it frees all of its types and locations.
pub struct Module(OwnedModule);

/// A diagnostic's text, after the file and line of its innermost frame.
fn describe(location: Location, message: &str) -> String {
    match location.frames().last() {
        Some(frame) => format!("{}:{}: {message}", frame.file, frame.line),
        None => message.to_owned(),
    }
}

impl Module {
    pub fn empty() -> Self {
        Self::parse("").expect("an empty module")
    }

    pub fn parse(text: &str) -> Result<Self> {
        OwnedModule::parse(text, describe).map(Self).map_err(|diagnostics| anyhow!(diagnostics.join("\n")))
    }

    /// The `builtin.module` op.
    pub fn top(&self) -> Op<'_> {
        self.0.top()
    }

    pub fn verify(&self) -> Result<()> {
        if self.0.verify() { Ok(()) } else { Err(self.failure()) }
    }

    /// Runs registered passes and pipelines, written as for `--pass-pipeline` without `builtin.module(...)`.
    ///
    /// With `verify`, each pass checks its preconditions first, and the IR is verified after it.
    pub fn run(&mut self, pipeline: &str, verify: bool) -> Result<()> {
        let succeeded = checking_preconditions(verify, || self.0.run(&format!("builtin.module({pipeline})"), verify))?;
        if succeeded { Ok(()) } else { Err(self.failure()) }
    }

    /// The diagnostics since the last call, such as the remarks of passes.
    pub fn take_diagnostics(&self) -> Vec<String> {
        self.0.take_diagnostics()
    }

    /// Text that [`Module::parse`] and `qd-opt` accept.
    pub fn print(&self, locations: bool) -> String {
        let flags = OperationPrintingFlags::new();
        // Without the local scope, aliases are declared for too few of the locations that are printed.
        self.0.print(if locations { flags.enable_debug_info(true, false).use_local_scope() } else { flags })
    }

    /// The binary form of each `spirv.module`.
    pub fn serialise_spirv(&self) -> Result<Vec<Vec<u8>>> {
        let modules = self.top().body(0).ops().into_iter().filter(|op| op.name() == "spirv.module");
        modules.map(|op| op.serialise_spirv().ok_or_else(|| self.failure())).collect()
    }

    /// For the translation to LLVM IR, which takes a raw context of LLVM's.
    pub fn raw(&self) -> &OwnedModule {
        &self.0
    }

    /// The errors among the diagnostics since they were last taken, as one.
    pub fn failure(&self) -> anyhow::Error {
        anyhow!(self.0.take_errors().join("\n"))
    }
}
