//! What the targets that go through LLVM have in common: the CPU, CUDA and AMD.

pub mod access;
#[allow(unsafe_code)]
mod sys;

use qd_dialect::{Block, Builder, Op, Type, Value};
pub use sys::{Family, Frame, Function, Machine, Unit, host_cpu_features, host_cpu_name, load_vector_math_with};

/// Room on the stack, in an address space, reserved where the builder is.
pub fn allocate<'c>(b: Builder<'c>, element: Type<'c>, count: i64, space: u32) -> Value<'c> {
    let room = b.op("llvm.alloca").operands(&[b.i64(count)]).attr("elem_type", element.attr());
    generic(b, room.value(b.context().pointer_in(space)))
}

/// The memory of a `qd.local`: reserved where `start` is, and zeroed where the op is.
pub fn variable<'c>(start: Builder<'c>, op: Op<'c>, space: u32) -> Value<'c> {
    let (b, ty) = (Builder::before(op), op.result(0).ty());
    let count = ty.element_count();
    let room = allocate(start, ty.element(), count, space);
    b.op("llvm.intr.memset")
        .operands(&[room, b.int(b.context().int(8), 0), b.i64(count * ty.bytes())])
        .attr("isVolatile", b.context().int(1).int_attr(0))
        .build();
    room
}

/// A pointer without its address space. LLVM finds that again for each access.
pub fn generic<'c>(b: Builder<'c>, pointer: Value<'c>) -> Value<'c> {
    let ty = b.context().pointer();
    if pointer.ty() == ty { pointer } else { b.op("llvm.addrspacecast").operands(&[pointer]).value(ty) }
}

/// `start + offset`, in units of `element`. A vector of offsets gives a vector of pointers.
pub fn address<'c>(b: Builder<'c>, start: Value<'c>, offset: Value<'c>, element: Type<'c>) -> Value<'c> {
    let context = b.context();
    b.op("llvm.getelementptr")
        .operands(&[start, offset])
        .attr("rawConstantIndices", context.i32s(&[i32::MIN]))
        .attr("elem_type", element.attr())
        .value(offset.ty().with_element(context.pointer()))
}

/// Ends a block with a branch on a condition. Each target comes with its arguments.
pub fn branch<'c>(b: Builder<'c>, condition: Value<'c>, targets: [(Block<'c>, &[Value<'c>]); 2]) -> Op<'c> {
    let [(then, then_values), (otherwise, otherwise_values)] = targets;
    let sizes = [1, then_values.len() as i32, otherwise_values.len() as i32];
    b.op("cf.cond_br")
        .operands(&[&[condition], then_values, otherwise_values].concat())
        .attr("operandSegmentSizes", b.context().i32s(&sizes))
        .successors(&[then, otherwise])
        .build()
}
