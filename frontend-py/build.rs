//! Sends two symbols of the extension through `src/sys/wrapped.rs`, which says why.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap=__cxa_atexit,--wrap=rust_eh_personality");
    }
}
