//! The tail for CUDA: the NVVM dialect, and then PTX, which the driver assembles.

use std::sync::Once;

use anyhow::{Context, Result, bail};
use llvm_sys::target::*;
use qd_abi::gpu::{Gpu, Isa};
use qd_dialect::{Block, Builder, Compare, Module, Op, Pass, PassResult, Value};
use rustc_hash::FxHashSet;

use super::emit::{self, Library};
use super::{estimates, files, lower};
use crate::gpu::Backend;
use crate::llvm::code::Machine;
use crate::support::stage::{RECONCILE_CASTS, SCF_TO_CF, Stage, Step};

pub const BACKEND: Backend = Backend {
    stage: Stage {
        name: "nvvm",
        passes: &[
            "qd-warps-to-nvvm",
            "qd-estimates-to-nvvm",
            "convert-scf-to-cf{allow-pattern-rollback=0}",
            "qd-memory-to-nvvm",
            "gpu.module(convert-gpu-to-nvvm{index-bitwidth=32})",
            "qd-unwrap-kernels",
            // For what libdevice lacks, such as counts of bits.
            "convert-to-llvm{filter-dialects=math}",
            "reconcile-unrealized-casts",
        ],
    },
    passes: &[
        estimates::PASS,
        Pass::new("qd-warps-to-nvvm", "Lower subgroup ops to NVVM, with exact masks", warps),
        Pass::new("qd-memory-to-nvvm", "Lower the remaining qd ops for CUDA", memory),
    ],
    objects: |module, gpu| Ok(vec![ptx(module, gpu)?.into_bytes()]),
    assembly: ptx,
};

/// Each architecture with the first version of PTX from 7.0 on that has it, so that any driver for it takes the code.
/// A device runs the PTX of any older architecture.
const VERSIONS: [(u32, u32); 8] = [(70, 70), (75, 70), (80, 70), (86, 71), (89, 78), (90, 78), (100, 86), (120, 87)];

fn memory(module: Op) -> PassResult {
    lower::run(module, &lower::Vendor { stack_space: 0, scopes: ["block", "block", "device"], atomic_hints: &[] })
}

fn is_warp_op(op: Op) -> bool {
    matches!(op.name(), "qd.shuffle" | "qd.ballot" | "qd.barrier")
}

/// The lanes of a warp need not run together, and `activemask` tells only which of them happen to. So each op names
/// all the lanes that the program sends its way, and waits for them. A vote at each branch around it finds those.
fn warps(module: Op) -> PassResult {
    for function in module.find("gpu.func") {
        let ops = function.descendants().into_iter().filter(|&op| is_warp_op(op));
        let around: FxHashSet<_> = ops.flat_map(Op::ancestors).collect();
        if around.contains(&function) {
            let all = crate::common::calls::at_start(function).i32(-1);
            with_mask(function.body(0), all, &around)?;
        }
    }
    Ok(())
}

fn vote<'c>(b: Builder<'c>, mask: Value<'c>, flag: Value<'c>) -> Value<'c> {
    let kind = b.context().parse_attr("#nvvm<vote_sync_kind ballot>");
    b.op("nvvm.vote.sync").operands(&[mask, flag]).attr("kind", kind).value(mask.ty())
}

/// Lowers the ops in a block that the lanes in `mask` run.
fn with_mask<'c>(block: Block<'c>, mask: Value<'c>, around: &FxHashSet<Op<'c>>) -> PassResult<'c> {
    for op in block.ops().into_iter().filter(|op| is_warp_op(*op) || around.contains(op)) {
        let (b, word) = (Builder::before(op), mask.ty());
        match op.name() {
            "qd.shuffle" => {
                let shuffle = b.op("nvvm.shfl.sync").operands(&[mask, op.operand(0), op.operand(1), b.i32(31)]);
                op.replace_with(&[shuffle.attr("kind", b.context().parse_attr("#nvvm<shfl_kind idx>")).value(word)]);
            }
            "qd.ballot" => op.replace_with(&[b.resize(vote(b, mask, op.operand(0)), 64, false)]),
            "qd.barrier" => op.replace_with(&b.emit("nvvm.bar.warp.sync", &[mask]).results()),
            "scf.if" => {
                let taken = vote(b, mask, op.operand(0));
                for (block, mask) in op.blocks().zip([taken, b.xor(mask, taken)]) {
                    with_mask(block, mask, around)?;
                }
            }
            "scf.for" if op.operands()[..3].iter().all(|bound| bound.as_int().is_some()) => {
                with_mask(op.body(0), mask, around)?;
            }
            "scf.for" => {
                let (upper, step) = (op.operand(1), op.operand(2));
                let body = op.extend(&[vote(b, mask, b.compare(Compare::Lt, op.operand(0), upper))], &[word]).body(0);
                let (mask, b) = (body.add_argument(word), Builder::before(body.terminator()));
                with_mask(body, mask, around)?;
                let goes_on = b.compare_unsigned(Compare::Lt, step, b.sub(upper, body.argument(0)));
                body.terminator().add_operands(&[vote(b, mask, goes_on)]);
            }
            "scf.while" => {
                let op = op.extend(&[mask], &[word]);
                let [testing, running] = [0, 1].map(|region| op.body(region).add_argument(word));
                with_mask(op.body(0), testing, around)?;
                with_mask(op.body(1), running, around)?;
                let condition = op.body(0).terminator();
                condition.add_operands(&[vote(Builder::before(condition), testing, condition.operand(0))]);
                op.body(1).terminator().add_operands(&[running]);
            }
            name => return Err(op.failure(format!("a subgroup op cannot be inside {name}"))),
        }
    }
    Ok(())
}

fn ptx(module: &Module, gpu: &Gpu) -> Result<String> {
    static TARGET: Once = Once::new();
    // SAFETY: these have no preconditions.
    TARGET.call_once(|| unsafe {
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
    });
    let Isa::Ptx { chip } = &gpu.isa else { bail!("this device takes no PTX") };
    let capability: u32 = chip.trim_start_matches("sm_").parse()?;
    let known = VERSIONS.into_iter().rfind(|(known, _)| *known <= capability);
    let (architecture, version) = known.with_context(|| format!("{chip} is too old"))?;
    let machine = Machine {
        triple: "nvptx64-nvidia-cuda",
        name: &format!("sm_{architecture}"),
        features: &format!("+ptx{version}"),
    };
    let flags = [("nvvm-reflect-ftz", 1)];
    emit::optimised(module, &machine, &Library { find: files::libdevice, flags: &flags, constants: &[] })?.assembly()
}
