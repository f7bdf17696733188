//! Keeps a loop over a sparse field from visiting the cells that it activates itself.
//!
//! Before such a loop, the last sparse node of the field notes which of its cells are active, and the loop's guard then
//! tests that as well. A block that is handed out later has only zeros there.

use qd_abi::sparse::Kind;
use qd_dialect::OpKind::{FuncCall, QdAppend};
use qd_dialect::{Builder, Op, Value};

use super::memory::for_range;
use super::offsets::Offsets;
use super::reference::Reference;
use super::sweep::Sweep;
use super::walk::Mode;
use crate::analysis::tree::{Field, Fields, Path};

/// Whether a loop may activate a cell of the field's last sparse node, other than the one at `own` that it is visiting.
pub fn may_grow<'c>(visit: Op<'c>, field: &Field<'c>, own: &[Value<'c>], fields: &Fields<'c>) -> bool {
    let visited = &field.components[0];
    let Some(depth) = visited.last_sparse() else { return false };
    let activates_another_cell = |reference: Reference<'c>| {
        let Some(written) = fields.of_value(reference.memory()).filter(|_| reference.activates()) else { return false };
        let is_own_cell = !reference.op().is(QdAppend) && written.is_active_with(&reference.indices(), field, own);
        !is_own_cell && written.components.iter().any(|path| path.shares(visited, depth + 1))
    };
    // A callee's writes are out of sight.
    visit.descendants().into_iter().any(|op| op.is(FuncCall) || Reference::of(op).is_some_and(activates_another_cell))
}

/// A parallel loop that takes the snapshot of each copy of the node at `depth`. `copies` sweeps the cells above it.
pub fn take(b: Builder, path: &Path, depth: usize, copies: &Sweep) {
    let (node, word_axis) = (&path.nodes[depth], copies.rank);
    let mut words = Sweep { rank: word_axis + 1, ..copies.clone() };
    words.dimensions.push((word_axis, node.snapshot().1));
    words.build(b, |b, mut point| {
        // Any cell of a copy leads to its snapshot, so take the first.
        for &(axis, size) in &node.grid {
            point[axis] = Offsets::narrow(b).mul(point[axis], b.i32(size));
        }
        path.until(depth).reach(b, &point, depth, Mode::Read).take_snapshot(point[word_axis]);
    });
}

/// Serial loops that take the snapshot of the last sparse node, in the active cells above it. The others hold zeros.
pub fn take_serially(b: Builder, path: &Path, rank: usize) {
    take_in_copy(b, path, 0, &vec![b.i32(0); rank]);
}

/// In the copy of the node at `depth` that starts at `point`.
fn take_in_copy<'c>(b: Builder<'c>, path: &Path, depth: usize, point: &[Value<'c>]) {
    let node = &path.nodes[depth];
    if path.last_sparse() != Some(depth) {
        return take_in_cells(b, path, depth, point, &node.grid);
    }
    for_range(b, b.i32(0), b.i32(node.snapshot().1), |b, word| {
        path.reach(b, point, depth, Mode::Read).take_snapshot(word);
    });
}

/// In the node's active cells along these `(axis, size)`.
fn take_in_cells<'c>(b: Builder<'c>, path: &Path, depth: usize, point: &[Value<'c>], axes: &[(usize, i64)]) {
    let cursor = path.reach(b, point, depth, Mode::Read);
    let Some((&(axis, size), inner_axes)) = axes.split_first() else {
        return b.if_then(cursor.is_active(), |b| take_in_copy(b, path, depth + 1, point));
    };
    for_range(b, b.i32(0), cursor.extent_in_use(size), |b, cell| {
        take_in_cells(b, path, depth, &path.moved(b, point, depth, axis, cell), inner_axes);
    });
}

/// Whether a parallel loop can do without, as the list of active blocks that it runs over says as much.
pub fn is_listed(path: &Path) -> bool {
    path.last_sparse().is_some_and(|depth| path.nodes[depth].kind == Kind::Pointer)
}
