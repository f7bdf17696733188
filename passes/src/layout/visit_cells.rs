//! Makes a loop over a field visit its active cells, in the order of the tree.
//!
//! ```mlir
//! // @x is in 16 blocks of 8, under a qd.pointer
//! qd.parallel (%i) = (0) to (128)              qd.parallel (%entry) = (0) to (16) { if it has a block, list it }
//!     attributes {cells = @x} {          =>    qd.parallel (%row, %cell) = (0, 0) to (%listed, 8) {
//!   body                                         %i = list[%row] * 8 + %cell
//! }                                              scf.if (qd.is_active %x[%i]) { body }
//!                                              }
//! ```
//!
//! Each node with a pool on the way gets a loop that lists its active blocks, from the list above it. So blocks that
//! the body activates are not visited. The body then runs over the last list, with each dimension of the nodes below.
//!
//! A serial loop finds its cells already, with `qd.active_run`. A loop of either kind that activates cells gets a
//! [`snapshot`] before it.

use std::collections::BTreeSet;

use qd_abi::sparse::List;
use qd_dialect::{Builder, Compare, Invariant, Op, Pass, PassResult, Update, Value, qd};
use rustc_hash::FxHashMap;

use super::offsets::Offsets;
use super::snapshot;
use super::sweep::{Sweep, coordinate};
use super::walk::Mode;
use crate::analysis::tree::{Field, Fields, Path};
use crate::support::invariants::first_illegal;

pub const PASS: Pass = Pass::new("qd-visit-cells", "Make loops over sparse fields visit only the active cells", run)
    .requiring(&[CELL_LOOPS_NOT_IN_TASKS]);

const CELL_LOOPS_NOT_IN_TASKS: Invariant = Invariant {
    statement: "kernels that loop over cells are not yet split into tasks",
    violation: |module| {
        let is_over_cells = |op: Op| op.dyn_cast().and_then(qd::ParallelOp::cells).is_some();
        first_illegal(module, |op| is_over_cells(op) && op.parent_of_type::<qd::TaskOp>().is_some())
    },
};

/// The loops that have a snapshot, each with the path to its node.
type SnapshotHolders<'f, 'c> = FxHashMap<Op<'c>, &'f Path>;

fn run(module: Op) -> PassResult {
    let (mut loops, mut guards) = (module.find_all::<qd::ParallelOp>(), module.find_all::<qd::IsActiveOp>());
    loops.retain(|parallel| parallel.cells().is_some());
    guards.retain(|guard| guard.visits());
    if loops.is_empty() && guards.is_empty() {
        return Ok(());
    }
    let fields = Fields::read(module)?;
    let mut holders = SnapshotHolders::default();
    for parallel in loops {
        let field = visited_field(parallel, &fields)?;
        let path = &field.components[0];
        let needs_snapshot =
            !snapshot::is_listed(path) && snapshot::may_grow(*parallel, field, &parallel.indices(), &fields);
        let cells = list_blocks(Builder::before(parallel), field, needs_snapshot);
        let visit = move_body(parallel, field, &cells, needs_snapshot);
        holders.extend(needs_snapshot.then_some((*visit, path)));
    }
    for guard in guards {
        snapshot_serial_loop(guard, &fields, &mut holders);
    }
    Ok(())
}

fn visited_field<'f, 'c>(parallel: qd::ParallelOp<'c>, fields: &'f Fields<'c>) -> PassResult<'c, &'f Field<'c>> {
    let field = parallel.cells().and_then(|symbol| fields.get(symbol));
    let field = field.filter(|field| field.rank() == parallel.indices().len() && parallel.result_count() == 0);
    field.ok_or_else(|| parallel.failure("the loop must be over the axes of a placed field"))
}

/// Builds the loops that list the active blocks of each level, and returns the sweep over the cells in the last list.
fn list_blocks<'f>(b: Builder, field: &'f Field, needs_snapshot: bool) -> Sweep<'f> {
    let (path, mut axes_so_far) = (&field.components[0], BTreeSet::new());
    let mut sweep = Sweep { tree: path.tree, rank: field.rank(), list: None, dimensions: Vec::new() };
    for (depth, node) in path.nodes.iter().enumerate() {
        if needs_snapshot && path.last_sparse() == Some(depth) {
            snapshot::take(b, path, depth, &sweep);
        }
        axes_so_far.extend(node.grid.iter().map(|&(axis, _)| axis));
        // A list's table has an entry for each chunk. Any other node has a chunk of one cell.
        sweep.dimensions.extend(node.grid.iter().map(|&(axis, size)| (axis, (size - 1) / node.chunk() + 1)));
        if node.has_pool() {
            let axes: Vec<_> = axes_so_far.iter().copied().collect();
            list_level(b, &path.until(depth), &sweep, &axes);
            sweep.list = Some((node, axes));
            sweep.dimensions = vec![(node.grid[0].0, node.chunk())];
        }
    }
    sweep
}

/// Lists the coordinates on `axes` of those `entries` that have a block, in the table of the path's last node.
fn list_level(b: Builder, path: &Path, entries: &Sweep, axes: &[usize]) {
    let depth = path.nodes.len() - 1;
    let node = &path.nodes[depth];
    let (count, chunked_axis) = (path.tree.counter(b, node, List::Active), node.grid[0].0);
    count.store(b, b.i32(0));
    entries.build(b, |b, point| {
        let mut first_cell = point.clone();
        first_cell[chunked_axis] = Offsets::narrow(b).mul(point[chunked_axis], b.i32(node.chunk()));
        let block = path.reach(b, &first_cell, depth, Mode::Read).entry().load(b);
        b.if_then(b.compare_int(Compare::Gt, block, 0), |b| {
            let row = count.update(b, Update::Add, b.i32(1));
            for (column, &axis) in axes.iter().enumerate() {
                coordinate(b, path.tree, node, row, column).store(b, point[axis]);
            }
        });
    });
}

/// Replaces a loop by one over `cells`, and returns that.
///
/// The body stays under a test, as a listed block may hold inactive cells, and an iteration may deactivate another's.
fn move_body<'c>(old: qd::ParallelOp<'c>, field: &Field<'c>, cells: &Sweep, has_snapshot: bool) -> qd::ParallelOp<'c> {
    let visit = cells.build(Builder::before(old), |b, point| {
        let from_origin = |(index, &first)| Offsets::narrow(b).add(index, b.i32(first));
        let mut indices: Vec<_> = point.into_iter().zip(&field.origin).map(from_origin).collect();
        old.indices().into_iter().zip(&indices).for_each(|(index, &new)| index.replace_uses(new));
        indices.resize(field.shape.len(), b.i32(0));
        let memory = qd::GetOp::create(b, field.declaration.ty(), field.declaration.sym_name()).result();
        let guard = qd::IsActiveOp::create(b, memory, &indices);
        guard.set_guard_rank(Some(field.rank() as i64)).set_was_active(has_snapshot);
        b.if_then(guard.result(), |b| _ = b.splice(old.body()));
    });
    visit.set_block_dim(old.block_dim());
    old.erase();
    visit
}

fn snapshot_serial_loop<'f, 'c>(
    guard: qd::IsActiveOp<'c>,
    fields: &'f Fields<'c>,
    holders: &mut SnapshotHolders<'f, 'c>,
) {
    let indices = guard.indices();
    let Some((nest, field)) = outermost_loop_of(&indices, *guard).zip(fields.of_value(guard.memory())) else { return };
    let path = &field.components[0];
    let Some(depth) = path.last_sparse() else { return };
    // A node has room for one snapshot, which the outer loop keeps.
    let has_same_node = |other: &&Path| other.last_sparse() == Some(depth) && other.shares(path, depth + 1);
    let is_taken = nest.ancestors().any(|outer| holders.get(&outer).is_some_and(has_same_node));
    if is_taken || !snapshot::may_grow(nest, field, &indices, fields) {
        return;
    }
    snapshot::take_serially(Builder::before(nest), path, field.rank());
    guard.set_was_active(true);
    holders.insert(nest, path);
}

/// The outermost loop around an op that has one of these indices as the argument of a block, or the loop over
/// runs around that one.
fn outermost_loop_of<'c>(indices: &[Value<'c>], op: Op<'c>) -> Option<Op<'c>> {
    let arguments = indices.iter().filter(|index| index.definition().is_none());
    let owners: Vec<_> = arguments.filter_map(|argument| argument.block().parent()).collect();
    let outermost = op.enclosing_loops().filter(|outer| owners.contains(outer)).last()?;
    Some(outermost.loop_over_runs().unwrap_or(outermost))
}
