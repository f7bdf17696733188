//! Gives each thread four iterations of a long loop with a short body, and interleaves their ops.
//!
//! With one load in flight for each thread, such a loop gets little over half of a large device's bandwidth. The
//! batches are cut from the first dimension. Where the others make long rows, a batch is adjacent rows, which share
//! what a stencil reads. Otherwise its iterations are a quarter of the dimension apart, so that each access stays
//! coalesced. A loop of one dimension over [`ContiguousArrays`] has adjacent ones, which a wide access serves at once.
//!
//! Interleaving is sound because the iterations of a parallel loop have no order, and each keeps the order of its own
//! ops. A body that could wait for another iteration, by a loop, a barrier or a volatile load, is never batched.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Builder, Compare, Mapping, Op, Value, qd, scf};

use super::wide::ContiguousArrays;
use crate::support::parallel_loops::accumulate;

/// The iterations in a batch.
pub const SIZE: i64 = 4;
/// The iterations that one coalesced access to memory serves: a warp's.
const ROW: i64 = 32;

/// Whether the body may be batched, and has at most about this many instructions.
pub fn is_light(parallel: qd::ParallelOp, max_weight: usize) -> bool {
    let total: Option<usize> = parallel.descendants().into_iter().map(weight).sum();
    total.is_some_and(|total| total <= max_weight)
}

/// An estimate of the instructions that an op becomes, or `None` if it loops, waits or reports.
fn weight(op: Op) -> Option<usize> {
    match op.kind() {
        ArithConstant | ScfYield | QdYield => Some(0),
        QdVolatileLoad => None,
        MathAbsF | MathAbsI | MathFloor | MathCeil | ScfIf => Some(1),
        ArithDivF | ArithDivSI | ArithDivUI | ArithRemSI | ArithRemUI | MathSqrt => Some(8),
        kind if kind == ArithRemF || kind.dialect() == "math" => Some(32),
        kind => (kind.is_arithmetic() || Access::of(op).is_some()).then_some(1),
    }
}

/// Batch `n` has the offsets `n * pitch + k * step` that are below the extent. All are unsigned, of the first index's
/// type.
///
/// | Batches | `count` | `pitch` | `step` |
/// | --- | --- | --- | --- |
/// | Single iterations | The extent | 1 | The extent |
/// | Far apart | A quarter of it, in whole rows | 1 | The same as `count` |
/// | Adjacent | A quarter of it | 4 | 1 |
pub struct Batches<'c> {
    parallel: qd::ParallelOp<'c>,
    /// The number of batches, which takes the place of the extent.
    pub count: Value<'c>,
    extent: Value<'c>,
    pitch: Value<'c>,
    step: Value<'c>,
    /// A batch is whole if more than this is left of the extent.
    reach: Value<'c>,
    contiguous: Option<ContiguousArrays<'c>>,
}

impl<'c> Batches<'c> {
    /// At run time a batch is one iteration if the loop has fewer than `min_iterations`, if `is_ordered` holds, or
    /// if the `contiguous` arrays are not aligned.
    /// `on_host` may replace a value by one that the host computes.
    pub fn cut(
        parallel: qd::ParallelOp<'c>,
        extents: &[Value<'c>],
        min_iterations: u32,
        is_ordered: Option<Value<'c>>,
        contiguous: Option<ContiguousArrays<'c>>,
        mut on_host: impl FnMut(Value<'c>) -> Value<'c>,
    ) -> Self {
        let (b, extent) = (Builder::before(parallel), extents[0]);
        let number = |value| b.int(extent.ty(), value);
        let times = |row, &other| b.mul(row, b.resize(other, extent.ty().bits(), false));
        // A product that wraps only makes for a worse choice.
        let row = extents[1..].iter().fold(number(1), times);
        let is_short = b.compare_int(Compare::Lt, b.mul(extent, row), min_iterations.into());
        let would_wrap = b.compare_int(Compare::Lt, b.or(extent, b.add(extent, number(SIZE * ROW))), 0);
        let is_unaligned = contiguous.as_ref().map(|arrays| arrays.are_unaligned(b));
        let is_single =
            is_ordered.into_iter().chain(is_unaligned).fold(b.or(is_short, would_wrap), |any, one| b.or(any, one));

        let quarter = b.apply_int(ArithShRSI, b.add(extent, number(SIZE - 1)), SIZE.ilog2().into());
        let apart = b.min(b.and(b.add(quarter, number(ROW - 1)), number(-ROW)), extent);
        let mut choose = |single, far_apart, adjacent| {
            let batched = match extents {
                [_] if contiguous.is_some() => adjacent,
                [_] => far_apart,
                _ => b.select(b.compare_int(Compare::Lt, row, ROW), far_apart, adjacent),
            };
            on_host(b.select(is_single, single, batched))
        };
        let count = choose(extent, apart, quarter);
        let reach = choose(extent, b.mul(apart, number(SIZE - 1)), number(SIZE - 1));
        let (pitch, step) = match extents {
            [_] if contiguous.is_none() => (number(1), count),
            _ => (choose(number(1), number(1), number(SIZE)), choose(extent, apart, number(1))),
        };
        Self { parallel, count, extent, pitch, step, reach, contiguous }
    }

    /// Runs the batch with this number, at these indices of the other dimensions. Returns the new totals.
    pub fn run(&self, b: Builder<'c>, number: Value<'c>, others: &[Value<'c>], totals: &[Value<'c>]) -> Vec<Value<'c>> {
        let start = b.mul(number, self.pitch);
        let is_whole = self.has_more_than(b, start, self.reach);
        let choice = b.open_if(is_whole, &self.parallel.result_types());

        let whole = b.append_to(choice.body(0));
        scf::YieldOp::create(whole, &self.run_whole(whole, number, start, others, totals));

        let partial = b.append_to(choice.body(1));
        scf::YieldOp::create(partial, &self.run_one_by_one(partial, start, others, totals));
        choice.results()
    }

    fn run_whole(
        &self,
        b: Builder<'c>,
        number: Value<'c>,
        start: Value<'c>,
        others: &[Value<'c>],
        totals: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let Some(contiguous) = &self.contiguous else {
            let offsets: Vec<_> = (0..SIZE).map(|at| b.add(start, b.apply_int(ArithMulI, self.step, at))).collect();
            return self.interleave(b, self.indices_at(b, &offsets), others, totals, &[]);
        };
        // A single iteration is never a whole batch, so the pitch and the step are constants here.
        let (lower, arrays) = contiguous.aligned(b);
        let first = b.add(lower, b.apply_int(ArithMulI, number, SIZE));
        self.interleave(b, (0..SIZE).map(|at| b.apply_int(ArithAddI, first, at)), others, totals, &arrays)
    }

    fn indices_at(&self, b: Builder<'c>, offsets: &[Value<'c>]) -> impl Iterator<Item = Value<'c>> {
        offsets.iter().map(move |&offset| b.add(self.parallel.lower()[0], offset))
    }

    /// Whether `offset + distance` is below the extent. The sum itself could wrap.
    fn has_more_than(&self, b: Builder<'c>, offset: Value<'c>, distance: Value<'c>) -> Value<'c> {
        b.compare_unsigned(Compare::Gt, b.sub(self.extent, offset), distance)
    }

    /// For a batch that the end of the dimension cuts short. It has at least one iteration.
    fn run_one_by_one(
        &self,
        b: Builder<'c>,
        start: Value<'c>,
        others: &[Value<'c>],
        totals: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let initial = [&[start], totals].concat();
        let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
        let iteration = |b: Builder<'c>, state: &[Value<'c>]| {
            let (offset, totals) =
                (state[0], self.interleave(b, self.indices_at(b, &state[..1]), others, &state[1..], &[]));
            (self.has_more_than(b, offset, self.step), [&[b.add(offset, self.step)], &totals[..]].concat())
        };
        b.while_loop(&initial, &types, iteration, |_, state| state.to_vec()).split_off(1)
    }

    /// Copies each op of the body once for each index before it goes on to the next, so that the loads come together.
    /// The copies use the second of each pair of `substitutes` in place of the first.
    fn interleave(
        &self,
        b: Builder<'c>,
        indices: impl Iterator<Item = Value<'c>>,
        others: &[Value<'c>],
        totals: &[Value<'c>],
        substitutes: &[(Value<'c>, Value<'c>)],
    ) -> Vec<Value<'c>> {
        let body = self.parallel.body();
        let copy_at = |index| {
            let mut copy = Mapping::default();
            copy.insert_all(&body.arguments(), &[&[index], others].concat());
            substitutes.iter().for_each(|&(old, new)| copy.insert(old, new));
            copy
        };
        let mut copies: Vec<Mapping> = indices.map(copy_at).collect();
        for op in body.statements() {
            copies.iter_mut().for_each(|copy| _ = copy.clone_op(b, op));
        }
        let yielded = copies.iter().map(|copy| copy.get_all(&body.terminator().operands()));
        yielded.fold(totals.to_vec(), |totals, more| accumulate(b, self.parallel, &totals, &more))
    }
}
