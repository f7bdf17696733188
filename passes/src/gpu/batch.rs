//! Gives each thread four iterations of a long loop with a short body, and interleaves their ops.
//!
//! With one load in flight for each thread, such a loop gets little over half of a large device's bandwidth. The batches
//! are cut from the first dimension. Where the others make long rows, a batch is adjacent rows, which share what a stencil
//! reads. Otherwise its iterations are a quarter of the dimension apart, so that each access stays coalesced.

use qd_dialect::{Access, Builder, Compare, Mapping, Op, Value};

use crate::support::parallel_loops::accumulate;

const SIZE: i64 = 4;
/// A body of more instructions than this hides the latency of its loads, and is slow to compile five times.
const HEAVIEST: usize = 64;
/// The iterations that one wide access to memory serves.
const ROW: i64 = 32;

/// Values of the first dimension's type, all unsigned.
pub struct Batches<'c> {
    /// The number of batches, which takes the place of the extent.
    pub count: Value<'c>,
    extent: Value<'c>,
    /// The distance between the starts of two batches, and that between two iterations of one.
    pitch: Value<'c>,
    step: Value<'c>,
    /// A batch is whole if more than this is left of the extent.
    reach: Value<'c>,
}

/// Roughly the instructions of a body that has no loop and no op that waits or reports.
fn weight(parallel: Op) -> Option<usize> {
    let of = |op: Op| match op.name() {
        "arith.constant" | "scf.yield" | "qd.yield" => Some(0),
        "qd.volatile_load" => None,
        "math.absf" | "math.absi" | "math.floor" | "math.ceil" | "scf.if" => Some(1),
        "arith.divf" | "arith.divsi" | "arith.divui" | "arith.remsi" | "arith.remui" | "math.sqrt" => Some(8),
        name if name == "arith.remf" || name.starts_with("math.") => Some(32),
        name => (name.starts_with("arith.") || Access::of(op).is_some()).then_some(1),
    };
    parallel.descendants().into_iter().map(of).sum()
}

impl<'c> Batches<'c> {
    /// None if the loop gains nothing. At run time a batch is one iteration if the loop has fewer than `least`, or if
    /// `is_ordered` holds. `on_host` may replace a value by one that the host computes.
    pub fn of(
        parallel: Op<'c>,
        extents: &[Value<'c>],
        least: u32,
        is_ordered: Option<Value<'c>>,
        mut on_host: impl FnMut(Value<'c>) -> Value<'c>,
    ) -> Option<Self> {
        weight(parallel).filter(|&weight| weight <= HEAVIEST)?;
        let (b, extent) = (Builder::before(parallel), extents[0]);
        let number = |value| b.int(extent.ty(), value);
        let times = |row, &other| b.mul(row, b.resize(other, extent.ty().bits(), false));
        // A product that wraps only makes for a worse choice.
        let row = extents[1..].iter().fold(number(1), times);
        let is_short = b.compare_int(Compare::Lt, b.mul(extent, row), least.into());
        let would_wrap = b.compare_int(Compare::Lt, b.or(extent, b.add(extent, number(SIZE * ROW))), 0);
        let is_single = is_ordered.into_iter().fold(b.or(is_short, would_wrap), |any, one| b.or(any, one));

        let quarter = b.apply_int("arith.shrsi", b.add(extent, number(SIZE - 1)), SIZE.ilog2().into());
        let apart = b.min(b.and(b.add(quarter, number(ROW - 1)), number(-ROW)), extent);
        let mut choose = |single, far_apart, adjacent| {
            let batched = match extents {
                [_] => far_apart,
                _ => b.select(b.compare_int(Compare::Lt, row, ROW), far_apart, adjacent),
            };
            on_host(b.select(is_single, single, batched))
        };
        let count = choose(extent, apart, quarter);
        let reach = choose(extent, b.mul(apart, number(SIZE - 1)), number(SIZE - 1));
        let (pitch, step) = match extents {
            [_] => (number(1), count),
            _ => (choose(number(1), number(1), number(SIZE)), choose(extent, apart, number(1))),
        };
        Some(Self { count, extent, pitch, step, reach })
    }

    /// Runs the batch with this number, whose indices are `lower + offset` and `others`. Returns the new totals.
    pub fn run(
        &self,
        b: Builder<'c>,
        parallel: Op<'c>,
        [number, lower]: [Value<'c>; 2],
        others: &[Value<'c>],
        totals: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let interleaved = |b: Builder<'c>, offsets: &[Value<'c>], totals: &[Value<'c>]| {
            let body = parallel.body(0);
            let mut copies: Vec<Mapping> = offsets.iter().map(|_| Mapping::default()).collect();
            for (copy, &offset) in copies.iter_mut().zip(offsets) {
                copy.insert_all(&body.arguments(), &[&[b.add(lower, offset)], others].concat());
            }
            for op in body.statements() {
                copies.iter_mut().for_each(|copy| _ = copy.clone_op(b, op));
            }
            let yielded = copies.iter().map(|copy| copy.get_all(&body.terminator().operands()));
            yielded.fold(totals.to_vec(), |totals, more| accumulate(b, parallel, &totals, &more))
        };
        let has_more = |b: Builder<'c>, offset, than| b.compare_unsigned(Compare::Gt, b.sub(self.extent, offset), than);
        let start = b.mul(number, self.pitch);
        let initial = [&[start], totals].concat();
        let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
        let choice = b.open_if(has_more(b, start, self.reach), &types[1..]);

        let b = b.append_to(choice.body(0));
        let offsets = (0..SIZE).map(|at| b.add(start, b.apply_int("arith.muli", self.step, at)));
        b.emit("scf.yield", &interleaved(b, &offsets.collect::<Vec<_>>(), totals));

        let b = b.append_to(choice.body(1));
        let one = |b: Builder<'c>, state: &[Value<'c>]| {
            let totals = interleaved(b, &state[..1], &state[1..]);
            (has_more(b, state[0], self.step), [&[b.add(state[0], self.step)], &totals[..]].concat())
        };
        b.emit("scf.yield", &b.while_loop(&initial, &types, one, |_, state| state.to_vec())[1..]);
        choice.results()
    }
}
