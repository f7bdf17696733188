//! The search behind `qd.active_run`, with which a serial loop passes over what is inactive.
//!
//! A *slab* is the cells that have given indices on the axes up to one axis, and any on the later ones. The search goes
//! down the tree for the slab at one index. Where it finds only inactive cells, the slabs are empty up to the end of the
//! smallest of those, and it goes on from there.

use qd_abi::sparse::Kind;
use qd_dialect::OpKind::{ArithAddI, ArithDivUI, ArithMinUI, ArithMulI};
use qd_dialect::{Builder, Compare, Value};

use super::walk::Mode;
use crate::analysis::tree::Path;

/// On the last axis, runs end at multiples of at least this many indices, so that one search serves many cells.
const LEAST_RUN: i64 = 128;
/// A cell that spans fewer indices than this is left to the loop's own test, which is quicker than a step of the search.
/// Both numbers are estimates.
const LEAST_SKIPPED: i64 = 8;

/// The first index of the first run on an axis from `start` on, and the one past its last. Indices count from zero, and
/// `size` is the extent of the axis.
pub fn find<'c>(
    b: Builder<'c>,
    path: &Path,
    start: &[Value<'c>],
    axis: usize,
    size: i64,
    mode: Mode,
) -> [Value<'c>; 2] {
    let is_worth_testing = |&depth: &usize| match path.nodes[depth].kind {
        Kind::Dense => false,
        Kind::Dynamic { .. } => true,
        Kind::Bitmasked | Kind::Pointer => {
            let extents = (axis..start.len()).map(|axis| path.cell_extent(depth, axis));
            extents.fold(1, i64::saturating_mul) >= LEAST_SKIPPED
        }
    };
    match (0..path.nodes.len()).rfind(is_worth_testing) {
        Some(deepest) => Search { path, axis, size, deepest, mode }.run(b, start),
        None => [start[axis], b.i32(size)],
    }
}

struct Search<'p> {
    path: &'p Path,
    axis: usize,
    size: i64,
    /// The depth of the last node that it tests.
    deepest: usize,
    mode: Mode,
}

impl Search<'_> {
    fn run<'c>(&self, b: Builder<'c>, start: &[Value<'c>]) -> [Value<'c>; 2] {
        let (axis, size) = (self.axis, b.i32(self.size));
        let passes_a_gap = |b: Builder<'c>, index: &[Value<'c>]| {
            let mut point = [&start[..axis], index].concat();
            point.resize(start.len(), b.i32(0));
            let is_inside = b.compare(Compare::Lt, index[0], size);
            let next = b.when(is_inside, index, |b| vec![self.empty_until(b, 0, &point)]);
            (b.compare(Compare::Gt, next[0], index[0]), next)
        };
        let first = b.while_loop(&[start[axis]], &[size.ty()], passes_a_gap, |_, next| next.to_vec())[0];
        let cell = self.path.cell_extent(self.deepest, axis);
        let cells_in_run = if axis + 1 == start.len() { (LEAST_RUN + cell - 1) / cell } else { 1 };
        [first, self.next_multiple(b, first, cell * cells_in_run)]
    }

    /// The first multiple of `extent` above an index, or the end of the axis. It is unsigned, as it may pass 2³¹.
    fn next_multiple<'c>(&self, b: Builder<'c>, index: Value<'c>, extent: i64) -> Value<'c> {
        let count = b.apply_int(ArithAddI, b.apply_int(ArithDivUI, index, extent), 1);
        b.apply_int(ArithMinUI, b.apply_int(ArithMulI, count, extent), self.size)
    }

    /// How far the slabs from `point` on are empty, within the copy of the node at `depth` that holds the point. It is
    /// the point's own index if its slab may have an active cell.
    fn empty_until<'c>(&self, b: Builder<'c>, depth: usize, point: &[Value<'c>]) -> Value<'c> {
        let grid = self.path.nodes[depth].grid.iter().copied();
        let later_axes: Vec<_> = grid.filter(|&(axis, size)| axis > self.axis && size != 1).collect();
        self.scan(b, depth, point, &later_axes)
    }

    /// The least result of the node's cells along these `(axis, size)`. It stops at the first active cell.
    fn scan<'c>(&self, b: Builder<'c>, depth: usize, point: &[Value<'c>], axes: &[(usize, i64)]) -> Value<'c> {
        let Some((&(axis, size), inner_axes)) = axes.split_first() else { return self.in_cell(b, depth, point) };
        let count = self.path.reach(b, point, depth, self.mode).extent_in_use(size);
        let goes_on = |b: Builder<'c>, state: &[Value<'c>]| {
            let is_empty_so_far = b.compare(Compare::Gt, state[1], point[self.axis]);
            (b.and(b.compare(Compare::Lt, state[0], count), is_empty_so_far), state.to_vec())
        };
        let look = |b: Builder<'c>, state: &[Value<'c>]| {
            let moved = self.path.moved(b, point, depth, axis, state[0]);
            vec![b.apply_int(ArithAddI, state[0], 1), b.min(state[1], self.scan(b, depth, &moved, inner_axes))]
        };
        b.while_loop(&[b.i32(0), self.end_of_cell(b, depth, point)], &[count.ty(); 2], goes_on, look)[1]
    }

    fn in_cell<'c>(&self, b: Builder<'c>, depth: usize, point: &[Value<'c>]) -> Value<'c> {
        let node = &self.path.nodes[depth];
        let if_active = |b| match depth == self.deepest {
            true => point[self.axis],
            false => self.empty_until(b, depth + 1, point),
        };
        let if_inactive = match node.kind {
            Kind::Dense => return if_active(b),
            // No later cell of a list is active either, and no node above it spans its axis.
            Kind::Dynamic { .. } if node.grid[0].0 == self.axis => b.i32(self.size),
            _ => self.end_of_cell(b, depth, point),
        };
        let is_active = self.path.reach(b, point, depth, self.mode).is_active();
        b.when(is_active, &[if_inactive], |b| vec![if_active(b)])[0]
    }

    fn end_of_cell<'c>(&self, b: Builder<'c>, depth: usize, point: &[Value<'c>]) -> Value<'c> {
        self.next_multiple(b, point[self.axis], self.path.cell_extent(depth, self.axis))
    }
}
