//! Refuses, at its line, what the device cannot run.

use qd_abi::gpu::{Features, Isa, record};
use qd_dialect::{Op, Pass, PassResult, Type};

pub const PASS: Pass = Pass::new("qd-check-gpu", "Refuse what the GPU cannot run", run);

fn run(module: Op) -> PassResult {
    let gpu = super::target(module);
    for op in module.descendants() {
        if op.is("func.call") {
            return Err(op.failure("a recursive function cannot run on a GPU"));
        } else if op.is("qd.parallel") && op.block_dim() > gpu.limits.block_dim.into() {
            let (wanted, most) = (op.block_dim(), gpu.limits.block_dim);
            return Err(op.failure(format!("block_dim is {wanted}, and this device allows at most {most}")));
        } else if matches!(op.name(), "qd.print" | "qd.assert") && op.operand_count() > record::MAX_VALUES {
            return Err(op.failure(format!("on a GPU a message can have at most {} values", record::MAX_VALUES)));
        } else if let Isa::Spirv(features) = &gpu.isa
            && let Some(ty) = op.result_types().into_iter().map(Type::element).find(|&ty| !has_type(features, ty))
        {
            let kind = if ty.is_float() { "floats" } else { "integers" };
            return Err(op.failure(format!("this device has no {}-bit {kind}", ty.bits())));
        }
    }
    Ok(())
}

fn has_type(features: &Features, ty: Type) -> bool {
    match (ty.is_float(), ty.bits()) {
        (_, 32) | (false, 1 | 64) => true,
        (true, bits) => features.other_floats.contains(&bits),
        (false, bits) => features.narrow_ints.contains(&bits),
    }
}
