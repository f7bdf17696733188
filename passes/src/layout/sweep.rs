//! A parallel loop over the cells of some nodes, in the blocks of a list or from the top of a tree.

use qd_abi::layout::Node;
use qd_abi::sparse::{List, WORD};
use qd_dialect::{Builder, Op, Value};

use super::BY_BLOCK;
use super::memory::{Position, Tree, Word, in_parallel};
use crate::common::Offset;

const LARGEST_WHOLE_BLOCK: i64 = 4096;

/// The cells between one list and the next.
#[derive(Clone)]
pub struct Sweep<'p> {
    pub tree: Tree,
    pub rank: usize,
    /// The node whose list it starts from, and the axes that the list has coordinates on.
    pub list: Option<(&'p Node, Vec<usize>)>,
    /// `(axis, size)`, outermost first.
    pub digits: Vec<(usize, i64)>,
}

/// Where a row of a node's list of active blocks has one of its coordinates.
pub fn coordinate<'c>(b: Builder<'c>, tree: Tree, node: &Node, row: Value<'c>, column: usize) -> Word<'c> {
    tree.word(b, &Position::at(node.pool.list(List::Active) + WORD * column as i64).step(row, WORD * node.pool.rank))
}

impl Sweep<'_> {
    /// A parallel loop, whose body gets the coordinate on each axis.
    pub fn run<'c>(&self, b: Builder<'c>, body: impl FnOnce(Builder<'c>, Vec<Value<'c>>)) -> Op<'c> {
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
