//! Makes a loop over a field visit its active cells, in the order of the tree.
//!
//! Each node with a pool on the way gets a loop that lists its active blocks, from the list above it. So blocks that
//! the body activates are not visited. The body then runs over the last list, with a dimension for each digit below it.
//!
//! A serial loop tests every index already. A loop of either kind that activates cells gets a [`snapshot`] before it.

use qd_abi::sparse::List;
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Update, Value};
use rustc_hash::FxHashMap;

use super::memory::only_if;
use super::paths::{self, Field, Mode, Path};
use super::snapshot::{self, WAS_ACTIVE};
use super::sweep::{Sweep, coordinate};
use super::{CELLS, GUARD, VISITS};
use crate::common::{Offset, is_loop};
use crate::cpu::serialise::serialise;

pub const PASS: Pass = Pass::new("qd-visit-cells", "Make loops over fields visit active cells only", run);

/// The loops that have a snapshot, each with the path to its node.
type Holders<'f, 'c> = FxHashMap<Op<'c>, &'f Path>;

fn run(module: Op) -> PassResult {
    let loops: Vec<_> = module.find("qd.parallel").into_iter().filter(|op| op.has(CELLS)).collect();
    let guards: Vec<_> = module.find("qd.is_active").into_iter().filter(|op| op.has(VISITS)).collect();
    let fields = if loops.is_empty() && guards.is_empty() { return Ok(()) } else { paths::fields(module) };
    let mut holders = Holders::default();
    for parallel in loops {
        let indices = parallel.body(0).arguments();
        let field = fields.get(parallel.str(CELLS)).filter(|field| field.origin.len() == indices.len());
        let field = field.filter(|_| parallel.result_count() == 0);
        let field = field.ok_or_else(|| parallel.failure("the loop must be over the axes of a placed field"))?;
        let path = &field.components[0];
        let needs_snapshot = !snapshot::is_listed(path) && snapshot::may_grow(parallel, field, &indices, &fields);
        let visit = rewrite(parallel, field, needs_snapshot);
        holders.extend(needs_snapshot.then_some((visit, path)));
    }
    for guard in guards {
        guard_serial_loop(guard, &fields, &mut holders);
    }
    Ok(())
}

fn guard_serial_loop<'f, 'c>(guard: Op<'c>, fields: &'f FxHashMap<&'c str, Field>, holders: &mut Holders<'f, 'c>) {
    let indices = guard.operands().split_off(1);
    let gives_index = |outer: &Op<'c>| {
        indices.iter().any(|index| index.definition().is_none() && index.block().parent() == Some(*outer))
    };
    let Some(nest) = guard.ancestors().filter(|&outer| is_loop(outer)).filter(gives_index).last() else { return };
    let Some(field) = guard.operand(0).symbol().and_then(|symbol| fields.get(symbol)) else { return };
    let path = &field.components[0];
    let Some(depth) = path.last_sparse() else { return };
    // A node has room for one snapshot, which the outer loop keeps.
    let has_same_node = |other: &&Path| other.last_sparse() == Some(depth) && other.shares(path, depth + 1);
    let is_taken = nest.ancestors().any(|outer| holders.get(&outer).is_some_and(has_same_node));
    if is_taken || !snapshot::may_grow(nest, field, &indices, fields) {
        return;
    }
    let digits = path.nodes[..depth].iter().flat_map(|node| node.grid.iter().copied()).collect();
    let copies = Sweep { tree: path.tree, rank: field.origin.len(), list: None, digits };
    serialise(snapshot::take(Builder::before(nest), path, depth, &copies));
    guard.set_attr(WAS_ACTIVE, guard.context().unit());
    holders.insert(nest, path);
}

/// Returns the loop that takes its place.
fn rewrite<'c>(parallel: Op<'c>, field: &Field, needs_snapshot: bool) -> Op<'c> {
    let (b, path) = (Builder::before(parallel), &field.components[0]);
    let (tree, mut axes) = (path.tree, std::collections::BTreeSet::new());
    let mut sweep = Sweep { tree, rank: field.origin.len(), list: None, digits: Vec::new() };
    for (depth, node) in path.nodes.iter().enumerate() {
        if needs_snapshot && path.last_sparse() == Some(depth) {
            snapshot::take(b, path, depth, &sweep);
        }
        axes.extend(node.grid.iter().map(|span| span.0));
        sweep.digits.extend(node.grid.iter().map(|&(axis, size)| (axis, (size - 1) / node.chunk() + 1)));
        if !node.has_pool() {
            continue;
        }
        let (count, list_axis) = (tree.counter(b, node, List::Active), node.grid[0].0);
        count.store(b, b.i32(0));
        sweep.run(b, |b, point| {
            let mut first_cell = point.clone();
            first_cell[list_axis] = Offset::new(b, false).mul(point[list_axis], b.i32(node.chunk()));
            let block = path.until(depth).reach(b, &first_cell, depth, Mode::Read).entry().load(b);
            only_if(b, b.compare_int(Compare::Gt, block, 0), |b| {
                let row = count.update(b, Update::Add, b.i32(1));
                for (column, &axis) in axes.iter().enumerate() {
                    coordinate(b, tree, node, row, column).store(b, point[axis]);
                }
            });
        });
        sweep.list = Some((node, axes.iter().copied().collect()));
        sweep.digits = vec![(list_axis, node.chunk())];
    }
    let visit = sweep.run(b, |b, point| {
        let shift = |(index, &first)| Offset::new(b, false).add(index, b.i32(first));
        let mut indices: Vec<_> = point.into_iter().zip(&field.origin).map(shift).collect();
        parallel.body(0).arguments().into_iter().zip(&indices).for_each(|(old, &new)| old.replace_uses(new));
        indices.resize(field.shape.len(), b.i32(0));
        let guard =
            b.op("qd.is_active").operands(&[handle(b, parallel)]).operands(&indices).int(GUARD, sweep.rank as i64);
        only_if(b, guard.flag(WAS_ACTIVE, needs_snapshot).value(b.context().int(1)), |b| {
            _ = b.splice(parallel.body(0))
        });
    });
    if let Some(threads) = parallel.attr("block_dim") {
        visit.set_attr("block_dim", threads);
    }
    parallel.erase();
    visit
}

/// The field that a loop is over.
fn handle<'c>(b: Builder<'c>, parallel: Op<'c>) -> Value<'c> {
    let module = parallel.ancestors().last().expect("a module");
    let field = module.children("qd.field").into_iter().find(|field| field.str("sym_name") == parallel.str(CELLS));
    b.get(b.context().symbol(parallel.str(CELLS)), field.expect("a placed field").type_attr("type"))
}
