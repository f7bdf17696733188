//! `mlir-opt` with the `qd` dialect and its passes.

use std::os::unix::ffi::OsStringExt;

fn main() {
    let arguments = std::env::args_os().filter_map(|argument| std::ffi::CString::new(argument.into_vec()).ok());
    std::process::exit(qd_passes::opt_main(arguments));
}
