//! A parallel loop over the cells of some nodes, in the blocks of a list or from the top of a tree.

use qd_abi::layout::Node;
use qd_abi::sparse::{List, WORD};
use qd_dialect::{Builder, Value, qd};

use super::memory::{Position, Word};
use super::offsets::Offsets;
use crate::analysis::tree::Tree;
use crate::support::parallel_loops::in_parallel;

/// The most cells in a block that a CPU's worker takes whole. It is an estimate: larger blocks may be too few to share.
const LARGEST_WHOLE_BLOCK: i64 = 4096;

/// The cells between one list of active blocks and the next.
#[derive(Clone)]
pub struct Sweep<'f> {
    pub tree: Tree,
    pub rank: usize,
    /// The node whose list it starts from, and the axes that the list has coordinates on.
    pub list: Option<(&'f Node, Vec<usize>)>,
    /// The `(axis, size)` of each dimension below the list, outermost first.
    pub dimensions: Vec<(usize, i64)>,
}

/// Where a row of a node's list of active blocks has one of its coordinates.
pub fn coordinate<'c>(b: Builder<'c>, tree: Tree, node: &Node, row: Value<'c>, column: usize) -> Word<'c> {
    tree.word(b, &Position::at(node.pool.list(List::Active) + WORD * column as i64).step(row, WORD * node.pool.rank))
}

impl Sweep<'_> {
    /// Builds the loop. `body` gets the coordinate on each axis.
    pub fn build<'c>(&self, b: Builder<'c>, body: impl FnOnce(Builder<'c>, Vec<Value<'c>>)) -> qd::ParallelOp<'c> {
        let rows = self.list.as_ref().map(|(node, _)| self.tree.counter(b, node, List::Active).load(b));
        let dimensions: Vec<_> = self.dimensions.iter().copied().filter(|&(_, size)| size > 1).collect();
        let mut ends: Vec<_> = rows.into_iter().chain(dimensions.iter().map(|&(_, size)| b.i32(size))).collect();
        if ends.is_empty() {
            ends.push(b.i32(1));
        }
        let parallel = in_parallel(b, &ends, |b, indices| {
            let mut point = self.listed_point(b, indices[0]);
            for (&(axis, size), &index) in dimensions.iter().zip(&indices[usize::from(rows.is_some())..]) {
                point[axis] = Offsets::narrow(b).linearise(point[axis], &[index], &[size]);
            }
            body(b, point);
        });
        let cells_in_block = dimensions.iter().map(|&(_, size)| size).fold(1, i64::saturating_mul);
        parallel.set_by_block(rows.is_some() && cells_in_block <= LARGEST_WHOLE_BLOCK)
    }

    /// The coordinates in a row of the list, and zero on the axes that it lacks.
    fn listed_point<'c>(&self, b: Builder<'c>, row: Value<'c>) -> Vec<Value<'c>> {
        let mut point = vec![b.i32(0); self.rank];
        if let Some((node, axes)) = &self.list {
            for (column, &axis) in axes.iter().enumerate() {
                point[axis] = coordinate(b, self.tree, node, row, column).load(b);
            }
        }
        point
    }
}
