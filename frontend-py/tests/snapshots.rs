//! Snapshots of each stage of the kernels in `kernels/`, of the remarks on those in `remarks/`, and of the `errors/`.
//!
//! The programs run on the package that `make build` installs, and print the front end's IR or an exception. The passes
//! then run here, for a fixed target, so every machine gives the same. `cargo insta review` accepts a change.

use std::path::Path;
use std::process::Command;

use qd_abi::Cpu;
use qd_abi::gpu::Gpu;
use qd_passes::{Options, inspect, parse, stage_names};

/// These depend on LLVM's code generator for the machine, or are not IR.
const NOT_MLIR: [&str; 3] = ["llvm-ir", "assembly", "remarks"];

/// A processor with AVX2 and eight threads.
fn on_cpu() -> Options {
    let cpu = Cpu {
        architecture: qd_abi::Architecture::X86_64,
        name: "x86-64-v3".into(),
        features: String::new(),
        vector_bits: 256,
        has_fma: true,
        cheap_masks: true,
        vector_math: None,
        workers: 8,
        subgroup: 32,
    };
    Options { cpu, gpu: None, optimise: true, vectorise: true, threads: 1, verify: true }
}

fn on_gpu(name: &str) -> Options {
    Options { gpu: Some(Gpu::named(name).expect("a typical device")), ..on_cpu() }
}

/// What a program prints, without the folder in its paths.
fn output_of(program: &Path) -> String {
    let python =
        std::env::var("PYO3_PYTHON").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../.venv/bin/python").into());
    let output = Command::new(python).arg(program).env("QD_OFFLINE_CACHE", "0").env_remove("QD_ARCH").output();
    let output = output.expect("a Python with the package; run `make build`");
    assert!(output.status.success() && !output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    let folder = program.parent().expect("a folder").display();
    String::from_utf8_lossy(&output.stdout).replace(&format!("{folder}/"), "")
}

/// The snapshot `NAME@PART.snap`.
fn assert_snapshot(program: &Path, part: &str, text: &str) {
    let name = program.file_stem().expect("a name").to_string_lossy().into_owned();
    insta::with_settings!({ snapshot_suffix => part, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

fn text_at(stage: &str, source: &str, options: &Options) -> String {
    inspect(parse(source).unwrap(), options, stage, false).unwrap()
}

#[test]
fn each_stage_for_a_cpu() {
    insta::glob!("kernels/*.py", |program| {
        let (source, options) = (output_of(program), on_cpu());
        for stage in stage_names(&options).into_iter().filter(|stage| !NOT_MLIR.contains(stage)) {
            assert_snapshot(program, stage, &text_at(stage, &source, &options));
        }
    });
}

/// The stages that a CPU has too differ only in the target.
#[test]
fn the_stages_for_a_gpu() {
    insta::glob!("kernels/tour.py", |program| {
        let source = output_of(program);
        for (device, stage) in [("sm_90", "gpu"), ("sm_90", "nvvm"), ("vulkan", "spirv")] {
            assert_snapshot(program, stage, &text_at(stage, &source, &on_gpu(device)));
        }
    });
}

#[test]
fn remarks() {
    insta::glob!("{kernels/tour,remarks/*}.py", |program| {
        assert_snapshot(program, "remarks", &text_at("remarks", &output_of(program), &on_cpu()));
    });
}

#[test]
fn errors() {
    insta::glob!("errors/*.py", |program| assert_snapshot(program, "error", &output_of(program)));
}
