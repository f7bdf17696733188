//! The loop by which one thread strides over an iteration space.
//!
//! Iterations are numbered in row-major order, so neighbouring threads touch neighbouring memory. A thread delinearises
//! its number and the stride once, into an offset for each dimension. At each step it adds them, and an offset that
//! passes its extent wraps and carries into the next outer one. So a step needs no division, and a loop of `i32`
//! indices needs no wider arithmetic however many iterations it has.
//!
//! In a loop that is cut into [`Batches`], each of those counts as one iteration.

use qd_dialect::OpKind::{ArithAndI, ArithDivUI, ArithMaxUI, ArithMinUI, ArithShRUI, QdShared};
use qd_dialect::qd::HostOperation;
use qd_dialect::{Builder, Compare, Dimension, Scope, TypedOp, Value, qd};

use super::batch::{self, Batches};
use super::host_steps::HostSteps;
use super::wide::ContiguousArrays;
use crate::gpu::build::{block_barrier, coordinate, is_zero};
use crate::support::parallel_loops::{accumulate, identities};

struct Axis<'c> {
    lower: Value<'c>,
    /// Unsigned.
    extent: Value<'c>,
    /// The extent as an `i32` from 1 to 2^31. Thread numbers are below 2^31, so clamping it changes no quotient.
    divisor: Value<'c>,
    /// From the host, where the divisor is no constant: see [`qd_abi::gpu::Operation::Reciprocal`].
    reciprocal: Option<Value<'c>>,
}

impl<'c> Axis<'c> {
    /// Nothing is divided by the extent of the outermost axis.
    fn of(b: Builder<'c>, dimension: Dimension<'c>, is_outermost: bool, steps: &mut HostSteps<'c>) -> Self {
        let Dimension { lower, upper, .. } = dimension;
        let extent = b.sub(b.max(lower, upper), lower);
        let clamped = b.apply_int(ArithMinUI, b.apply_int(ArithMaxUI, extent, 1), 1 << 31);
        let divisor = b.resize(clamped, 32, false);
        let wants_reciprocal = !is_outermost && dimension.constant_extent().is_none();
        let divisor_slot = wants_reciprocal.then(|| steps.slot_of(divisor)).flatten();
        let reciprocal_slot = divisor_slot.map(|slot| steps.add(HostOperation::Reciprocal, 32, &[slot]));
        Self { lower, extent, divisor, reciprocal: reciprocal_slot.map(|slot| b.slot(slot, b.context().int(64))) }
    }

    fn divide(&self, b: Builder<'c>, number: Value<'c>) -> Value<'c> {
        let Some(packed) = self.reciprocal else { return b.apply(ArithDivUI, &[number, self.divisor]) };
        let number = b.resize(number, 64, false);
        let factor = b.resize(b.resize(packed, 32, false), 64, false);
        let (product, shift) = (b.mul(number, factor), b.apply_int(ArithShRUI, packed, 32));
        b.resize(b.apply(ArithShRUI, &[product, shift]), 32, false)
    }
}

/// What a thread carries from one step to the next.
struct Cursor<'c> {
    /// The number of the iteration, modulo 2^32.
    number: Value<'c>,
    offsets: Vec<Value<'c>>,
    totals: Vec<Value<'c>>,
}

impl<'c> Cursor<'c> {
    fn flatten(&self) -> Vec<Value<'c>> {
        [&[self.number], &self.offsets[..], &self.totals].concat()
    }

    fn unflatten(values: &[Value<'c>], rank: usize) -> Self {
        Self { number: values[0], offsets: values[1..=rank].to_vec(), totals: values[1 + rank..].to_vec() }
    }
}

pub struct IterationSpace<'c> {
    parallel: qd::ParallelOp<'c>,
    axes: Vec<Axis<'c>>,
    batches: Option<Batches<'c>>,
}

impl<'c> IterationSpace<'c> {
    pub fn of(parallel: qd::ParallelOp<'c>, steps: &mut HostSteps<'c>) -> Self {
        let (b, dimensions) = (Builder::before(parallel), parallel.dimensions().into_iter().enumerate());
        let axes = dimensions.map(|(position, dimension)| Axis::of(b, dimension, position == 0, steps)).collect();
        Self { parallel, axes, batches: None }
    }

    /// Cuts the first dimension into batches, for launches that have at least `min_iterations` and no overlap.
    pub fn cut_into_batches(
        &mut self,
        min_iterations: u32,
        overlap_slot: Option<usize>,
        may_widen: bool,
        steps: &mut HostSteps<'c>,
    ) {
        let b = Builder::before(self.parallel);
        let contiguous = may_widen.then(|| ContiguousArrays::of(self.parallel, batch::SIZE)).flatten();
        let has_constant_bounds = self.parallel.operands().iter().all(|bound| bound.as_int().is_some());
        let will_fold = overlap_slot.is_none() && contiguous.is_none() && has_constant_bounds;
        let on_host = |value: Value<'c>| {
            let slot = (!will_fold).then(|| steps.slot_of(value)).flatten();
            slot.map_or(value, |slot| b.slot(slot, value.ty()))
        };
        let extents: Vec<_> = self.axes.iter().map(|axis| axis.extent).collect();
        let is_ordered = overlap_slot.map(|slot| b.slot(slot, b.context().int(1)));
        let batches = Batches::cut(self.parallel, &extents, min_iterations, is_ordered, contiguous, on_host);
        self.axes[0].extent = batches.count;
        self.batches = Some(batches);
    }

    /// The slot that has the number of iterations, if the host can tell it.
    pub fn count_slot(&self, steps: &mut HostSteps<'c>) -> Option<usize> {
        let mut count = None;
        for &Axis { extent, .. } in &self.axes {
            let slot = steps.slot_of(extent)?;
            let factor = steps.add(HostOperation::Unsigned, extent.ty().bits(), &[slot]);
            count = Some(count.map_or(factor, |count| steps.add(HostOperation::Product, 64, &[count, factor])));
        }
        count
    }

    /// A bound on the number of iterations, from the bounds that are constants and the type of the first index.
    pub fn max_iterations(&self) -> u64 {
        let max_extent = |(position, dimension): (usize, Dimension)| {
            let largest_index = (position == 0).then(|| i64::MAX >> (64 - dimension.lower.ty().bits()));
            match (dimension.lower.as_int(), dimension.upper.as_int().or(largest_index)) {
                (Some(lower), Some(upper)) => upper.max(lower).abs_diff(lower),
                _ => u64::MAX,
            }
        };
        self.parallel.dimensions().into_iter().enumerate().map(max_extent).fold(1, u64::saturating_mul)
    }

    /// Builds what one thread does, and returns what it has reduced.
    ///
    /// If the slot says that arrays overlap, the first thread runs every iteration in order. On a grid that `is_exact`,
    /// no thread has a second iteration, and the loop has no results.
    pub fn build_thread(&self, lanes: u32, overlap_slot: Option<usize>, is_exact: bool) -> Vec<Value<'c>> {
        let (b, rank) = (Builder::before(self.parallel), self.axes.len());
        let (block_dim, thread) = (b.i32(self.parallel.threads_per_block()), coordinate(b, "gpu.thread_id"));
        let first = b.add(b.mul(coordinate(b, "gpu.block_id"), block_dim), thread);
        let mut threads = b.mul(coordinate(b, "gpu.grid_dim"), block_dim);
        let offsets = self.delinearise(b, first);
        let mut has_work = self.contains(b, &offsets);
        if let Some(slot) = overlap_slot {
            let are_disjoint = is_zero(b, b.slot(slot, first.ty()));
            has_work = b.and(has_work, b.or(are_disjoint, is_zero(b, first)));
            threads = b.select(are_disjoint, threads, b.i32(1));
        }
        let stride = self.delinearise(b, threads);
        let start = Cursor { number: first, offsets, totals: identities(b, self.parallel) }.flatten();

        // Returns whether there is more to do, followed by the next cursor.
        let step = |b: Builder<'c>, state: &[Value<'c>]| {
            let cursor = Cursor::unflatten(state, rank);
            self.resolve_threads(lanes, thread, cursor.number);
            if self.parallel.contains(QdShared) {
                // Slower threads may still be reading the shared memory of the block's last round.
                b.if_then(b.compare(Compare::Ne, cursor.number, first), |b| _ = block_barrier(b));
            }
            let totals = self.run_body(b, &cursor);
            let (has_work, offsets) = self.advance(b, &cursor.offsets, &stride);
            [vec![has_work], Cursor { number: b.add(cursor.number, threads), offsets, totals }.flatten()].concat()
        };
        if is_exact {
            b.if_then(has_work, |b| _ = step(b, &start));
            return Vec::new();
        }
        let types: Vec<_> = start.iter().map(|value| value.ty()).collect();
        let initial = [vec![has_work], start].concat();
        let end = b.while_loop(&initial, &types, |_, state| (state[0], state[1..].to_vec()), step);
        Cursor::unflatten(&end, rank).totals
    }

    /// The offsets of the iteration with a 31-bit number. Unless the space is empty, only the first can pass its
    /// extent.
    fn delinearise(&self, b: Builder<'c>, number: Value<'c>) -> Vec<Value<'c>> {
        let (mut rest, mut innermost_first) = (number, Vec::new());
        for axis in self.axes[1..].iter().rev() {
            let quotient = axis.divide(b, rest);
            innermost_first.push(b.sub(rest, b.mul(quotient, axis.divisor)));
            rest = quotient;
        }
        innermost_first.push(rest);
        let widen = |(offset, axis): (_, &Axis)| b.resize(offset, axis.extent.ty().bits(), false);
        innermost_first.into_iter().rev().zip(&self.axes).map(widen).collect()
    }

    fn contains(&self, b: Builder<'c>, offsets: &[Value<'c>]) -> Value<'c> {
        let mut all = b.bool(true);
        for (&offset, axis) in offsets.iter().zip(&self.axes) {
            all = b.and(all, b.compare_unsigned(Compare::Lt, offset, axis.extent));
        }
        all
    }

    /// Adds the stride with carry. Returns whether the sum is still inside the space, and the sum.
    ///
    /// The carry comes from comparing the step with the room that is left, so a sum that overflows is never used.
    fn advance(&self, b: Builder<'c>, offsets: &[Value<'c>], stride: &[Value<'c>]) -> (Value<'c>, Vec<Value<'c>>) {
        let (mut carry, mut next) = (b.bool(false), offsets.to_vec());
        for (at, axis) in self.axes.iter().enumerate().rev() {
            let step = b.add(stride[at], b.resize(carry, stride[at].ty().bits(), false));
            let (sum, room) = (b.add(offsets[at], step), b.sub(axis.extent, offsets[at]));
            carry = b.compare_unsigned(Compare::Ge, step, room);
            next[at] = if at == 0 { sum } else { b.select(carry, b.sub(step, room), sum) };
        }
        (b.invert(carry), next)
    }

    /// Runs the iteration or the batch at the cursor, and returns the new totals.
    fn run_body(&self, b: Builder<'c>, cursor: &Cursor<'c>) -> Vec<Value<'c>> {
        let index = |(axis, &offset): (&Axis<'c>, _)| b.add(axis.lower, offset);
        let indices: Vec<_> = self.axes.iter().zip(&cursor.offsets).map(index).collect();
        if let Some(batches) = &self.batches {
            return batches.run(b, cursor.offsets[0], &indices[1..], &cursor.totals);
        }
        self.parallel.indices().into_iter().zip(indices).for_each(|(old, new)| old.replace_uses(new));
        accumulate(b, self.parallel, &cursor.totals, &b.splice(self.parallel.body()))
    }

    /// Gives the SIMT ops their meaning on a grid. `number` is that of the iteration.
    ///
    /// The stride is a whole number of blocks, so an iteration has the same position in its block as the thread that
    /// runs it.
    fn resolve_threads(&self, lanes: u32, thread: Value<'c>, number: Value<'c>) {
        for op in self.parallel.descendants() {
            let b = Builder::before(op);
            let lane_of = |value| b.apply_int(ArithAndI, value, (lanes - 1).into());
            match op.typed() {
                TypedOp::QdThreadIndex(index) => op.replace_with(&[match index.scope() {
                    Scope::Subgroup => lane_of(thread),
                    Scope::Block => thread,
                    Scope::Device => number,
                }]),
                TypedOp::QdShuffle(shuffle) => _ = shuffle.set_lane(lane_of(shuffle.lane())),
                TypedOp::QdBarrier(barrier) if barrier.scope() == Scope::Block => {
                    op.replace_with(&block_barrier(b).results());
                }
                _ => {}
            }
        }
    }
}
