//! How a loop is vectorised: with how many lanes, and what becomes of the iterations that are left over.

use qd_dialect::OpKind::{MathFma, QdLocal};
use qd_dialect::{Access, Op, qd};

use super::candidate::Candidate;
use crate::analysis::shapes::{Shape, Shapes};
use crate::cpu::cost;

/// A body of more ops than this is emitted once, always masked, as a second copy would only add compile time.
const LARGEST_UNMASKED_BODY: usize = 160;
/// Where masks are dear, a body that costs no more than this ends its range with scalar iterations.
const LARGEST_SCALAR_TAIL: u64 = 64;
/// A body of no more ops than this leaves room in 16 vector registers for four copies of each value.
const LARGEST_FOURFOLD_BODY: usize = 24;
/// The steps, after the first, of the shortest polynomial that `qd-expand-math` makes.
const SHORTEST_POLYNOMIAL: usize = 2;

#[derive(Clone, Copy)]
pub struct Plan {
    /// The lanes of the steps that run unmasked, if any do. They may fill several registers.
    pub unmasked: Option<usize>,
    /// The iterations that those leave over run as scalar code, or else in masked steps of `lanes`.
    pub has_scalar_tail: bool,
    pub lanes: usize,
}

impl Plan {
    pub fn of<'c>(candidate: &Candidate<'c>, shapes: &Shapes<'c>, cpu: &qd::CpuAttr) -> Self {
        let ops = candidate.op.descendants();
        let lanes = cpu.vector_bits as usize / usual_width(&ops, shapes);
        // A row should hold at least two steps.
        let room = cost::max_trips(candidate.op).unwrap_or(u64::MAX) as usize / (2 * lanes);
        let registers = registers_for_latency(candidate, &ops, shapes, cpu).min(1 << room.max(1).ilog2());
        let count = candidate.range.constant_extent();
        let is_whole = count.is_some_and(|count| count % (lanes * registers) as u64 == 0);
        let is_small = ops.len() <= LARGEST_UNMASKED_BODY;
        let is_cheap = cost::bound(candidate.body()).is_some_and(|cost| cost <= LARGEST_SCALAR_TAIL)
            && !ops.iter().any(|&op| cost::calls_libm(op));
        let fills_a_step = count.is_none_or(|count| count >= lanes as u64);
        Self {
            unmasked: (is_whole || (is_small && fills_a_step)).then_some(lanes * registers),
            has_scalar_tail: is_cheap && is_small && fills_a_step && registers == 1 && !cpu.cheap_masks,
            lanes,
        }
    }
}

/// The bits of a lane: 64 if most of the numbers that become vectors have that many, and otherwise 32.
fn usual_width<'c>(ops: &[Op<'c>], shapes: &Shapes<'c>) -> usize {
    let varying = ops.iter().flat_map(|op| op.results()).filter(|&value| shapes.get(value) == Shape::Varying);
    let widths: Vec<_> = varying.map(|value| value.ty().bits()).filter(|&bits| bits > 1).collect();
    if 2 * widths.iter().filter(|&&bits| bits == 64).count() > widths.len() { 64 } else { 32 }
}

/// How many registers each value should fill, so that chains of dependent operations run side by side.
fn registers_for_latency<'c>(candidate: &Candidate<'c>, ops: &[Op<'c>], shapes: &Shapes<'c>, cpu: &qd::CpuAttr) -> usize {
    let is_contiguous =
        |access: Access<'c>| !access.is_atomic() && matches!(shapes.address(access), Shape::Uniform | Shape::Linear(1));
    if !ops.iter().all(|&op| Access::of(op).is_none_or(is_contiguous) && !op.is(QdLocal)) {
        return 1;
    }
    let loops: Vec<_> = ops.iter().copied().filter(|op| op.is_loop()).collect();
    let carried_vectors =
        |op: &Op<'c>| op.body(0).arguments().into_iter().filter(|&value| shapes.get(value) == Shape::Varying).count();
    let chains = loops.iter().map(carried_vectors).max().unwrap_or(0).max(candidate.updates.len());
    match chains {
        0 if ops.iter().filter(|&&op| is_polynomial_step(op)).count() >= SHORTEST_POLYNOMIAL => 2,
        1 if ops.len() <= LARGEST_FOURFOLD_BODY && !loops.iter().any(|&op| shapes.diverges(op)) => 4,
        // Half of the registers then hold the chains.
        1.. if 4 * chains <= cost::vector_registers(cpu) => 2,
        _ => 1,
    }
}

fn is_polynomial_step(op: Op) -> bool {
    op.is(MathFma) && op.operand(0).comes_from(MathFma) && op.operand(2).as_float().is_some()
}
