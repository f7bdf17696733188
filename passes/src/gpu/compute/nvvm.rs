//! The back end for CUDA: the NVVM dialect, and then PTX, which the driver assembles.

use anyhow::{Context, Result, bail};
use qd_abi::gpu::{Gpu, Isa};
use qd_dialect::{Invariant, Module};

use super::emit::{self, Library};
use super::{estimates, files, memory, unwrap_kernels, warps};
use crate::gpu::Backend;
use crate::llvm::{Family, Machine};
use crate::support::invariants::first_outside;
use crate::support::stage::{RECONCILE_CASTS, SCF_TO_CF, Stage, Step};

pub const BACKEND: Backend = Backend {
    stage: Stage {
        name: "nvvm",
        summary: "Lower the gpu dialect to LLVM and NVVM, for CUDA",
        steps: &[&[
            Step::of(&warps::PASS),
            Step::of(&estimates::PASS),
            SCF_TO_CF,
            Step::of(&memory::TO_NVVM),
            Step::upstream("gpu.module(convert-gpu-to-nvvm{index-bitwidth=32})"),
            Step::of(&unwrap_kernels::PASS),
            // For what libdevice lacks, such as counts of bits.
            Step::upstream("convert-to-llvm").with("filter-dialects=math"),
            RECONCILE_CASTS,
        ]],
        establishes: &[Invariant {
            statement: "all ops are of the dialects llvm and nvvm",
            violation: |module| first_outside(module, &["llvm", "nvvm"]),
        }],
    },
    objects: |module, gpu| Ok(vec![ptx(module, gpu)?.into_bytes()]),
    assembly: ptx,
};

/// Each architecture with the first version of PTX from 7.0 on that has it, so that any driver for it takes the code.
/// A device runs the PTX of any older architecture.
const VERSIONS: [(u32, u32); 8] = [(70, 70), (75, 70), (80, 70), (86, 71), (89, 78), (90, 78), (100, 86), (120, 87)];

fn ptx(module: &Module, gpu: &Gpu) -> Result<String> {
    let Isa::Ptx { chip } = &gpu.isa else { bail!("this device takes no PTX") };
    let capability: u32 = chip.trim_start_matches("sm_").parse()?;
    let known = VERSIONS.into_iter().rfind(|(known, _)| *known <= capability);
    let (architecture, version) = known.with_context(|| format!("{chip} is too old"))?;
    let machine =
        Machine { family: Family::Nvptx, name: &format!("sm_{architecture}"), features: &format!("+ptx{version}") };
    let flags = [("nvvm-reflect-ftz", 1)];
    emit::optimised(module, &machine, &Library { find: files::libdevice, flags: &flags, constants: &[] })?.assembly()
}
