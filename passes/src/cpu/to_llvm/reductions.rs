//! Reductions of reals across the lanes of a vector. Their order is chosen here, so that LLVM has no choice of how to
//! round them.

use qd_dialect::OpKind::{ArithAddF, ArithMaxNumF, ArithMinNumF, ArithMulF};
use qd_dialect::{Builder, FastMath, Op};

/// Replaces each `vector.reduction` that may be reassociated by a tree, which combines halves until one lane is left.
pub fn lower(function: Op) {
    let (context, reductions) = (function.context(), function.find_foreign("vector.reduction"));
    for op in reductions.into_iter().filter(|op| op.fast_math() == FastMath::REASSOC && op.operand_count() == 1) {
        let kinds = [("add", ArithAddF), ("mul", ArithMulF), ("minnumf", ArithMinNumF), ("maxnumf", ArithMaxNumF)];
        let is_own = |name: &str| op.attr("kind") == Some(context.parse_attr(&format!("#vector.kind<{name}>")));
        let Some((_, combine)) = kinds.into_iter().find(|(name, _)| is_own(name)) else { continue };
        let (b, mut vector) = (Builder::before(op), op.operand(0));
        let Some(mut lanes) = vector.ty().lanes().filter(|lanes| lanes.is_power_of_two()) else { continue };
        while lanes > 1 {
            lanes /= 2;
            let half = |first: usize| {
                let picks: Vec<_> = (first..first + lanes).map(|lane| lane as i32).collect();
                let shuffle = b.op("llvm.shufflevector").operands(&[vector; 2]).attr("mask", context.i32s(&picks));
                shuffle.value(vector.ty().element().vector(lanes))
            };
            vector = b.apply(combine, &[half(0), half(lanes)]);
        }
        op.replace_with(&[b.op("llvm.extractelement").operands(&[vector, b.i32(0)]).value(op.result(0).ty())]);
    }
}
