//! Refuses, at its line, what the device cannot run. It changes nothing.
//!
//! ```mlir
//! func.call @factorial(%n)                 error: a recursive function cannot run on a GPU
//! qd.parallel ... block_dim 2048           error: block_dim is 2048, and this device allows at most 1024
//! %y = arith.extf %x : f32 to f64          error: this device has no 64-bit floats
//! ```

use qd_abi::gpu::{Features, Gpu, Isa, record};
use qd_dialect::{Op, Pass, PassResult, Type, TypedOp};

use crate::support::invariants::INLINED;
use crate::support::target;

/// After inlining, any call that is left is a recursive one.
pub const PASS: Pass =
    Pass::new("qd-check-gpu", "Refuse recursion, and blocks, messages and types that the GPU lacks", run)
        .requiring(&[INLINED]);

fn run(module: Op) -> PassResult {
    let gpu = target::gpu(module);
    for op in module.descendants() {
        check_limits(op, &gpu)?;
        if let Isa::Spirv(features) = &gpu.isa {
            check_types(op, features)?;
        }
    }
    Ok(())
}

fn check_limits<'c>(op: Op<'c>, gpu: &Gpu) -> PassResult<'c> {
    match op.typed() {
        TypedOp::FuncCall(_) => Err(op.failure("a recursive function cannot run on a GPU")),
        TypedOp::QdParallel(parallel) if parallel.threads_per_block() > gpu.limits.block_dim.into() => {
            let (wanted, most) = (parallel.threads_per_block(), gpu.limits.block_dim);
            Err(op.failure(format!("block_dim is {wanted}, and this device allows at most {most}")))
        }
        TypedOp::QdPrint(_) | TypedOp::QdAssert(_) if op.operand_count() > record::MAX_VALUES => {
            Err(op.failure(format!("on a GPU a message can have at most {} values", record::MAX_VALUES)))
        }
        _ => Ok(()),
    }
}

fn check_types<'c>(op: Op<'c>, features: &Features) -> PassResult<'c> {
    let mut numbers = op.result_types().into_iter().map(Type::element).filter(|ty| ty.is_float() || ty.is_int());
    let Some(missing) = numbers.find(|&ty| !has_type(features, ty)) else { return Ok(()) };
    let kind = if missing.is_float() { "floats" } else { "integers" };
    Err(op.failure(format!("this device has no {}-bit {kind}", missing.bits())))
}

fn has_type(features: &Features, ty: Type) -> bool {
    match (ty.is_float(), ty.bits()) {
        (_, 32) | (false, 1 | 64) => true,
        (true, bits) => features.other_floats.contains(&bits),
        (false, bits) => features.narrow_ints.contains(&bits),
    }
}
