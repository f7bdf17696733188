//! Loads, stores and atomics of one scalar.

use qd_dialect::{Access, Builder, Op, OpKind, TypedOp, Update, Value, qd};

use super::{address, branch};

/// The numbers of LLVM's orderings.
pub const MONOTONIC: i64 = 2;
pub const SEQUENTIAL: i64 = 7;

/// Builds the replacement of an access, and returns its results.
pub fn lower(access: Access) -> Vec<Value> {
    let (op, b) = (access.op, Builder::before(access.op));
    let ty = access.memory().ty().element();
    let place = address(b, access.memory(), access.indices()[0], ty);
    match op.typed() {
        TypedOp::QdStore(store) => b.emit("llvm.store", &[store.value(), place]).results(),
        TypedOp::QdCompareSwap(swap) => vec![compare_swap(b, place, swap.expected(), swap.value()).0],
        TypedOp::QdAtomic(atomic) => vec![update(atomic, place)],
        _ => vec![b.op("llvm.load").operands(&[place]).flag("volatile_", op.is(OpKind::QdVolatileLoad)).value(ty)],
    }
}

fn update<'c>(atomic: qd::AtomicOp<'c>, place: Value<'c>) -> Value<'c> {
    let value = atomic.value();
    let Some(operation) = operation(atomic.update(), value.ty().is_float()) else {
        return retry_multiply(*atomic, place, value);
    };
    // An update whose result is used may be taking a lock, so no other access may cross it.
    let may_lock = atomic.result().is_used() || atomic.update() == Update::Exchange;
    Builder::before(atomic)
        .op("llvm.atomicrmw")
        .operands(&[place, value])
        .int("bin_op", operation)
        .int("ordering", if may_lock { SEQUENTIAL } else { MONOTONIC })
        .value(value.ty())
}

/// The number of an `atomicrmw` operation in the LLVM dialect. It has none that multiplies.
fn operation(update: Update, is_float: bool) -> Option<i64> {
    Some(match (update, is_float) {
        (Update::Exchange, _) => 0,
        (Update::Add, false) => 1,
        (Update::And, _) => 3,
        (Update::Or, _) => 5,
        (Update::Xor, _) => 6,
        (Update::Max, false) => 7,
        (Update::Min, false) => 8,
        (Update::UnsignedMax, _) => 9,
        (Update::UnsignedMin, _) => 10,
        (Update::Add, true) => 11,
        (Update::Max, true) => 13,
        (Update::Min, true) => 14,
        (Update::Mul, _) => return None,
    })
}

/// Returns the old value, and whether it was the expected one.
fn compare_swap<'c>(b: Builder<'c>, place: Value<'c>, expected: Value<'c>, new: Value<'c>) -> (Value<'c>, Value<'c>) {
    let context = b.context();
    let pair = b
        .op("llvm.cmpxchg")
        .operands(&[place, expected, new])
        .int("success_ordering", SEQUENTIAL)
        .int("failure_ordering", SEQUENTIAL)
        .value(context.parse_type(&format!("!llvm.struct<({}, i1)>", new.ty())));
    let member = |at, ty| b.op("llvm.extractvalue").operands(&[pair]).attr("position", context.i64s(&[at])).value(ty);
    (member(0, new.ty()), member(1, context.int(1)))
}

/// Multiplies in a loop that tries again until no other thread has written between its load and its swap.
fn retry_multiply<'c>(op: Op<'c>, place: Value<'c>, factor: Value<'c>) -> Value<'c> {
    let (start, bits) = (op.block(), op.context().int(factor.ty().bits()));
    let done = op.split_block();
    let attempt = start.region().add_block(&[bits]);
    let b = Builder::at_end(start, op.location());
    b.op("cf.br").operands(&[b.op("llvm.load").operands(&[place]).value(bits)]).successors(&[attempt]).build();

    let b = b.append_to(attempt);
    let old = b.bitcast(attempt.argument(0), factor.ty());
    let (seen, swapped) = compare_swap(b, place, attempt.argument(0), b.bitcast(b.mul(old, factor), bits));
    branch(b, swapped, [(done, &[]), (attempt, &[seen])]);
    old
}
