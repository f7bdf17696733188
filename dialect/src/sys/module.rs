//! A module together with the context that owns it.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use melior::diagnostic::DiagnosticSeverity;
use melior::dialect::DialectRegistry;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};
use melior::pass::PassManager;

use super::ffi::*;
use super::{Location, Op, Outcome};

/// Dialects whose ops are created outside passes.
const LOADED: [&str; 5] = ["qd", "arith", "math", "scf", "func"];

struct Diagnostic {
    text: String,
    is_error: bool,
}

type Diagnostics = Arc<Mutex<Vec<Diagnostic>>>;

pub struct OwnedModule {
    /// It borrows `context`, and is declared first so that it is dropped first.
    module: melior::ir::Module<'static>,
    context: melior::Context,
    diagnostics: Diagnostics,
}

// SAFETY: nothing else refers to the context, MLIR ties none to a thread, and a handle borrows the module, so none
// outlives a move.
unsafe impl Send for OwnedModule {}

fn take(diagnostics: &Diagnostics) -> impl Iterator<Item = Diagnostic> {
    std::mem::take(&mut *diagnostics.lock().unwrap_or_else(PoisonError::into_inner)).into_iter()
}

fn take_errors(diagnostics: &Diagnostics) -> Vec<String> {
    take(diagnostics).filter(|diagnostic| diagnostic.is_error).map(|diagnostic| diagnostic.text).collect()
}

impl OwnedModule {
    /// `describe` makes the text of each diagnostic that the context ever gives. An error has those of the parser.
    pub fn parse(text: &str, describe: fn(Location, &str) -> String) -> Result<Self, Vec<String>> {
        let registry = DialectRegistry::new();
        // SAFETY: the registry is alive.
        unsafe { qdRegisterDialects(registry.to_raw()) };
        let context = melior::Context::new_with_registry(&registry, false);
        for name in LOADED {
            context.get_or_load_dialect(name);
        }
        let diagnostics = Diagnostics::default();
        let sink = Arc::clone(&diagnostics);
        context.attach_diagnostic_handler(move |diagnostic| {
            let text = describe(Location::from_raw(diagnostic.location().to_raw()), &diagnostic.to_string());
            let is_error = matches!(diagnostic.severity(), DiagnosticSeverity::Error);
            sink.lock().unwrap_or_else(PoisonError::into_inner).push(Diagnostic { text, is_error });
            true
        });
        // Melior would panic on a zero byte.
        let parsed = melior::ir::Module::parse(&context, &text.replace('\0', "\\00"))
            .ok_or_else(|| take_errors(&diagnostics))?;
        // SAFETY: ownership passes to the new wrapper, which never outlives the context.
        let module = unsafe { melior::ir::Module::from_raw(std::mem::ManuallyDrop::new(parsed).to_raw()) };
        Ok(Self { module, context, diagnostics })
    }

    /// The `builtin.module` op.
    pub fn top(&self) -> Op<'_> {
        Op::wrap(self.module.as_operation().to_raw())
    }

    pub fn verify(&self) -> bool {
        self.module.as_operation().verify()
    }

    /// Runs a pipeline that is written as for `--pass-pipeline`. An error is one in that text.
    pub fn run(&mut self, pipeline: &str, verify_each: bool) -> Result<bool, melior::Error> {
        self.free_retired();
        let manager = PassManager::new(&self.context);
        manager.enable_verifier(verify_each);
        melior::utility::parse_pass_pipeline(manager.as_operation_pass_manager(), pipeline)?;
        Ok(manager.run(&mut self.module).is_ok())
    }

    pub fn take_diagnostics(&self) -> Vec<String> {
        take(&self.diagnostics).map(|diagnostic| diagnostic.text).collect()
    }

    /// Drops the other diagnostics.
    pub fn take_errors(&self) -> Vec<String> {
        take_errors(&self.diagnostics)
    }

    pub fn print(&self, flags: OperationPrintingFlags) -> String {
        // Melior's own method panics on text that is not UTF-8.
        // SAFETY: the module and the flags are alive.
        printed(|write, output| unsafe { mlirOperationPrintWithFlags(self.top().0, flags.to_raw(), write, output) })
    }

    /// Translates a `builtin.module` of the LLVM dialect, which is or is inside this one, into an `LLVMModuleRef`.
    /// The caller owns that. It is null on failure.
    ///
    /// # Safety
    /// `context` must be a live `LLVMContextRef`.
    pub unsafe fn translate<'c>(&'c self, op: Op<'c>, context: *mut c_void) -> *mut c_void {
        // SAFETY: the module is alive, and the caller vouches for the context.
        unsafe { mlirTranslateModuleToLLVMIR(op.0, context.cast()) }.cast()
    }

    fn free_retired(&mut self) {
        // SAFETY: `self` is borrowed mutably, so no handle is alive.
        unsafe { qdContextFreeRetired(self.context.to_raw()) }
    }
}

impl Drop for OwnedModule {
    /// Erased ops go first, as they cut any use that the module still has of them.
    fn drop(&mut self) {
        self.free_retired();
    }
}

impl Op<'_> {
    /// The binary form of a `spirv.module`, or `None` after a diagnostic.
    pub(crate) fn serialise_spirv(self) -> Option<Vec<u8>> {
        // SAFETY: the op is live. A failure writes nothing.
        Some(written(|write, output| _ = unsafe { qdSerialiseSpirv(self.0, write, output) }))
            .filter(|bytes| !bytes.is_empty())
    }
}
