//! The back end for AMD: the ROCDL dialect, and then a code object, which `lld` links.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use qd_abi::gpu::{Gpu, Isa};
use qd_dialect::{Invariant, Module};

use super::emit::{self, Library};
use super::{files, memory, unwrap_kernels, waves};
use crate::gpu::Backend;
use crate::llvm::{Family, Machine, Unit};
use crate::support::invariants::first_outside;
use crate::support::stage::{RECONCILE_CASTS, SCF_TO_CF, Stage, Step};

pub const BACKEND: Backend = Backend {
    stage: Stage {
        name: "rocdl",
        summary: "Lower the gpu dialect to LLVM and ROCDL, for AMD",
        steps: &[&[
            Step::of(&waves::PASS),
            SCF_TO_CF,
            Step::of(&memory::TO_ROCDL),
            Step::upstream("gpu.module(convert-gpu-to-rocdl{index-bitwidth=32})"),
            RECONCILE_CASTS,
            Step::of(&unwrap_kernels::PASS),
        ]],
        establishes: &[Invariant {
            statement: "all ops are of the dialects llvm and rocdl",
            violation: |module| first_outside(module, &["llvm", "rocdl"]),
        }],
    },
    objects: |module, gpu| Ok(vec![link(&optimised(module, gpu)?.object()?)?]),
    assembly: |module, gpu| optimised(module, gpu)?.assembly(),
};

/// ROCm loads this version of code objects from release 5.3 on.
const CODE_OBJECT_VERSION: u64 = 500;

/// The device library's number for a chip. The last two digits of a name are hexadecimal, so gfx90a is 9010.
fn isa_version(chip: &str) -> Option<u64> {
    let digits = chip.strip_prefix("gfx")?;
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let (major, rest) = (major.parse::<u64>().ok()?, u64::from_str_radix(rest, 16).ok()?);
    Some(1000 * major + 100 * (rest / 16) + rest % 16)
}

fn optimised(module: &Module, gpu: &Gpu) -> Result<Unit> {
    let Isa::Amdgcn { chip } = &gpu.isa else { bail!("this device takes no AMD code") };
    let constants = [
        ("__oclc_ISA_version", isa_version(chip).with_context(|| format!("{chip} is no chip of AMD's"))?),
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
    emit::optimised(module, &Machine { family: Family::Amdgpu, name: chip, features: &features }, &library)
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

#[cfg(test)]
mod tests {
    use super::isa_version;

    #[test]
    fn chips_are_numbered_as_the_device_library_does() {
        assert_eq!(["gfx90a", "gfx942", "gfx1100"].map(isa_version), [Some(9010), Some(9402), Some(11000)]);
        assert_eq!(["gfx", "gfx9", "gfx90z", "sm_90"].map(isa_version), [None; 4]);
    }
}
