//! What every function has once it is lowered: the argument block as its first parameter, and a stack frame.

use qd_dialect::{Builder, Op, Type, Value, func};

use crate::llvm::address;

pub fn function_of(op: Op) -> func::FuncOp {
    op.parent_of_type().expect("an op in a function")
}

pub fn argument_block(op: Op) -> Value {
    function_of(op).entry().argument(0)
}

/// Loads a slot of the argument block.
pub fn slot<'c>(b: Builder<'c>, user: Op<'c>, slot: i64, ty: Type<'c>) -> Value<'c> {
    let place = address(b, argument_block(user), b.i32(slot), b.context().int(64));
    let ty = if ty.memory_kind().is_some() { b.context().pointer() } else { ty };
    b.op("llvm.load").operands(&[place]).flag("invariant", true).value(ty)
}

/// Where room on the stack is reserved, so that it happens once and not in each iteration of a loop.
pub fn prologue(user: Op) -> Builder {
    Builder::at_start_of(function_of(user))
}
