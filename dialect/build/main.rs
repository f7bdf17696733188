//! Generates the dialect from `ods/`, for C++ and for Rust, and compiles the shim in `cpp/`.

mod attrs;
mod ops;
mod records;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use quote::{format_ident, quote};

use records::Records;

const QD_OPS: &str = "ods/QdOps.td";

/// The dialects that get typed views in Rust, and where their ops are defined.
const DIALECTS: [(&str, &str); 5] = [
    ("qd", QD_OPS),
    ("arith", "mlir/Dialect/Arith/IR/ArithOps.td"),
    ("scf", "mlir/Dialect/SCF/IR/SCFOps.td"),
    ("math", "mlir/Dialect/Math/IR/MathOps.td"),
    ("func", "mlir/Dialect/Func/IR/FuncOps.td"),
];

/// What `mlir-tblgen` writes, and with which generator.
const GENERATED: [(&str, &str); 11] = [
    ("QdDialect.h.inc", "--gen-dialect-decls"),
    ("QdDialect.cpp.inc", "--gen-dialect-defs"),
    ("QdEnums.h.inc", "--gen-enum-decls"),
    ("QdEnums.cpp.inc", "--gen-enum-defs"),
    ("QdAttrs.h.inc", "--gen-attrdef-decls"),
    ("QdAttrs.cpp.inc", "--gen-attrdef-defs"),
    ("QdTypes.h.inc", "--gen-typedef-decls"),
    ("QdTypes.cpp.inc", "--gen-typedef-defs"),
    ("QdOps.h.inc", "--gen-op-decls"),
    ("QdOps.cpp.inc", "--gen-op-defs"),
    ("reference.md", "--gen-dialect-doc"),
];

const SHIM: [&str; 10] = [
    "Attributes",
    "Bindings",
    "Compute",
    "Dialect",
    "Interfaces",
    "OptMain",
    "Registration",
    "Spirv",
    "TreeVerifiers",
    "Verifiers",
];

struct Folders {
    llvm: PathBuf,
    out: PathBuf,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=ods");
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    let llvm = env::var("MLIR_SYS_220_PREFIX").context("MLIR_SYS_220_PREFIX is not set")?.into();
    let folders = Folders { llvm, out: env::var("OUT_DIR")?.into() };
    generate_rust(&folders)?;
    for (file, generator) in GENERATED {
        std::fs::write(folders.out.join(file), tablegen(&folders, "mlir-tblgen", generator, QD_OPS)?)?;
    }
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .flags(["-fno-exceptions", "-fvisibility=hidden", "-Wno-unused-parameter", "-DNDEBUG"])
        .flag(format!("-isystem{}", folders.llvm.join("include").display()))
        .flag(format!("-isystem{}", folders.out.display()))
        .files(SHIM.map(|name| format!("cpp/{name}.cpp")))
        .try_compile("qd_dialect_cpp")?;
    Ok(())
}

/// Writes `ods.rs`: a module for each dialect, and the enums that list the ops of all.
fn generate_rust(folders: &Folders) -> Result<()> {
    let (mut modules, mut all_ops) = (Vec::new(), Vec::new());
    for (dialect, source) in DIALECTS {
        let records = Records::parse(&tablegen(folders, "llvm-tblgen", "--dump-json", source)?)?;
        let (views, names): (Vec<_>, Vec<_>) = records.instances("Op").map(|op| ops::view(dialect, op)).unzip();
        let (module, attributes) = (format_ident!("{dialect}"), attrs::definitions(&records));
        let doc = format!(" The ops and attributes of the `{dialect}` dialect.");
        modules.push(quote! {
            #[doc = #doc]
            pub mod #module {
                use super::*;
                #attributes
                #(#views)*
            }
        });
        all_ops.extend(names);
    }
    let kinds = ops::kinds(&all_ops);
    let file = syn::parse2(quote!(#kinds #(#modules)*))?;
    Ok(std::fs::write(folders.out.join("ods.rs"), prettyplease::unparse(&file))?)
}

/// Runs a generator on a file of ours, or on one among LLVM's headers, and returns what it prints.
fn tablegen(folders: &Folders, tool: &str, generator: &str, source: &str) -> Result<Vec<u8>> {
    let (tool, headers) = (folders.llvm.join("bin").join(tool), folders.llvm.join("include"));
    let output = Command::new(&tool)
        .arg(if source == QD_OPS { source.into() } else { headers.join(source) })
        .args([generator, "-Iods", "-I"])
        .arg(headers)
        .output()
        .with_context(|| format!("cannot run {}; `make toolchain` installs MLIR 22", tool.display()))?;
    ensure!(output.status.success(), "{generator} failed on {source}:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
