//! Relying on the arguments of a kernel not to overlap.

use qd_dialect::{Op, keys, qd};

/// Whether a pass may take it, at this op, that no array which the kernel writes overlaps another.
///
/// Ask only if the answer matters. The kernel is then marked, and the launcher checks each call and compiles the kernel
/// again for one that differs.
pub fn assume_disjoint(op: Op) -> bool {
    let Some(kernel) = op.parent_of_type::<qd::KernelOp>() else { return false };
    kernel.set_depends_on_overlap(true);
    op.module().has(keys::DISJOINT)
}
