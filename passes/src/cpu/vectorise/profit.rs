//! Whether a loop can be vectorised, and whether that would pay.

use qd_dialect::{Access, Block, MemoryKind, Op, Type, Value};

use super::MAX_TRIPS;
use super::shapes::{Shape, Shapes};
use crate::common::is_loop;
use crate::cpu::expand_math::RARE;
use crate::cpu::{CHEAP_MASKS, VECTOR_BITS, cost, to_llvm, vector_math};

/// Vector code must be estimated at least this much faster.
const LEAST_GAIN: f64 = 1.5;
/// The iterations assumed of an inner loop whose count is unknown.
const USUAL_TRIPS: u64 = 16;
/// How many more iterations a loop takes when its lanes wait for the slowest.
const DIVERGENCE: f64 = 1.5;
/// Every lane has a copy of each variable, on the stack.
const LARGEST_VARIABLE: i64 = 256;

/// A body of more ops than this is emitted once, always masked, as a second copy would only add compile time.
const LARGEST_UNMASKED_BODY: usize = 160;
/// Where masks are dear, a body that costs no more than this ends its range with scalar iterations.
const LARGEST_SCALAR_TAIL: u64 = 64;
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

pub fn plan<'c>(parallel: Op<'c>, shapes: &Shapes<'c>, module: Op<'c>) -> Result<Plan, String> {
    let (ops, vector_bits) = (parallel.descendants(), module.int(VECTOR_BITS) as usize);
    if parallel.body(0).argument_count() != 1 {
        return Err("it has several dimensions".into());
    }
    if let Some(reason) = ops.iter().find_map(|&op| obstacle(op, parallel)) {
        return Err(reason);
    }
    let varying = ops.iter().flat_map(|op| op.results()).filter(|&value| shapes.get(value) == Shape::Varying);
    let widths: Vec<_> = varying.map(|value| value.ty().bits()).filter(|&bits| bits > 1).collect();
    let mostly_wide = 2 * widths.iter().filter(|&&bits| bits == 64).count() > widths.len();
    let lanes = vector_bits / if mostly_wide { 64 } else { 32 };

    let (scalar, vector) = Model { shapes, lanes, vector_bits }.block(parallel.body(0));
    let busy_lanes = parallel.int_or(MAX_TRIPS, i64::MAX).min(lanes as i64) as f64;
    let gain = (scalar + 1.0) * busy_lanes / (vector + 1.0);
    if gain < LEAST_GAIN {
        return Err(format!("{lanes} lanes would be about {gain:.1} times as fast"));
    }
    let registers = registers_for_latency(parallel, &ops, shapes, lanes);
    let count = cost::constant_extent(parallel.operand(0), parallel.operand(1));
    let is_whole = count.is_some_and(|count| count % (lanes * registers) as u64 == 0);
    let is_cheap = cost::bound(parallel.body(0)).is_some_and(|cost| cost <= LARGEST_SCALAR_TAIL);
    Ok(Plan {
        unmasked: (is_whole || ops.len() <= LARGEST_UNMASKED_BODY).then_some(lanes * registers),
        has_scalar_tail: is_cheap
            && registers == 1
            && ops.len() <= LARGEST_UNMASKED_BODY
            && !module.has(CHEAP_MASKS)
            && !ops.iter().any(|&op| cost::calls_libm(op)),
        lanes,
    })
}

/// How many registers each value should fill, so that chains of dependent operations run side by side.
fn registers_for_latency<'c>(parallel: Op<'c>, ops: &[Op<'c>], shapes: &Shapes<'c>, lanes: usize) -> usize {
    let is_plain =
        |access: Access<'c>| !access.is_atomic() && matches!(shapes.address(access), Shape::Uniform | Shape::Linear(1));
    let loops = || ops.iter().filter(|&&op| is_loop(op));
    let carried =
        |op: &Op<'c>| op.body(0).arguments().into_iter().filter(|&value| shapes.get(value) == Shape::Varying).count();
    let wanted = match loops().map(carried).max().unwrap_or(0).max(parallel.result_count()) {
        0 if ops.iter().filter(|&&op| is_polynomial_step(op)).count() >= SHORTEST_POLYNOMIAL => 2,
        1 if ops.len() <= 24 && !loops().any(|&op| shapes.diverges(op)) => 4,
        1..=3 => 2,
        _ => 1,
    };
    let is_simple = ops.iter().all(|&op| Access::of(op).is_none_or(is_plain) && !op.is("qd.local"));
    let room = parallel.int_or(MAX_TRIPS, i64::MAX) as usize / (2 * lanes);
    if is_simple { wanted.min(1 << room.max(1).ilog2()) } else { 1 }
}

fn is_polynomial_step(op: Op) -> bool {
    op.is("math.fma") && op.operand(0).defined_by("math.fma").is_some() && op.operand(2).as_float().is_some()
}

/// Whether LLVM will vectorise a loop by itself: it has no branches, and walks along its arrays.
fn is_contiguous(op: Op) -> bool {
    let index = op.body(0).argument(0);
    let walks = |offset: Value| {
        let is_step =
            |sum: Op| sum.operands().contains(&index) && sum.operands().iter().any(|value| !value.is_inside(op));
        offset == index || !offset.is_inside(op) || offset.defined_by("arith.addi").is_some_and(is_step)
    };
    let is_simple = |inner: &Op| match Access::of(*inner) {
        Some(access) => !access.writes() && walks(access.indices()[0]),
        None => inner.region_count() == 0 && !cost::calls_libm(*inner),
    };
    let reads = || Access::all_in(op).into_iter().any(|access| access.indices()[0].is_inside(op));
    cost::is_long(op) && reads() && op.body(0).statements().iter().all(is_simple)
}

fn obstacle<'c>(op: Op<'c>, parallel: Op<'c>) -> Option<String> {
    let in_while = || op.ancestors().take_while(|&outer| outer != parallel).any(|outer| outer.is("scf.while"));
    let reason = match op.name() {
        "qd.print" => "it prints",
        "qd.assert" => "it has checks",
        "qd.shared" => "its threads work together",
        "func.call" if op.str("callee") == qd_abi::blocks::EVENT => "its threads work together",
        "func.call" => "it calls a recursive function",
        "qd.volatile_load" => "it may wait for another iteration",
        "qd.atomic" | "qd.compare_swap" if op.result(0).is_used() && in_while() => "it may wait for another iteration",
        "qd.local" if op.result(0).ty().shape().iter().product::<i64>() > LARGEST_VARIABLE => "it has a large variable",
        _ if Access::of(op).is_some_and(|access| access.memory().ty().memory_kind() != Some(MemoryKind::Buffer)) => {
            "its layouts are not lowered"
        }
        "qd.local" | "qd.slot" | "qd.scratch" => return None,
        _ if !op.result_types().into_iter().all(is_number) => "it computes a value that is not a number",
        name if name.starts_with("arith.") || name.starts_with("math.") || Access::of(op).is_some() => return None,
        "scf.if" | "scf.for" | "scf.while" | "scf.yield" | "scf.condition" | "qd.yield" => return None,
        name => return Some(format!("it holds a {name}")),
    };
    Some(reason.into())
}

fn is_number(ty: Type) -> bool {
    ty == ty.element() && (ty.is_int() || ty.is_float())
}

struct Model<'s, 'c> {
    shapes: &'s Shapes<'c>,
    lanes: usize,
    vector_bits: usize,
}

impl<'c> Model<'_, 'c> {
    /// The costs of one scalar iteration and of one vector step.
    fn block(&self, block: Block<'c>) -> (f64, f64) {
        let costs = block.statements().into_iter().map(|op| match op.region_count() {
            0 => (cost::of_op(op) as f64, self.vector_op(op)),
            _ => self.nested(op),
        });
        costs.fold((0.0, 0.0), |sum, cost| (sum.0 + cost.0, sum.1 + cost.1))
    }

    fn nested(&self, op: Op<'c>) -> (f64, f64) {
        let inner = op.blocks().filter(|_| !op.has(RARE)).map(|block| self.block(block));
        let (scalar, vector) = inner.fold((2.0, 2.0), |sum, cost| (sum.0 + cost.0, sum.1 + cost.1));
        let diverges = self.shapes.diverges(op);
        if is_loop(op) {
            let trips = cost::constant_trips(op).unwrap_or(USUAL_TRIPS) as f64;
            let scalar = if op.is("scf.for") && is_contiguous(op) { scalar * 2.0 / self.lanes as f64 } else { scalar };
            (scalar * trips, vector * trips * if diverges { DIVERGENCE } else { 1.0 })
        } else {
            // A scalar iteration takes one branch. Lanes that disagree take both.
            (scalar * 0.6, vector * if diverges { 1.0 } else { 0.6 })
        }
    }

    fn vector_op(&self, op: Op<'c>) -> f64 {
        let (scalar, lanes) = (cost::of_op(op) as f64, self.lanes as f64);
        let access = Access::of(op);
        if access.is_some_and(Access::is_atomic) {
            return (scalar + 4.0) * lanes;
        }
        let values = [op.operands(), op.results()].concat();
        let is_vector = |&value| self.shapes.get(value) == Shape::Varying;
        let registers = || {
            let widest = values.iter().filter(|value| is_vector(value)).map(|value| value.ty().bits()).max();
            (widest.unwrap_or(32) as usize * self.lanes).div_ceil(self.vector_bits) as f64
        };
        match access.map(|access| (self.shapes.address(access), access.writes())) {
            Some((Shape::Linear(stride), _)) if to_llvm::is_interleaved(stride) => stride.min(8) as f64 * registers(),
            None | Some((Shape::Uniform, _)) if !values.iter().any(is_vector) => scalar,
            Some((_, true)) => 2.0 * lanes,
            Some((_, false)) => 1.5 * lanes,
            None if vector_math::applies_to(op) => scalar * registers(),
            None if cost::calls_libm(op) || cost::divides_integers(op) => (scalar + 2.0) * lanes,
            None => scalar * registers(),
        }
    }
}
