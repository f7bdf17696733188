//! Shuffles of reals.
//!
//! `qd.shuffle` moves words, so the front end sends a real as its bits, through which no derivative flows. For as long
//! as a pass of this module runs, a shuffle of a real is one op of the real's type.

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, Op, OpKind, Type, Value, qd};
use rustc_hash::FxHashMap;

/// The operands of the op that defines a value, if it is of this kind.
fn operands_of(value: Value, kind: OpKind) -> Option<Vec<Value>> {
    value.definition().filter(|op| op.is(kind)).map(Op::operands)
}

/// For bits that [`Builder::shuffle`] has received, the last of its shuffles and the bits that it has sent.
fn shuffle_of(bits: Value) -> Option<(qd::ShuffleOp, Value)> {
    let only = |value, kind| Some(operands_of(value, kind)?[0]);
    match bits.ty().bits() {
        32 => bits.defining_op::<qd::ShuffleOp>().map(|shuffle| (shuffle, shuffle.value())),
        16 => {
            let shuffle = only(bits, ArithTruncI)?.defining_op::<qd::ShuffleOp>()?;
            Some((shuffle, only(shuffle.value(), ArithExtUI)?))
        }
        _ => {
            let halves = operands_of(bits, ArithOrI)?;
            let low = only(halves[0], ArithExtUI)?.defining_op::<qd::ShuffleOp>()?;
            let high = only(only(halves[1], ArithShLI)?, ArithExtUI)?.defining_op::<qd::ShuffleOp>()?;
            let sent = only(low.value(), ArithTruncI)?;
            let is_one_number =
                only(only(high.value(), ArithTruncI)?, ArithShRUI)? == sent && low.lane() == high.lane();
            is_one_number.then_some((high, sent))
        }
    }
}

/// The real whose bits these are, if they are those of one that may have been shuffled since.
fn real_of<'c>(bits: Value<'c>, ty: Type<'c>, known: &mut FxHashMap<Value<'c>, Value<'c>>) -> Option<Value<'c>> {
    if let Some(&real) = known.get(&bits) {
        return Some(real);
    }
    let Some((shuffle, sent)) = shuffle_of(bits) else {
        return operands_of(bits, ArithBitcast).map(|cast| cast[0]).filter(|real| real.ty() == ty);
    };
    let operands = [real_of(sent, ty, known)?, shuffle.lane()];
    let received = Builder::after(shuffle).copy(*shuffle, &operands, &[ty]).result(0);
    known.insert(bits, received);
    Some(received)
}

/// Makes one op of each shuffle of a real.
pub fn raise(kernel: qd::KernelOp) {
    if !kernel.contains(QdShuffle) {
        return;
    }
    let mut known = FxHashMap::default();
    for cast in kernel.descendants().into_iter().filter(|op| op.is(ArithBitcast) && op.result(0).ty().is_float()) {
        if let Some(real) = real_of(cast.operand(0), cast.result(0).ty(), &mut known) {
            cast.replace_with(&[real]);
        }
    }
    for op in kernel.descendants().into_iter().rev().filter(|op| op.region_count() == 0 && op.result_count() == 1) {
        if (op.is_pure() || op.is(QdShuffle)) && !op.result(0).is_used() {
            op.erase();
        }
    }
}

/// Undoes [`raise`].
pub fn lower(kernel: qd::KernelOp) {
    for shuffle in kernel.descendants().into_iter().filter(|op| op.is(QdShuffle) && op.result(0).ty().is_float()) {
        shuffle.replace_with(&[Builder::before(shuffle).shuffle(shuffle.operand(0), shuffle.operand(1))]);
    }
}
