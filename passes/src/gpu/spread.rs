//! Spreads each parallel loop over a grid of any size: thread `t` of `n` runs the iterations `t`, `t + n`, and so on.
//!
//! Iterations are numbered in row-major order, so neighbouring threads touch neighbouring memory. A thread's position
//! and the stride are kept as one digit for each dimension, and added with carry. So a loop of `i32` indices needs no
//! wider arithmetic however many iterations it has, and divides only before it starts.
//! Where the device has a thread for each iteration that there can be, the loop is only a test.
//! In a loop that is cut into [`Batches`], each of those counts as one iteration.

use qd_abi::gpu::{Gpu, Grid, Operation, Task};
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Scope, Value};

use super::batch::Batches;
use super::steps::Steps;
use super::{KERNEL, TASK, coordinate, edit, is_zero, reduce};
use crate::support::parallel_loops::{accumulate, identities};

pub const PASS: Pass = Pass::new("qd-spread-loops", "Turn parallel loops into grid-stride loops", run);

fn run(module: Op) -> PassResult {
    let (Gpu { limits, max_blocks, resident_threads, .. }, mut steps) = (super::target(module), Steps::new(module));
    for task in module.find("qd.task") {
        let (mut block_dim, mut grid) = (1, Grid::Single);
        if let Some(parallel) = task.children("qd.parallel").pop() {
            let mut space = Space::of(parallel, &mut steps);
            let overlap = task.has("disjoint").then(|| steps.add(Operation::Overlap, 64, &[]));
            space.cut_batches(resident_threads, overlap, &mut steps);
            block_dim = parallel.block_dim() as u32;
            let largest_grid = (u64::from(max_blocks) * u64::from(block_dim)).min(1 << 31);
            grid = match space.count(&mut steps) {
                Some(slot) if parallel.result_count() > 0 => Grid::Bounded(slot),
                Some(slot) if !task.has("disjoint") && space.most_iterations() <= largest_grid => Grid::Exact(slot),
                Some(slot) => Grid::Each(slot),
                None => Grid::Resident,
            };
            let totals = space.stride(limits.subgroup, overlap, matches!(grid, Grid::Exact(_)));
            parallel.replace_with(&reduce::across_block(parallel, totals, &limits));
        }
        edit(task, TASK, |task: &mut Task| (task.block_dim, task.grid) = (block_dim, grid));
    }
    edit(module, KERNEL, |kernel| steps.finish(kernel));
    Ok(())
}

struct Dimension<'c> {
    lower: Value<'c>,
    /// Unsigned.
    extent: Value<'c>,
    /// The extent as a divisor of thread numbers: an `i32` from 1 to 2^31. The first dimension needs none.
    radix: Value<'c>,
    /// From the host, where the radix is no constant: see [`Operation::Reciprocal`].
    reciprocal: Option<Value<'c>>,
}

impl<'c> Dimension<'c> {
    fn divide(&self, b: Builder<'c>, number: Value<'c>) -> Value<'c> {
        let Some(packed) = self.reciprocal else { return b.apply("arith.divui", &[number, self.radix]) };
        let product = b.mul(b.resize(number, 64, false), b.resize(b.resize(packed, 32, false), 64, false));
        b.resize(b.apply("arith.shrui", &[product, b.apply_int("arith.shrui", packed, 32)]), 32, false)
    }
}

struct Space<'c> {
    parallel: Op<'c>,
    dimensions: Vec<Dimension<'c>>,
    batches: Option<Batches<'c>>,
}

impl<'c> Space<'c> {
    fn of(parallel: Op<'c>, steps: &mut Steps<'c>) -> Self {
        let (b, rank) = (Builder::before(parallel), parallel.body(0).argument_count());
        let dimension = |position: usize| {
            let (lower, upper) = (parallel.operand(position), parallel.operand(rank + position));
            let extent = b.sub(b.max(lower, upper), lower);
            let radix = b.apply_int("arith.minui", b.apply_int("arith.maxui", extent, 1), 1 << 31);
            let radix = b.resize(radix, 32, false);
            let varies = position > 0 && lower.as_int().and(upper.as_int()).is_none();
            let slot = varies.then(|| steps.of(radix)).flatten();
            let slot = slot.map(|slot| steps.add(Operation::Reciprocal, 32, &[slot]));
            Dimension { lower, extent, radix, reciprocal: slot.map(|slot| b.slot(slot, b.context().int(64))) }
        };
        Self { parallel, dimensions: (0..rank).map(dimension).collect(), batches: None }
    }

    /// Cuts the first dimension into batches, if the loop can have as many iterations as fill the device.
    fn cut_batches(&mut self, least: u32, overlap: Option<usize>, steps: &mut Steps<'c>) {
        if self.most_iterations() < least.into() {
            return;
        }
        let b = Builder::before(self.parallel);
        let is_constant = overlap.is_none() && self.parallel.operands().iter().all(|bound| bound.as_int().is_some());
        let on_host = |value: Value<'c>| {
            let slot = (!is_constant).then(|| steps.of(value)).flatten();
            slot.map_or(value, |slot| b.slot(slot, value.ty()))
        };
        let extents: Vec<_> = self.dimensions.iter().map(|dimension| dimension.extent).collect();
        let is_ordered = overlap.map(|slot| b.slot(slot, b.context().int(1)));
        self.batches = Batches::of(self.parallel, &extents, least, is_ordered, on_host);
        self.dimensions[0].extent = self.batches.as_ref().map_or(extents[0], |batches| batches.count);
    }

    /// The slot that has the number of iterations, if the host can tell it.
    fn count(&self, steps: &mut Steps<'c>) -> Option<usize> {
        let mut count = None;
        for &Dimension { extent, .. } in &self.dimensions {
            let slot = steps.of(extent)?;
            let factor = steps.add(Operation::Unsigned, extent.ty().bits(), &[slot]);
            count = Some(count.map_or(factor, |count| steps.add(Operation::Product, 64, &[count, factor])));
        }
        count
    }

    /// A bound on the number of iterations, from the constants among the limits.
    fn most_iterations(&self) -> u64 {
        let most = |(position, dimension): (usize, &Dimension)| {
            let widest = (position == 0).then(|| i64::MAX >> (64 - dimension.lower.ty().bits()));
            let upper = self.parallel.operand(self.dimensions.len() + position).as_int().or(widest);
            upper.zip(dimension.lower.as_int()).map_or(u64::MAX, |(upper, lower)| upper.max(lower).abs_diff(lower))
        };
        self.dimensions.iter().enumerate().map(most).fold(1, u64::saturating_mul)
    }

    /// The digits of a 31-bit number. Only the first may be beyond its extent.
    fn digits(&self, b: Builder<'c>, number: Value<'c>) -> Vec<Value<'c>> {
        let (mut rest, mut digits) = (number, Vec::new());
        for dimension in self.dimensions[1..].iter().rev() {
            let quotient = dimension.divide(b, rest);
            digits.push(b.sub(rest, b.mul(quotient, dimension.radix)));
            rest = quotient;
        }
        digits.push(rest);
        let widen = |(digit, dimension): (_, &Dimension)| b.resize(digit, dimension.extent.ty().bits(), false);
        digits.into_iter().rev().zip(&self.dimensions).map(widen).collect()
    }

    /// The sum of a position and a stride, and whether it is still inside. No step of it overflows.
    fn advance(&self, b: Builder<'c>, position: &[Value<'c>], stride: &[Value<'c>]) -> (Value<'c>, Vec<Value<'c>>) {
        let (mut carry, mut next) = (b.bool(false), position.to_vec());
        for (at, dimension) in self.dimensions.iter().enumerate().rev() {
            let step = b.add(stride[at], b.resize(carry, stride[at].ty().bits(), false));
            let (sum, room) = (b.add(position[at], step), b.sub(dimension.extent, position[at]));
            carry = b.compare_unsigned(Compare::Ge, step, room);
            next[at] = if at == 0 { sum } else { b.select(carry, b.sub(step, room), sum) };
        }
        (b.invert(carry), next)
    }

    /// Builds the loop of one thread, and returns what that thread has reduced. With an overlap, one thread runs it all.
    fn stride(&self, lanes: u32, overlap: Option<usize>, is_exact: bool) -> Vec<Value<'c>> {
        let (parallel, rank) = (self.parallel, self.dimensions.len());
        let b = Builder::before(parallel);
        let (block_dim, thread) = (b.i32(parallel.block_dim()), coordinate(b, "gpu.thread_id"));
        let first = b.add(b.mul(coordinate(b, "gpu.block_id"), block_dim), thread);
        let mut threads = b.mul(coordinate(b, "gpu.grid_dim"), block_dim);
        let start = self.digits(b, first);
        let is_inside =
            |(&digit, dimension): (_, &Dimension<'c>)| b.compare_unsigned(Compare::Lt, digit, dimension.extent);
        let mut has_work =
            start.iter().zip(&self.dimensions).map(is_inside).fold(b.bool(true), |all, one| b.and(all, one));
        if let Some(slot) = overlap {
            let is_apart = is_zero(b, b.slot(slot, first.ty()));
            has_work = b.and(has_work, b.or(is_apart, is_zero(b, first)));
            threads = b.select(is_apart, threads, b.i32(1));
        }
        let stride = self.digits(b, threads);

        let initial = [&[has_work, first], &start[..], &identities(b, parallel)].concat();
        let types: Vec<_> = initial[1..].iter().map(|value| value.ty()).collect();
        let iteration = |b: Builder<'c>, state: &[Value<'c>]| {
            let (number, (position, totals)) = (state[0], state[1..].split_at(rank));
            self.resolve_threads(lanes, thread, number);
            if !parallel.find("qd.shared").is_empty() {
                // Slower threads may still be reading the shared memory of the block's last round.
                super::only_if(b, b.compare(Compare::Ne, number, first), |b| _ = b.emit("gpu.barrier", &[]));
            }
            let totals = self.run_body(b, position, totals);
            let (has_work, next) = self.advance(b, position, &stride);
            [&[has_work, b.add(number, threads)], &next[..], &totals].concat()
        };
        if is_exact {
            return b.when(has_work, &[], |b| iteration(b, &initial[1..]).split_off(2 + rank));
        }
        b.while_loop(&initial, &types, |_, state| (state[0], state[1..].to_vec()), iteration).split_off(1 + rank)
    }

    /// Runs the iteration or the batch at a position, and returns the new totals.
    fn run_body(&self, b: Builder<'c>, position: &[Value<'c>], totals: &[Value<'c>]) -> Vec<Value<'c>> {
        let index = |(dimension, &digit): (&Dimension<'c>, _)| b.add(dimension.lower, digit);
        let indices: Vec<_> = self.dimensions.iter().zip(position).map(index).collect();
        if let Some(batches) = &self.batches {
            return batches.run(b, self.parallel, [position[0], self.dimensions[0].lower], &indices[1..], totals);
        }
        let body = self.parallel.body(0);
        body.arguments().into_iter().zip(indices).for_each(|(argument, index)| argument.replace_uses(index));
        accumulate(b, self.parallel, totals, &b.splice(body))
    }

    /// Gives the SIMT ops their meaning on a grid. `number` is that of the iteration.
    fn resolve_threads(&self, lanes: u32, thread: Value<'c>, number: Value<'c>) {
        for op in self.parallel.descendants() {
            let b = Builder::before(op);
            let lane_of = |value| b.apply_int("arith.andi", value, (lanes - 1).into());
            match op.name() {
                "qd.thread_index" => op.replace_with(&[match op.scope() {
                    Scope::Subgroup => lane_of(thread),
                    Scope::Block => thread,
                    Scope::Device => number,
                }]),
                "qd.shuffle" => op.set_operand(1, lane_of(op.operand(1))),
                "qd.barrier" if op.scope() == Scope::Block => op.replace_with(&b.emit("gpu.barrier", &[]).results()),
                _ => {}
            }
        }
    }
}
