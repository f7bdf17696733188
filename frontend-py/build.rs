//! Builds the runtime of exported libraries, which the extension carries, and sets the extension's link flags.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// These go through `src/sys/wrapped.rs`, which says why.
const WRAPPED: [&str; 4] =
    ["__cxa_atexit", "rust_eh_personality", "arc4random", "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"];
/// Names another Rust compiler for that runtime, such as one that has the standard library of both architectures.
const OTHER_COMPILER: &str = "QD_EXPORT_RUSTC";
const SOURCES: [&str; 5] = ["runtime/src", "runtime/abi/src", "runtime/exported", "runtime/Cargo.toml", "Cargo.lock"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed={OTHER_COMPILER}");
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed=../{source}"));
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        WRAPPED.iter().for_each(|symbol| println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap={symbol}"));
    }

    let rustc = env::var(OTHER_COMPILER).or_else(|_| env::var("RUSTC")).expect("Cargo sets it");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    for architecture in ["x86_64", "aarch64"] {
        let triple = format!("{architecture}-unknown-linux-gnu");
        // An empty file says that nothing can be exported for the architecture.
        let object = if has_standard_library(&rustc, &triple) { build_runtime(&rustc, &triple, &out) } else { vec![] };
        std::fs::write(out.join(format!("runtime-{architecture}.o")), object).expect("a folder for the build");
    }
}

fn has_standard_library(rustc: &str, triple: &str) -> bool {
    let answer = Command::new(rustc).args(["--print", "target-libdir", "--target", triple]).output().expect("rustc");
    let folder = PathBuf::from(String::from_utf8_lossy(&answer.stdout).trim());
    // `rustup target add` changes the folder that has all the targets.
    folder.ancestors().nth(2).inspect(|targets| println!("cargo::rerun-if-changed={}", targets.display()));
    folder.is_dir()
}

/// With link-time optimisation, the crate and all that it uses become one object file.
fn build_runtime(rustc: &str, triple: &str, out: &Path) -> Vec<u8> {
    // The outer build has locked its own folder. This one is beside it, so that Clippy's and maturin's builds share it.
    let folder = out.ancestors().nth(4).expect("OUT_DIR is in the target folder").join("exported-runtime");
    let object = folder.join(format!("{triple}.o"));
    let mut cargo = Command::new(env::var_os("CARGO").expect("Cargo sets it"));
    cargo.args(["rustc", "--locked", "--package", "qd-exported", "--profile", "exported", "--target", triple]);
    cargo.args(["--crate-type", "staticlib", "--target-dir"]).arg(&folder);
    cargo.args(["--", &format!("--emit=obj={}", object.display())]);
    // The flags and the lints of the extension are not for this build.
    cargo.env("RUSTC", rustc).env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_ENCODED_RUSTFLAGS");
    assert!(cargo.status().expect("Cargo").success(), "cannot build the runtime for {triple}");

    // Most of it is the standard library's debug information.
    let llvm = PathBuf::from(env::var_os("LLVM_SYS_221_PREFIX").expect("`.cargo/config.toml` sets it"));
    let stripped = Command::new(llvm.join("bin/llvm-objcopy")).arg("--strip-debug").arg(object).arg("-").output();
    stripped.ok().filter(|done| done.status.success()).expect("llvm-objcopy strips the runtime").stdout
}
