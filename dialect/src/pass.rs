//! Passes written in Rust, and the driver of `qd-opt`.

use std::any::Any;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use crate::ffi::*;
use crate::ir::free_erased;
use crate::{Location, Op};

/// A transformation of a whole module.
#[derive(Clone, Copy)]
pub struct Pass {
    /// The flag that runs it in `qd-opt`.
    pub name: &'static str,
    pub summary: &'static str,
    pub run: for<'c> fn(Op<'c>) -> PassResult<'c>,
}

pub type PassResult<'c, T = ()> = Result<T, Failure<'c>>;

/// Why a pass cannot go on. It becomes an error diagnostic.
pub struct Failure<'c> {
    location: Location<'c>,
    message: String,
}

impl<'c> Op<'c> {
    pub fn failure(self, message: impl Into<String>) -> Failure<'c> {
        Failure { location: self.location(), message: message.into() }
    }

    /// Reports something worth knowing about this op, such as an optimisation that did not apply.
    pub fn remark(self, message: &str) {
        // SAFETY: the location is alive, and the message is only read during the call.
        unsafe { qdEmitRemark(self.location().0, string_ref(message)) }
    }
}

#[repr(C)]
struct Registered {
    raw: RawPass,
    pass: Pass,
}

/// What a panic that has been caught says.
pub fn panic_message(panic: &dyn Any) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

extern "C" fn run(raw: *const RawPass, module: MlirOperation) -> bool {
    // SAFETY: `register_pass` gave C++ a pointer to a leaked `Registered`, whose first field is `raw`.
    let pass = unsafe { (*raw.cast::<Registered>()).pass };
    let module = Op::wrap(module);
    let outcome = catch_unwind(AssertUnwindSafe(|| (pass.run)(module))).unwrap_or_else(|panic| {
        Err(module.failure(format!("internal error in {}: {}", pass.name, panic_message(&*panic))))
    });
    if let Err(failure) = &outcome {
        let message = CString::new(failure.message.replace('\0', " ")).unwrap_or_default();
        // SAFETY: the location is alive and the message ends in a zero.
        unsafe { mlirEmitError(failure.location.0, message.as_ptr()) };
    }
    // SAFETY: the pass's signature keeps it from storing handles, and it has returned.
    unsafe { free_erased(module.context().0) };
    outcome.is_ok()
}

fn register_upstream() {
    static ONCE: Once = Once::new();
    // SAFETY: it has no preconditions.
    ONCE.call_once(|| unsafe { qdRegisterUpstreamPasses() });
}

/// Makes a pass available by name. Register each pass once, before any pipeline runs.
pub fn register_pass(pass: Pass) {
    register_gpu_pass(pass, "");
}

/// As [`register_pass`], for a pass that makes ops of a dialect that is loaded only for GPUs.
pub fn register_gpu_pass(pass: Pass, dialect: &'static str) {
    register_upstream();
    let raw =
        RawPass { name: string_ref(pass.name), summary: string_ref(pass.summary), dialect: string_ref(dialect), run };
    let registered: *const Registered = Box::leak(Box::new(Registered { raw, pass }));
    // SAFETY: the pass and its strings live as long as the process.
    unsafe { qdRegisterPass(registered.cast()) }
}

/// Names a list of passes. Register each name once, before any pipeline runs.
pub fn register_pipeline(name: &str, summary: &str, passes: &str) {
    register_upstream();
    // SAFETY: C++ copies all three strings.
    unsafe { qdRegisterPipeline(string_ref(name), string_ref(summary), string_ref(passes)) }
}

/// Runs MLIR's optimiser driver with the registered passes, and returns its exit code.
pub fn opt_main(arguments: impl IntoIterator<Item = CString>) -> i32 {
    let mut pointers: Vec<_> = arguments.into_iter().map(CString::into_raw).collect();
    let count = pointers.len() as i32;
    pointers.push(std::ptr::null_mut());
    // SAFETY: LLVM keeps the arguments for its crash reports, so they are leaked.
    unsafe { qdOptMain(count, pointers.leak().as_mut_ptr()) }
}
