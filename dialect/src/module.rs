//! A module, with the context that owns it.

use std::cell::RefCell;
use std::ffi::c_void;
use std::rc::Rc;

use anyhow::{Context as _, Result, anyhow};
use melior::dialect::DialectRegistry;
use melior::pass::PassManager;

use crate::ffi::*;
use crate::ir::free_erased;
use crate::{Location, Op};

/// Dialects whose ops are created outside passes.
const LOADED: [&str; 5] = ["qd", "arith", "math", "scf", "func"];

/// One unit of compilation. It has a context of its own, so dropping it frees all of its types and locations.
pub struct Module {
    raw: MlirModule,
    context: melior::Context,
    diagnostics: Rc<RefCell<Vec<String>>>,
}

impl Module {
    pub fn empty() -> Self {
        Self::parse("").expect("an empty module")
    }

    pub fn parse(text: &str) -> Result<Self> {
        let registry = DialectRegistry::new();
        // SAFETY: the registry is alive.
        unsafe { qdRegisterDialects(registry.to_raw()) };
        let context = melior::Context::new_with_registry(&registry, false);
        for name in LOADED {
            context.get_or_load_dialect(name);
        }
        let diagnostics = Rc::new(RefCell::new(Vec::new()));
        let sink = Rc::clone(&diagnostics);
        context.attach_diagnostic_handler(move |diagnostic| {
            let frames = Location::wrap(diagnostic.location().to_raw()).frames();
            let place = frames.last().map(|frame| format!("{}:{}: ", frame.file, frame.line));
            sink.borrow_mut().push(format!("{}{diagnostic}", place.unwrap_or_default()));
            true
        });
        let module = melior::ir::Module::parse(&context, text).with_context(|| diagnostics.take().join("\n"))?;
        let raw = std::mem::ManuallyDrop::new(module).to_raw();
        Ok(Self { raw, context, diagnostics })
    }

    /// The `builtin.module` op.
    pub fn top(&self) -> Op<'_> {
        // SAFETY: the module is alive.
        Op::wrap(unsafe { mlirModuleGetOperation(self.raw) })
    }

    pub fn verify(&self) -> Result<()> {
        // SAFETY: the module is alive.
        if unsafe { mlirOperationVerify(self.top().0) } { Ok(()) } else { Err(self.failure()) }
    }

    /// Runs registered passes and pipelines, written as for `--pass-pipeline` without `builtin.module(...)`.
    pub fn run(&mut self, pipeline: &str, verify_each: bool) -> Result<()> {
        // SAFETY: `self` is borrowed mutably, so no handle is alive.
        unsafe { free_erased(self.context.to_raw()) };
        let manager = PassManager::new(&self.context);
        manager.enable_verifier(verify_each);
        melior::utility::parse_pass_pipeline(
            manager.as_operation_pass_manager(),
            &format!("builtin.module({pipeline})"),
        )?;
        // SAFETY: the module is alive, and the wrapper never drops it.
        let mut module = std::mem::ManuallyDrop::new(unsafe { melior::ir::Module::from_raw(self.raw) });
        manager.run(&mut module).map_err(|_| self.failure())
    }

    /// The diagnostics since the last call, such as the remarks of passes.
    pub fn take_diagnostics(&self) -> Vec<String> {
        self.diagnostics.take()
    }

    /// Text that [`Module::parse`] and `qd-opt` accept.
    pub fn print(&self, locations: bool) -> String {
        // SAFETY: the flags live until after the call that reads them.
        unsafe {
            let flags = mlirOpPrintingFlagsCreate();
            if locations {
                mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
                // Aliases are declared for too few of the locations that are printed.
                mlirOpPrintingFlagsUseLocalScope(flags);
            }
            let text = printed(|write, output| mlirOperationPrintWithFlags(self.top().0, flags, write, output));
            mlirOpPrintingFlagsDestroy(flags);
            text
        }
    }

    /// Translates a module of the LLVM dialect into an `LLVMModuleRef`, which the caller owns.
    ///
    /// # Safety
    /// `context` must be a live `LLVMContextRef`.
    pub unsafe fn translate(&self, context: *mut c_void) -> Result<*mut c_void> {
        // SAFETY: the module is alive, and the caller vouches for the context.
        let module = unsafe { mlirTranslateModuleToLLVMIR(self.top().0, context.cast()) };
        if module.is_null() { Err(self.failure()) } else { Ok(module.cast()) }
    }

    /// The binary form of each `spirv.module` at the top level.
    pub fn serialise_spirv(&self) -> Result<Vec<Vec<u8>>> {
        let serialise = |op: Op| {
            // SAFETY: the op is alive. A failure writes nothing.
            let bytes = written(|write, output| _ = unsafe { qdSerialiseSpirv(op.0, write, output) });
            if bytes.is_empty() { Err(self.failure()) } else { Ok(bytes) }
        };
        self.top().children("spirv.module").into_iter().map(serialise).collect()
    }

    fn failure(&self) -> anyhow::Error {
        anyhow!(self.take_diagnostics().join("\n"))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: no handle outlives `self`. Erased ops go first, as they cut any use that the module still has of them.
        unsafe {
            free_erased(self.context.to_raw());
            mlirModuleDestroy(self.raw);
        }
    }
}
