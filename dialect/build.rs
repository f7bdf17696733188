//! Generates the dialect from `ods/` and compiles it with the shim in `cpp/`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const GENERATED: [(&str, &str); 9] = [
    ("QdDialect.h.inc", "--gen-dialect-decls"),
    ("QdDialect.cpp.inc", "--gen-dialect-defs"),
    ("QdEnums.h.inc", "--gen-enum-decls"),
    ("QdEnums.cpp.inc", "--gen-enum-defs"),
    ("QdTypes.h.inc", "--gen-typedef-decls"),
    ("QdTypes.cpp.inc", "--gen-typedef-defs"),
    ("QdOps.h.inc", "--gen-op-decls"),
    ("QdOps.cpp.inc", "--gen-op-defs"),
    ("reference.md", "--gen-dialect-doc"),
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=ods");
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    let prefix = PathBuf::from(env::var("MLIR_SYS_220_PREFIX").context("MLIR_SYS_220_PREFIX is not set")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for (file, generator) in GENERATED {
        generate(&prefix, generator, &out.join(file))?;
    }
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .flags(["-fno-exceptions", "-fvisibility=hidden", "-Wno-unused-parameter", "-DNDEBUG"])
        .flag(format!("-isystem{}", prefix.join("include").display()))
        .flag(format!("-isystem{}", out.display()))
        .files(
            ["Bindings", "Compute", "Dialect", "Registration", "Spirv", "Verifiers"]
                .map(|name| format!("cpp/{name}.cpp")),
        )
        .try_compile("qd_dialect_cpp")?;
    Ok(())
}

fn generate(prefix: &Path, generator: &str, output: &Path) -> Result<()> {
    let tablegen = prefix.join("bin/mlir-tblgen");
    let status = Command::new(&tablegen)
        .args([generator, "ods/QdOps.td", "-Iods", "--write-if-changed"])
        .arg(format!("-I{}", prefix.join("include").display()))
        .arg("-o")
        .arg(output)
        .status()
        .with_context(|| format!("cannot run {}; `make toolchain` installs MLIR 22", tablegen.display()))?;
    ensure!(status.success(), "mlir-tblgen {generator} failed");
    Ok(())
}
