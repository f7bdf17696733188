//! Makes a loop over a field visit its active cells, in the order of the tree.
//!
//! Each node with a pool on the way gets a loop that lists its active blocks, from the list above it. So blocks that
//! the body activates are not visited. The body then runs over the last list, with a dimension for each digit below it.

use qd_abi::layout::Node;
use qd_abi::sparse::{List, WORD};
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Update, Value};

use super::memory::{Position, Tree, Word, in_parallel, only_if};
use super::paths::{self, Field, Mode};
use super::{BY_BLOCK, CELLS, GUARD};
use crate::common::Offset;

pub const PASS: Pass = Pass { name: "qd-visit-cells", summary: "Make loops over fields visit active cells only", run };

const LARGEST_WHOLE_BLOCK: i64 = 4096;

fn run(module: Op) -> PassResult {
    let loops: Vec<_> = module.find("qd.parallel").into_iter().filter(|op| op.has(CELLS)).collect();
    let fields = if loops.is_empty() { return Ok(()) } else { paths::fields(module) };
    for parallel in loops {
        let field =
            fields.get(parallel.str(CELLS)).filter(|field| field.origin.len() == parallel.body(0).argument_count());
        let field = field.filter(|_| parallel.result_count() == 0);
        rewrite(parallel, field.ok_or_else(|| parallel.failure("the loop must be over the axes of a placed field"))?);
    }
    Ok(())
}

/// The cells between one list and the next.
struct Sweep<'p> {
    tree: Tree,
    rank: usize,
    /// The node whose list it starts from, and the axes that the list has coordinates on.
    list: Option<(&'p Node, Vec<usize>)>,
    /// `(axis, size)`, outermost first.
    digits: Vec<(usize, i64)>,
}

fn coordinate<'c>(b: Builder<'c>, tree: Tree, node: &Node, row: Value<'c>, column: usize) -> Word<'c> {
    tree.word(b, &Position::at(node.pool.list(List::Active) + WORD * column as i64).step(row, WORD * node.pool.rank))
}

impl Sweep<'_> {
    /// A parallel loop, whose body gets the coordinate on each axis.
    fn run<'c>(&self, b: Builder<'c>, body: impl FnOnce(Builder<'c>, Vec<Value<'c>>)) -> Op<'c> {
        let rows = self.list.as_ref().map(|(node, _)| self.tree.counter(b, node, List::Active).load(b));
        let digits: Vec<_> = self.digits.iter().filter(|digit| digit.1 > 1).collect();
        let mut ends: Vec<_> = rows.into_iter().chain(digits.iter().map(|digit| b.i32(digit.1))).collect();
        if ends.is_empty() {
            ends.push(b.i32(1));
        }
        let sweep = in_parallel(b, &ends, |b, indices| {
            let (offset, mut point) = (Offset::new(b, false), vec![b.i32(0); self.rank]);
            if let Some((node, axes)) = &self.list {
                for (column, &axis) in axes.iter().enumerate() {
                    point[axis] = coordinate(b, self.tree, node, indices[0], column).load(b);
                }
            }
            for (&&(axis, size), &index) in digits.iter().zip(&indices[usize::from(rows.is_some())..]) {
                point[axis] = offset.row_major(point[axis], &[index], &[size]);
            }
            body(b, point);
        });
        if rows.is_some() && digits.iter().map(|digit| digit.1).fold(1, i64::saturating_mul) <= LARGEST_WHOLE_BLOCK {
            sweep.set_attr(BY_BLOCK, b.context().unit());
        }
        sweep
    }
}

fn rewrite<'c>(parallel: Op<'c>, field: &Field) {
    let (b, path) = (Builder::before(parallel), &field.components[0]);
    let (tree, mut axes) = (path.tree, std::collections::BTreeSet::new());
    let mut sweep = Sweep { tree, rank: field.origin.len(), list: None, digits: Vec::new() };
    for (depth, node) in path.nodes.iter().enumerate() {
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
        only_if(b, guard.value(b.context().int(1)), |b| _ = b.splice(parallel.body(0)));
    });
    if let Some(threads) = parallel.attr("block_dim") {
        visit.set_attr("block_dim", threads);
    }
    parallel.erase();
}

/// The field that a loop is over.
fn handle<'c>(b: Builder<'c>, parallel: Op<'c>) -> Value<'c> {
    let module = parallel.ancestors().last().expect("a module");
    let field = module.children("qd.field").into_iter().find(|field| field.str("sym_name") == parallel.str(CELLS));
    b.get(b.context().symbol(parallel.str(CELLS)), field.expect("a placed field").type_attr("type"))
}
