//! The variables that remain in memory once the rest have become SSA values.

use qd_dialect::{MemoryKind, Op, Value, qd};

/// Whether a value is a table, or a variable that the iterations of a parallel loop or a `qd.repeat` share.
pub fn is_local(value: Value) -> bool {
    value.ty().memory_kind() == Some(MemoryKind::Local)
}

pub fn enclosing_parallel(op: Op) -> Option<qd::ParallelOp> {
    op.parent_of_type()
}
