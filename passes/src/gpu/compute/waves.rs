//! Lowers shuffles, ballots, barriers and the size of the grid to ROCDL.
//!
//! ```mlir
//! %y = qd.shuffle %x from %lane            %y = rocdl.ds_bpermute %lane * 4, %x
//! gpu.barrier                        =>    llvm.fence, llvm.amdgcn.s.barrier, llvm.fence
//! %n = gpu.grid_dim x                      %n = llvm.load (llvm.amdgcn.implicitarg.ptr)
//! ```
//!
//! The lanes of a wavefront run in lockstep, so unlike those of a warp they need no masks.

use qd_dialect::OpKind::ArithShLI;
use qd_dialect::{Builder, Op, Pass, PassResult, Scope, TypedOp, Value, arith};

use super::memory::{AMD, intrinsic};
use crate::gpu::invariants::{TARGET_TAKES_AMDGCN, THREADS_RESOLVED};
use crate::support::invariants::{TASKS_OUTLINED, TASKS_SPLIT};
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-waves-to-rocdl", "Lower subgroup ops, barriers and gpu.grid_dim to ROCDL", run)
    .requiring(&[TARGET_TAKES_AMDGCN, TASKS_SPLIT, TASKS_OUTLINED, THREADS_RESOLVED])
    .creating("rocdl");

/// The address space of a launch's arguments.
const CONSTANT_SPACE: u32 = 4;

fn run(module: Op) -> PassResult {
    let (word, mask) = (module.context().int(32), module.context().int(target::gpu(module).limits.subgroup));
    for op in module.descendants() {
        let b = Builder::before(op);
        let results = match op.typed() {
            TypedOp::QdShuffle(shuffle) => {
                let byte_offset = b.apply_int(ArithShLI, shuffle.lane(), 2);
                vec![b.op("rocdl.ds_bpermute").operands(&[byte_offset, shuffle.value()]).value(word)]
            }
            TypedOp::QdBallot(ballot) => {
                vec![b.resize(b.op("rocdl.ballot").operands(&[ballot.flag()]).value(mask), 64, false)]
            }
            TypedOp::QdBarrier(_) => barrier(b, Scope::Subgroup, "llvm.amdgcn.wave.barrier").results(),
            _ if op.name() == "gpu.barrier" => barrier(b, Scope::Block, "llvm.amdgcn.s.barrier").results(),
            _ if op.name() == "gpu.grid_dim" => vec![block_count(b)],
            _ => continue,
        };
        op.replace_with(&results);
    }
    Ok(())
}

/// The instruction only waits. The fences around it publish this thread's writes, and then fetch those of the others.
fn barrier<'c>(b: Builder<'c>, scope: Scope, instruction: &str) -> Op<'c> {
    AMD.fence(b, scope);
    intrinsic(b, instruction, &[], &[]);
    AMD.fence(b, scope)
}

/// The number of blocks is the first hidden argument. Upstream would call a library for it.
fn block_count(b: Builder) -> Value {
    let context = b.context();
    let hidden = intrinsic(b, "llvm.amdgcn.implicitarg.ptr", &[], &[context.pointer_in(CONSTANT_SPACE)]);
    let blocks = b.op("llvm.load").operands(&hidden.results()).flag("invariant", true).value(context.int(32));
    arith::IndexCastUIOp::create(b, context.index(), blocks).result()
}
