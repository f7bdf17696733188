//! Keeps a loop over a sparse field from visiting the cells that it activates itself.
//!
//! Before such a loop, the last sparse node of the field notes which of its cells are active, and the loop's guard then
//! tests that as well. A block that is handed out later has only zeros there.

use qd_abi::sparse::Kind;
use qd_dialect::{Access, Builder, Op, Value};
use rustc_hash::FxHashMap;

use super::paths::{Field, Mode, Path};
use super::sweep::Sweep;
use crate::common::Offset;

/// An attribute of a `qd.is_active`: the cell must be in its node's snapshot too.
pub const WAS_ACTIVE: &str = "qd.was_active";

/// Whether a loop may activate a cell of the field's last sparse node, other than the one at `own` that it is visiting.
pub fn may_grow<'c>(op: Op<'c>, field: &Field, own: &[Value<'c>], fields: &FxHashMap<&'c str, Field>) -> bool {
    let visited = &field.components[0];
    let Some(depth) = visited.last_sparse() else { return false };
    op.descendants().into_iter().any(|inner| {
        let (memory, indices) = match Access::of(inner).filter(|access| access.writes()) {
            Some(access) => (access.memory(), access.indices()),
            None if matches!(inner.name(), "qd.activate" | "qd.append") => {
                (inner.operand(0), inner.operands().split_off(1))
            }
            None => return inner.is("func.call"),
        };
        memory.symbol().and_then(|symbol| fields.get(symbol)).is_some_and(|written| {
            let is_own_cell = !inner.is("qd.append") && written.is_active_with(&indices, field, own);
            !is_own_cell && written.components.iter().any(|path| path.shares(visited, depth + 1))
        })
    })
}

/// A parallel loop that takes the snapshot of each copy of the node at `depth`. `copies` sweeps the cells above it.
pub fn take<'c>(b: Builder<'c>, path: &Path, depth: usize, copies: &Sweep) -> Op<'c> {
    let (node, word_axis) = (&path.nodes[depth], copies.rank);
    let mut words = Sweep { rank: word_axis + 1, ..copies.clone() };
    words.digits.push((word_axis, node.snapshot().1));
    words.run(b, |b, mut point| {
        for &(axis, size) in &node.grid {
            point[axis] = Offset::new(b, false).mul(point[axis], b.i32(size));
        }
        path.until(depth).reach(b, &point, depth, Mode::Read).take_snapshot(point[word_axis]);
    })
}

/// Whether a parallel loop can do without, as the list of active blocks that it runs over says as much.
pub fn is_listed(path: &Path) -> bool {
    path.last_sparse().is_some_and(|depth| path.nodes[depth].kind == Kind::Pointer)
}
