//! What the fast-math flags of an op mean before and after `qd-decide-rounding`.
//!
//! The front end marks ops with every flag. That pass uses the freedom once and takes the flags away, so that every copy
//! that later passes make of an op gives the same bits: a gradient's replay, a vector, a scalar tail. Only `afn` stays, as
//! a note to the target's own lowering, which removes it.

use qd_dialect::OpKind::*;
use qd_dialect::{FastMath, Op};

/// Whether an op is as the front end emits it under fast math.
pub fn is_undecided(op: Op) -> bool {
    op.fast_math() == FastMath::RELAXED
}

/// Whether the target may use its quicker form of a function, a quotient or a root. It must always use the same one.
pub fn may_approximate(op: Op) -> bool {
    op.fast_math().contains(FastMath::APPROXIMATE)
}

/// Whether it is one of the functions that the C library computes.
pub fn is_transcendental(op: Op) -> bool {
    matches!(
        op.kind(),
        MathSin | MathCos | MathTan | MathAsin | MathAcos | MathAtan2 | MathTanh | MathExp | MathLog | MathPowF
    )
}

/// Whether targets have more than one form of an op.
pub fn has_quicker_form(op: Op) -> bool {
    matches!(op.kind(), ArithDivF | MathSqrt) || is_transcendental(op)
}

/// Removes the `afn` notes, so that LLVM does not read them as leave to rewrite.
pub fn make_strict(holder: Op) {
    for op in holder.descendants().into_iter().filter(|&op| has_quicker_form(op)) {
        op.set_fast_math(FastMath::NONE);
    }
}
