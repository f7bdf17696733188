//! Cuts the iterations of a loop into batches, so that a log of a fixed size is enough.
//!
//! A batch is a box that holds consecutive iterations: whole on the last axes, a range on one, and a single index on those
//! before. A cursor in scratch memory says where it starts, and is zero again after the last batch.

use qd_dialect::OpKind::{ArithDivUI, ArithMinUI, QdThreadIndex};
use qd_dialect::{Builder, Compare, Dimension, Value, qd};

use super::workspace::Table;
use crate::support::parallel_loops::{advance, delinearise, extent};

/// How a loop is cut.
#[derive(Clone, Copy)]
pub struct Cut<'c> {
    /// The most iterations in a batch.
    pub capacity: i64,
    /// How many leading axes may take several batches.
    pub axes: usize,
    /// What is left of the capacity for those.
    room: i64,
    /// An `i64` for each of those axes.
    cursor: Table<'c>,
}

impl<'c> Cut<'c> {
    pub fn new(parallel: qd::ParallelOp<'c>, most_iterations: i64, cursor: Table<'c>) -> Self {
        let (mut dimensions, mut whole) = (parallel.dimensions(), 1);
        while let Some(extent) = dimensions.last().and_then(|last| last.constant_extent())
            && extent <= (most_iterations / whole) as u64
        {
            whole *= extent.max(1) as i64;
            dimensions.pop();
        }
        let room = if dimensions.is_empty() { 1 } else { most_iterations / whole };
        Self { capacity: whole * room, axes: dimensions.len(), room, cursor }
    }

    /// Computes the batch that the cursor is at. `dimensions` are the loop's, as the builder's task has them.
    pub fn batch(self, b: Builder<'c>, mut dimensions: Vec<Dimension<'c>>) -> Batch<'c> {
        let (mut room, mut ranges) = (b.i64(self.room), Vec::new());
        for (axis, dimension) in dimensions[..self.axes].iter_mut().enumerate().rev() {
            let extent = extent(b, dimension.lower, dimension.upper);
            let (start, step) = (self.cursor.load(b, &[b.i32(axis as i64)]), b.apply(ArithMinUI, &[extent, room]));
            let length = b.apply(ArithMinUI, &[step, b.sub(extent, start)]);
            dimension.lower = advance(b, *dimension, start);
            dimension.upper = advance(b, *dimension, length);
            room = b.apply(ArithDivUI, &[room, b.max(step, b.i64(1))]);
            ranges.insert(0, Range { start, step, extent });
        }
        let length = |&dimension: &Dimension<'c>| match dimension.constant_extent() {
            Some(extent) => b.i32(extent as i64),
            None => b.resize(b.sub(dimension.upper, dimension.lower), 32, true),
        };
        let lengths: Vec<_> = dimensions.iter().map(length).collect();
        let count = lengths.iter().copied().reduce(|left, right| b.mul(left, right)).expect("a dimension");
        Batch { dimensions, count, lengths, ranges, cursor: self.cursor }
    }
}

/// Where the batches are on one axis, counted from the loop's lower bound.
struct Range<'c> {
    start: Value<'c>,
    step: Value<'c>,
    extent: Value<'c>,
}

pub struct Batch<'c> {
    pub dimensions: Vec<Dimension<'c>>,
    /// The number of iterations. Like lengths and positions, it is an `i32`.
    pub count: Value<'c>,
    lengths: Vec<Value<'c>>,
    ranges: Vec<Range<'c>>,
    cursor: Table<'c>,
}

impl<'c> Batch<'c> {
    /// Makes the loop run just this batch, and returns the position in it of each iteration.
    pub fn restrict(&self, parallel: qd::ParallelOp<'c>) -> Value<'c> {
        let (lower, upper): (Vec<_>, Vec<_>) = self.dimensions.iter().map(|own| (own.lower, own.upper)).unzip();
        parallel.set_operands(&[lower, upper].concat());
        for op in parallel.descendants().into_iter().filter(|op| op.is(QdThreadIndex)) {
            if let Some(range) = self.ranges.first()
                && op.dyn_cast().map(qd::ThreadIndexOp::scope) == Some(qd::Scope::Device)
            {
                let b = Builder::before(op);
                let in_batch = qd::ThreadIndexOp::create(b, qd::Scope::Device).result();
                op.replace_with(&[b.add(in_batch, b.resize(range.start, 32, false))]);
            }
        }
        let b = Builder::at_start_of(parallel);
        let offsets = self.dimensions.iter().map(|own| b.resize(b.sub(own.index, own.lower), 32, true));
        let mut axes = offsets.zip(&self.lengths);
        let (first, _) = axes.next().expect("a dimension");
        axes.fold(first, |position, (offset, &length)| b.add(b.mul(position, length), offset))
    }

    /// The indices of the iteration at a position.
    pub fn indices_at(&self, b: Builder<'c>, position: Value<'c>) -> Vec<Value<'c>> {
        let offsets = delinearise(b, position, &self.lengths);
        self.dimensions.iter().zip(offsets).map(|(&dimension, offset)| advance(b, dimension, offset)).collect()
    }

    pub fn is_first(&self, b: Builder<'c>) -> Value<'c> {
        self.ranges.iter().fold(b.bool(true), |all, range| b.and(all, b.compare_int(Compare::Eq, range.start, 0)))
    }

    /// Moves the cursor to the next batch, and returns whether this one was the last.
    pub fn advance(&self, b: Builder<'c>) -> Value<'c> {
        let (is_empty, mut carries) = (b.compare_int(Compare::Eq, self.count, 0), b.bool(true));
        for (axis, range) in self.ranges.iter().enumerate().rev() {
            let next = b.select(carries, b.add(range.start, range.step), range.start);
            carries = b.or(is_empty, b.compare_unsigned(Compare::Ge, next, range.extent));
            self.cursor.store(b, b.select(carries, b.i64(0), next), &[b.i32(axis as i64)]);
        }
        carries
    }
}

/// The same loop with one index, so that a batch can hold whole blocks of threads.
pub fn collapse(parallel: qd::ParallelOp) -> qd::ParallelOp {
    let (b, dimensions) = (Builder::before(parallel), parallel.dimensions());
    let extents: Vec<_> = dimensions.iter().map(|dimension| extent(b, dimension.lower, dimension.upper)).collect();
    let count = extents.iter().fold(b.i64(1), |count, &extent| b.mul(count, extent));
    let flat = b.open_parallel(&[b.i64(0)], &[count], &parallel.reductions()).set_block_dim(parallel.block_dim());
    let inside = b.append_to(flat.body());
    for (&dimension, offset) in dimensions.iter().zip(delinearise(inside, flat.indices()[0], &extents)) {
        dimension.index.replace_uses(advance(inside, dimension, offset));
    }
    qd::YieldOp::create(inside, &inside.splice(parallel.body()));
    parallel.replace_with(&flat.results());
    flat
}
