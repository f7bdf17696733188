//! The tail for AMD: the ROCDL dialect, and then a code object, which `lld` links.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Once;

use anyhow::{Context, Result, bail, ensure};
use llvm_sys::target::*;
use qd_abi::gpu::{Gpu, Isa};
use qd_dialect::{Builder, Module, Op, Pass, PassResult};

use super::emit::{self, Library};
use super::lower::{Vendor, fence, intrinsic};
use super::{files, lower};
use crate::gpu::Backend;
use crate::llvm::code::{Machine, Unit};
use crate::llvm::pointer_to;
use crate::support::stage::{RECONCILE_CASTS, SCF_TO_CF, Stage, Step};

pub const BACKEND: Backend = Backend {
    stage: Stage {
        name: "rocdl",
        passes: &[
            "qd-waves-to-rocdl",
            "convert-scf-to-cf{allow-pattern-rollback=0}",
            "qd-memory-to-rocdl",
            "gpu.module(convert-gpu-to-rocdl{index-bitwidth=32})",
            "reconcile-unrealized-casts",
            "qd-unwrap-kernels",
        ],
    },
    passes: &[
        Pass::new("qd-waves-to-rocdl", "Lower subgroup ops and barriers to ROCDL", waves),
        Pass::new("qd-memory-to-rocdl", "Lower the remaining qd ops for AMD", memory),
    ],
    objects: |module, gpu| Ok(vec![link(&optimised(module, gpu)?.object()?)?]),
    assembly: |module, gpu| optimised(module, gpu)?.assembly(),
};

const VENDOR: Vendor = Vendor {
    stack_space: 5,
    scopes: ["wavefront", "workgroup", "agent"],
    atomic_hints: &["rocdl.no_fine_grained_memory", "rocdl.no_remote_memory", "rocdl.ignore_denormal_mode"],
};

/// ROCm loads this version of code objects from release 5.3 on.
const CODE_OBJECT_VERSION: u64 = 500;
const CONSTANT_SPACE: u32 = 4;

fn memory(module: Op) -> PassResult {
    lower::run(module, &VENDOR)
}

fn waves(module: Op) -> PassResult {
    let (context, lanes) = (module.context(), crate::gpu::target(module).limits.subgroup);
    for op in module.descendants() {
        let (b, word) = (Builder::before(op), context.int(32));
        let results = match op.name() {
            "qd.shuffle" => {
                vec![
                    b.op("rocdl.ds_bpermute")
                        .operands(&[b.apply_int("arith.shli", op.operand(1), 2), op.operand(0)])
                        .value(word),
                ]
            }
            "qd.ballot" => {
                vec![b.resize(b.op("rocdl.ballot").operands(&op.operands()).value(context.int(lanes)), 64, false)]
            }
            "qd.barrier" | "gpu.barrier" => {
                let (scope, name) = if op.is("qd.barrier") { (0, "wave") } else { (1, "s") };
                fence(b, VENDOR.scopes[scope]);
                intrinsic(b, &format!("llvm.amdgcn.{name}.barrier"), &[], &[]);
                fence(b, VENDOR.scopes[scope]).results()
            }
            // The number of blocks is the first hidden argument. Upstream would call a library for it.
            "gpu.grid_dim" => {
                let hidden = intrinsic(b, "llvm.amdgcn.implicitarg.ptr", &[], &[pointer_to(b, CONSTANT_SPACE)]);
                let blocks = b.op("llvm.load").operands(&hidden.results()).flag("invariant", true).value(word);
                vec![b.op("arith.index_castui").operands(&[blocks]).value(op.result(0).ty())]
            }
            _ => continue,
        };
        op.replace_with(&results);
    }
    Ok(())
}

fn optimised(module: &Module, gpu: &Gpu) -> Result<Unit> {
    static TARGET: Once = Once::new();
    // SAFETY: these have no preconditions.
    TARGET.call_once(|| unsafe {
        LLVMInitializeAMDGPUTargetInfo();
        LLVMInitializeAMDGPUTarget();
        LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUAsmPrinter();
    });
    let Isa::Amdgcn { chip } = &gpu.isa else { bail!("this device takes no AMD code") };
    // The last two digits of the name are hexadecimal, and the library numbers gfx90a as 9010.
    let (major, rest) = chip["gfx".len()..].split_at(chip.len() - "gfx".len() - 2);
    let rest = u64::from_str_radix(rest, 16)?;
    let constants = [
        ("__oclc_ISA_version", 1000 * major.parse::<u64>()? + 100 * (rest / 16) + rest % 16),
        ("__oclc_ABI_version", CODE_OBJECT_VERSION),
        ("__oclc_wavefrontsize64", (gpu.limits.subgroup == 64).into()),
        ("__oclc_correctly_rounded_sqrt32", 1),
        ("__oclc_daz_opt", 1),
        ("__oclc_finite_only_opt", 0),
        ("__oclc_unsafe_math_opt", 0),
    ];
    let features = format!("+wavefrontsize{}", gpu.limits.subgroup);
    let flags = [("amdhsa_code_object_version", CODE_OBJECT_VERSION)];
    let library = Library { find: files::ocml, flags: &flags, constants: &constants };
    emit::optimised(module, &Machine { triple: "amdgcn-amd-amdhsa", name: chip, features: &features }, &library)
}

fn link(object: &[u8]) -> Result<Vec<u8>> {
    let linker = files::lld()?;
    let mut command = Command::new(&linker);
    command.args(["-shared", "--no-undefined", "--threads=1", "/dev/stdin", "-o", "-"]);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", linker.display()))?;
    // The linker reads all of its input before it writes. If it fails sooner, its message says more than the pipe's.
    let sent = child.stdin.take().context("no pipe")?.write_all(object);
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{} failed: {}", linker.display(), String::from_utf8_lossy(&output.stderr));
    Ok(sent.map(|()| output.stdout)?)
}
