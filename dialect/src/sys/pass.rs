//! Registering passes and pipelines with MLIR, and its optimiser driver.
//!
//! Melior's external passes can have no options, and cannot be registered under a flag.

use std::ffi::CString;
use std::sync::Once;

use super::ffi::*;
use super::{Argument, Op, text};

pub struct OptionInfo {
    pub name: &'static str,
    pub default: &'static str,
    pub summary: &'static str,
}

/// Gets the module and the text of each option, and returns whether it succeeded. It must not panic.
pub type Runner = dyn for<'c> Fn(Op<'c>, &[&str]) -> bool + Send + Sync;

pub struct PassInfo {
    pub name: &'static str,
    pub summary: &'static str,
    /// A dialect to load for it besides those that every pass has, or nothing.
    pub dialect: &'static str,
    pub options: &'static [OptionInfo],
    pub run: Box<Runner>,
}

#[repr(C)]
struct Registered {
    raw: RawPass,
    run: Box<Runner>,
}

extern "C" fn run(raw: *const RawPass, module: MlirOperation, values: *const MlirStringRef) -> bool {
    // SAFETY: `register_pass` gave C++ a pointer to a leaked `Registered`, whose first field is `raw`.
    let pass = unsafe { &*raw.cast::<Registered>() };
    // SAFETY: C++ passes a value for each option, and keeps them until this returns.
    let values: Vec<_> = (0..pass.raw.option_count).map(|at| unsafe { text(*values.offset(at)) }).collect();
    let module = Op::wrap(module);
    let succeeded = (pass.run)(module, &values);
    // SAFETY: the runner's signature keeps it from storing handles, and it has returned.
    unsafe { qdContextFreeRetired(module.context().into_raw()) };
    succeeded
}

fn register_upstream() {
    static ONCE: Once = Once::new();
    // SAFETY: it has no preconditions.
    ONCE.call_once(|| unsafe { qdRegisterUpstreamPasses() });
}

pub fn register_pass(pass: PassInfo) {
    register_upstream();
    let option = |option: &OptionInfo| RawOption {
        name: string_ref(option.name),
        initial: string_ref(option.default),
        summary: string_ref(option.summary),
    };
    let options = pass.options.iter().map(option).collect::<Vec<_>>().leak();
    let raw = RawPass {
        name: string_ref(pass.name),
        summary: string_ref(pass.summary),
        dialect: string_ref(pass.dialect),
        option_count: options.len() as isize,
        options: options.as_ptr(),
        run,
    };
    let registered: *const Registered = Box::leak(Box::new(Registered { raw, run: pass.run }));
    // SAFETY: the pass, its options and its strings live as long as the process.
    unsafe { qdRegisterPass(registered.cast()) }
}

/// Names a list of passes. Register each name once, before any pipeline runs.
pub fn register_pipeline(name: &str, summary: &str, passes: &str) {
    register_upstream();
    // SAFETY: C++ copies all three strings.
    unsafe { qdRegisterPipeline(string_ref(name), string_ref(summary), string_ref(passes)) }
}

/// Runs MLIR's optimiser driver, with `first_pass` before the passes that are asked for, and returns its exit code.
pub fn opt_main(arguments: impl IntoIterator<Item = CString>, first_pass: &str) -> i32 {
    let mut pointers: Vec<_> = arguments.into_iter().map(CString::into_raw).collect();
    let count = pointers.len() as i32;
    pointers.push(std::ptr::null_mut());
    // SAFETY: LLVM keeps the arguments for its crash reports, so they are leaked.
    unsafe { qdOptMain(count, pointers.leak().as_mut_ptr(), string_ref(first_pass)) }
}
