//! How a loop is vectorised: with how many lanes, and what becomes of the iterations that are left over.

use qd_abi::USUAL_CHUNK;
use qd_dialect::OpKind::{MathFma, QdLocal, ScfFor};
use qd_dialect::{Access, Op, qd};
use rustc_hash::FxHashSet;

use super::candidate::Candidate;
use crate::analysis::affine::split_constant;
use crate::analysis::shapes::{Shape, Shapes};
use crate::cpu::cost::vector::{can_interleave, is_interleaved};
use crate::cpu::cost::{self, table};

/// A body of more ops than this is emitted once, always masked, as a second copy would only add compile time.
const LARGEST_UNMASKED_BODY: usize = 160;
/// The same for a body with interleaved accesses, where masks are dear, as a mask is then spread over many registers.
const LARGEST_INTERLEAVED_BODY: usize = 1000;
/// Where masks are dear, a body that costs no more than this ends its range with scalar iterations.
const LARGEST_SCALAR_TAIL: u64 = 64;
/// A body of no more ops than this leaves room in 16 vector registers for four copies of each value.
const LARGEST_FOURFOLD_BODY: usize = 24;
/// In a batch, a body of no more ops than this is short enough to compile with many registers for each value.
const LARGEST_WIDE_BATCH: usize = 400;
/// The most registers for a value of a batch. For small factorisations in 4,096 environments, 8 are 2.4 times as fast as 2 on a
/// Zen 5. On a Zen 3 they are 1.4 times as fast as 4, and 16 are no faster.
const WIDEST_BATCH: usize = 8;
/// A loop over this many arrays, or with this many loads of rows in its inner loops, outruns the hardware's prefetcher.
/// With explicit prefetches, such loops over 4,096 environments of a robot ran about three times as fast.
const MANY_ARRAYS: usize = 6;
const MANY_ROWS: usize = 3;
/// So does one whose steps span this many vectors of memory, as it visits their cache lines out of order.
const MANY_LINES: i64 = 32;
/// The steps, after the first, of the shortest polynomial that `qd-expand-math` makes.
const SHORTEST_POLYNOMIAL: usize = 2;

/// A loop that is known to be short gets narrower vectors, down to the 128 bits that every target has.
const FEWEST_LANES: usize = 4;

#[derive(Clone, Copy)]
pub struct Plan {
    /// The lanes of the steps that run unmasked, if any do. They may fill several registers.
    pub unmasked: Option<usize>,
    /// The iterations that those leave over run as scalar code, or else in masked steps of `lanes`.
    pub has_scalar_tail: bool,
    pub lanes: usize,
    /// If each step fetches what a later one will need, how much later that is.
    pub prefetch: Option<i64>,
    /// With fewer iterations than this, which shows only at run time, the scalar loop runs instead.
    pub least_trips: Option<i64>,
}

impl Plan {
    pub fn of<'c>(candidate: &Candidate<'c>, shapes: &Shapes<'c>, cpu: &qd::CpuAttr) -> Self {
        let ops = candidate.op.descendants();
        let max_trips = cost::max_trips(candidate.op).map_or(usize::MAX, |trips| trips as usize);
        let full = cpu.vector_bits as usize / usual_width(&ops, shapes);
        let lanes = full.min(max_trips.min(full).next_power_of_two().max(FEWEST_LANES));
        // A row should hold at least two steps.
        let room = max_trips / (2 * lanes);
        let is_contiguous = are_contiguous(&ops, shapes);
        let is_batch = is_contiguous && visits_rows_in_step(candidate, &ops, shapes);
        let chains = chains(candidate, &ops, shapes);
        let for_rows = if is_batch { registers_for_rows(candidate, chains, lanes, cpu) } else { 1 };
        let for_latency = if is_contiguous { registers_for_latency(chains, &ops, shapes, cpu) } else { 1 };
        let registers = for_latency.max(for_rows).min(1 << room.max(1).ilog2());
        let count = cost::constant_count(candidate.range);
        let is_whole = count.is_some_and(|count| count % (lanes * registers) as u64 == 0);
        let is_small = ops.len() <= LARGEST_UNMASKED_BODY;
        let is_cheap = cost::bound(candidate.body()).is_some_and(|cost| cost <= LARGEST_SCALAR_TAIL)
            && !ops.iter().any(|&op| cost::calls_libm(op));
        let fills_a_step = count.is_none_or(|count| count >= lanes as u64);
        // A mask adds little to a gather, and a short loop is quicker with one exit than with two.
        let gathers =
            ops.iter().filter_map(|&op| Access::of(op)).any(|access| shapes.address(access) == Shape::Varying);
        let gains_without_mask = !(gathers && cpu.cheap_masks);
        let shuns_masks =
            !cpu.cheap_masks && ops.len() <= LARGEST_INTERLEAVED_BODY && stores_wide_spans(candidate, shapes);
        let has_two_versions = fills_a_step && (shuns_masks || is_batch || (is_small && gains_without_mask));
        Self {
            unmasked: (is_whole || has_two_versions).then_some(lanes * registers),
            has_scalar_tail: fills_a_step
                && registers == 1
                && (shuns_masks || (is_cheap && is_small && !cpu.cheap_masks)),
            lanes,
            prefetch: (max_trips > 4 * lanes && has_many_streams(candidate.op, shapes))
                .then(|| prefetch_distance(candidate)),
            least_trips: None,
        }
    }

    /// Whether the scalar loop is worth keeping for small counts: it is small, is run often, and may be short.
    pub fn can_guard(candidate: &Candidate) -> bool {
        let is_unknown = cost::max_trips(candidate.op).is_none() && candidate.op.enclosing_loops().next().is_some();
        is_unknown && candidate.op.descendants().len() <= LARGEST_UNMASKED_BODY
    }
}

/// Whether every iteration stores components that are further apart than those of a small vector.
fn stores_wide_spans<'c>(candidate: &Candidate<'c>, shapes: &Shapes<'c>) -> bool {
    let accesses = candidate.body().ops().into_iter().filter_map(Access::of);
    let is_wide = |access| shapes.address(access).stride().is_some_and(|stride| stride > 4 && can_interleave(stride));
    accesses.filter(|access| access.writes()).any(is_wide)
}

fn has_many_streams<'c>(owner: Op<'c>, shapes: &Shapes<'c>) -> bool {
    let mut streams = Access::all_in(owner);
    streams.retain(|&access| is_stream(access, shapes));
    let arrays: FxHashSet<_> = streams.iter().map(|access| access.memory()).collect();
    let rows = streams.iter().filter(|&&access| !access.writes() && is_row(access, owner, shapes));
    let starts = streams.iter().map(|access| {
        (access.memory(), split_constant(access.indices()[0], i64::MIN..i64::MAX).0, shapes.address(*access).stride())
    });
    let lines: i64 = starts.collect::<FxHashSet<_>>().into_iter().filter_map(|(_, _, stride)| stride).sum();
    arrays.len() >= MANY_ARRAYS || rows.count() >= MANY_ROWS || lines >= MANY_LINES
}

/// The steps that take about as long as a load from main memory.
fn prefetch_distance(candidate: &Candidate) -> i64 {
    cost::bound(candidate.body()).map_or(1, |step| (table::MEMORY_LATENCY / step.max(1)).clamp(1, 8) as i64)
}

/// Whether an access walks along memory that is not a variable of the iteration.
pub fn is_stream<'c>(access: Access<'c>, shapes: &Shapes<'c>) -> bool {
    shapes.is_uniform(access.memory()) && shapes.address(access).stride().is_some_and(is_interleaved)
}

/// Whether it is a stream in an inner loop, each round of which then visits another row.
fn is_row<'c>(access: Access<'c>, owner: Op<'c>, shapes: &Shapes<'c>) -> bool {
    is_stream(access, shapes) && access.op.enclosing_loops().next() != Some(owner)
}

/// The bits of a lane: 64 if most of the numbers that become vectors have that many, and otherwise 32.
fn usual_width<'c>(ops: &[Op<'c>], shapes: &Shapes<'c>) -> usize {
    let varying = ops.iter().flat_map(|op| op.results()).filter(|&value| shapes.get(value) == Shape::Varying);
    let widths: Vec<_> = varying.map(|value| value.ty().bits()).filter(|&bits| bits > 1).collect();
    if 2 * widths.iter().filter(|&&bits| bits == 64).count() > widths.len() { 64 } else { 32 }
}

/// How many registers each value should fill, so that chains of dependent operations run side by side.
fn registers_for_latency<'c>(chains: usize, ops: &[Op<'c>], shapes: &Shapes<'c>, cpu: &qd::CpuAttr) -> usize {
    match chains {
        0 if ops.iter().filter(|&&op| is_polynomial_step(op)).count() >= SHORTEST_POLYNOMIAL => 2,
        1 if ops.len() <= LARGEST_FOURFOLD_BODY && !has_divergent_loop(ops, shapes) => 4,
        // Half of the registers then hold the chains.
        1.. if 4 * chains <= cost::vector_registers(cpu) => 2,
        _ => 1,
    }
}

/// Whether it has the shape of a batched simulator: all lanes go through the same inner loops, which visit row after row.
fn visits_rows_in_step<'c>(candidate: &Candidate<'c>, ops: &[Op<'c>], shapes: &Shapes<'c>) -> bool {
    let mut accesses = ops.iter().filter_map(|&op| Access::of(op));
    ops.len() <= LARGEST_WIDE_BATCH
        && accesses.any(|access| is_row(access, candidate.op, shapes))
        && !has_divergent_loop(ops, shapes)
}

/// Each row that a batch visits is another page, and the rows of a large one meet in the same sets of the cache. So a visit
/// should use as much of the row as it can, while the chains leave half of the registers free.
fn registers_for_rows(candidate: &Candidate, chains: usize, lanes: usize, cpu: &qd::CpuAttr) -> usize {
    let most = if candidate.op.is(ScfFor) { WIDEST_BATCH } else { WIDEST_BATCH.min(USUAL_CHUNK as usize / lanes) };
    let for_each_chain = cost::vector_registers(cpu) / 2 / chains.max(1);
    1 << for_each_chain.min(most).max(1).ilog2()
}

fn are_contiguous<'c>(ops: &[Op<'c>], shapes: &Shapes<'c>) -> bool {
    let is_contiguous =
        |access: Access<'c>| !access.is_atomic() && matches!(shapes.address(access), Shape::Uniform | Shape::Linear(1));
    ops.iter().all(|&op| Access::of(op).is_none_or(is_contiguous) && !op.is(QdLocal))
}

fn has_divergent_loop<'c>(ops: &[Op<'c>], shapes: &Shapes<'c>) -> bool {
    ops.iter().any(|&op| op.is_loop() && shapes.diverges(op))
}

/// The most vectors that the loop, or any one inside it, carries from an iteration to the next.
fn chains<'c>(candidate: &Candidate<'c>, ops: &[Op<'c>], shapes: &Shapes<'c>) -> usize {
    let carried_vectors =
        |op: &Op<'c>| op.body(0).arguments().into_iter().filter(|&value| shapes.get(value) == Shape::Varying).count();
    ops.iter().filter(|op| op.is_loop()).map(carried_vectors).fold(candidate.totals.len(), usize::max)
}

fn is_polynomial_step(op: Op) -> bool {
    op.is(MathFma) && op.operand(0).comes_from(MathFma) && op.operand(2).as_float().is_some()
}
