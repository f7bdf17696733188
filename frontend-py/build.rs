//! Sends some symbols of the extension through `src/sys/wrapped.rs`, which says why.

const WRAPPED: [&str; 4] =
    ["__cxa_atexit", "rust_eh_personality", "arc4random", "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        for symbol in WRAPPED {
            println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap={symbol}");
        }
    }
}
