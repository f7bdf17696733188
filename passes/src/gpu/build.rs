//! Small pieces of IR that several of the passes for GPUs build.

use qd_dialect::{Builder, Compare, MemoryKind, Op, Type, Value, arith, qd};

/// A `gpu.thread_id`, `gpu.block_id` or `gpu.grid_dim`, as an `i32`. Grids and blocks have only the dimension `x`.
pub fn coordinate<'c>(b: Builder<'c>, name: &str) -> Value<'c> {
    let context = b.context();
    let index = b.op(name).attr("dimension", context.parse_attr("#gpu<dim x>")).value(context.index());
    arith::IndexCastUIOp::create(b, context.int(32), index).result()
}

pub fn block_barrier(b: Builder) -> Op {
    b.emit("gpu.barrier", &[])
}

pub fn buffer_of(element: Type) -> Type {
    element.memory(MemoryKind::Buffer, &[Type::DYNAMIC])
}

pub fn at_address<'c>(b: Builder<'c>, address: Value<'c>, element: Type<'c>) -> Value<'c> {
    qd::AtAddressOp::create(b, buffer_of(element), address).result()
}

pub fn is_zero<'c>(b: Builder<'c>, value: Value<'c>) -> Value<'c> {
    b.compare_int(Compare::Eq, value, 0)
}
