//! Whether a loop can run in lanes at all.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, MemoryKind, Op, Type, func};

/// The most scalars in a variable. Every lane has a copy on the stack, which makes 32 KiB for 16 lanes of `f64`.
const LARGEST_VARIABLE: i64 = 256;

/// The error says what stands in the way, in words for the user.
pub fn check(owner: Op) -> Result<(), String> {
    owner.descendants().into_iter().find_map(|op| obstacle(op, owner)).map_or(Ok(()), Err)
}

fn obstacle<'c>(op: Op<'c>, owner: Op<'c>) -> Option<String> {
    // Lanes run in lockstep, so one that spins until another has moved on would spin for ever.
    let may_spin = || op.ancestors().take_while(|&outer| outer != owner).any(|outer| outer.is(ScfWhile));
    let reason = match op.kind() {
        QdPrint => "it prints",
        QdClock => "it reads the clock",
        QdAssert => "it has checks",
        QdShared => "its threads work together",
        FuncCall if op.dyn_cast().map(func::CallOp::callee) == Some(qd_abi::blocks::EVENT) => {
            "its threads work together"
        }
        FuncCall => "it calls a recursive function",
        QdVolatileLoad => "it may wait for another iteration",
        QdAtomic | QdCompareSwap if op.result(0).is_used() && may_spin() => "it may wait for another iteration",
        QdLocal if op.result(0).ty().element_count() > LARGEST_VARIABLE => "it has a large variable",
        _ if Access::of(op).is_some_and(|access| access.memory().ty().memory_kind() != Some(MemoryKind::Buffer)) => {
            "its layouts are not lowered"
        }
        QdLocal | QdSlot | QdScratch | QdPrivateCopy => return None,
        _ if !op.result_types().into_iter().all(is_number) => "it computes a value that is not a number",
        kind if kind.is_arithmetic() || Access::of(op).is_some() => return None,
        ScfIf | ScfFor | ScfWhile | ScfYield | ScfCondition | QdYield => return None,
        _ => return Some(format!("it holds a {}", op.name())),
    };
    Some(reason.into())
}

fn is_number(ty: Type) -> bool {
    ty == ty.element() && (ty.is_int() || ty.is_float())
}
