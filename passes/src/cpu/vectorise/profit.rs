//! Whether vectorising a loop would pay, and with how many lanes.

use qd_dialect::OpKind::{MathFma, QdLocal};
use qd_dialect::{Access, Block, Op, Value, keys, qd, scf};

use super::shapes::{Shape, Shapes};
use crate::analysis::affine::Affine;
use crate::cpu::cost::{self, table};
use crate::cpu::{to_llvm, vector_math};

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

/// The error says how little would be gained, in words for the user.
pub fn plan<'c>(
    parallel: qd::ParallelOp<'c>,
    shapes: &Shapes<'c>,
    cpu: &qd::CpuAttr,
    min_gain: f64,
) -> Result<Plan, String> {
    let ops = parallel.descendants();
    let lanes = cpu.vector_bits as usize / usual_width(&ops, shapes);
    let costs = Model { shapes, lanes, cpu }.block(parallel.body());
    let busy_lanes = parallel.max_trips().unwrap_or(i64::MAX).min(lanes as i64) as f64;
    // Each side also advances its index.
    let gain = (costs.scalar + 1.0) * busy_lanes / (costs.vector + 1.0);
    if gain < min_gain {
        return Err(format!("{lanes} lanes would be about {gain:.1} times as fast"));
    }

    let registers = registers_for_latency(parallel, &ops, shapes, lanes);
    let is_whole =
        parallel.dimensions()[0].constant_extent().is_some_and(|count| count % (lanes * registers) as u64 == 0);
    let is_small = ops.len() <= LARGEST_UNMASKED_BODY;
    let is_cheap = cost::bound(parallel.body()).is_some_and(|cost| cost <= LARGEST_SCALAR_TAIL)
        && !ops.iter().any(|&op| cost::calls_libm(op));
    Ok(Plan {
        unmasked: (is_whole || is_small).then_some(lanes * registers),
        has_scalar_tail: is_cheap && is_small && registers == 1 && !cpu.cheap_masks,
        lanes,
    })
}

/// The bits of a lane: 64 if most of the numbers that become vectors have that many, and otherwise 32.
fn usual_width<'c>(ops: &[Op<'c>], shapes: &Shapes<'c>) -> usize {
    let varying = ops.iter().flat_map(|op| op.results()).filter(|&value| shapes.get(value) == Shape::Varying);
    let widths: Vec<_> = varying.map(|value| value.ty().bits()).filter(|&bits| bits > 1).collect();
    if 2 * widths.iter().filter(|&&bits| bits == 64).count() > widths.len() { 64 } else { 32 }
}

/// How many registers each value should fill, so that chains of dependent operations run side by side.
fn registers_for_latency<'c>(parallel: qd::ParallelOp<'c>, ops: &[Op<'c>], shapes: &Shapes<'c>, lanes: usize) -> usize {
    let is_contiguous =
        |access: Access<'c>| !access.is_atomic() && matches!(shapes.address(access), Shape::Uniform | Shape::Linear(1));
    if !ops.iter().all(|&op| Access::of(op).is_none_or(is_contiguous) && !op.is(QdLocal)) {
        return 1;
    }
    let loops: Vec<_> = ops.iter().copied().filter(|op| op.is_loop()).collect();
    let carried_vectors =
        |op: &Op<'c>| op.body(0).arguments().into_iter().filter(|&value| shapes.get(value) == Shape::Varying).count();
    let chains = loops.iter().map(carried_vectors).max().unwrap_or(0).max(parallel.result_count());
    let wanted = match chains {
        0 if ops.iter().filter(|&&op| is_polynomial_step(op)).count() >= SHORTEST_POLYNOMIAL => 2,
        1 if ops.len() <= LARGEST_FOURFOLD_BODY && !loops.iter().any(|&op| shapes.diverges(op)) => 4,
        1..=3 => 2,
        _ => 1,
    };
    // A row should hold at least two steps.
    let room = parallel.max_trips().unwrap_or(i64::MAX) as usize / (2 * lanes);
    wanted.min(1 << room.max(1).ilog2())
}

fn is_polynomial_step(op: Op) -> bool {
    op.is(MathFma) && op.operand(0).comes_from(MathFma) && op.operand(2).as_float().is_some()
}

/// Whether LLVM will vectorise a loop by itself: it has no branches, and reads along its arrays.
fn llvm_will_vectorise<'c>(counted: scf::ForOp<'c>) -> bool {
    let step_of =
        |value: Value<'c>| if value == counted.index() { Some(1) } else { (!value.is_inside(*counted)).then_some(0) };
    let walks =
        |offset| step_of(offset).is_some() || Affine::of_value(offset).and_then(|sum| sum.step(step_of)) == Some(1);
    let is_simple = |inner: Op<'c>| match Access::of(inner) {
        Some(access) => !access.writes() && walks(access.indices()[0]),
        None => inner.region_count() == 0 && !cost::calls_libm(inner),
    };
    let reads = || Access::all_in(counted).into_iter().any(|access| access.indices()[0].is_inside(*counted));
    cost::is_long(counted) && reads() && counted.body().statements().into_iter().all(is_simple)
}

/// What one scalar iteration costs, and what one vector step does.
#[derive(Clone, Copy)]
struct Costs {
    scalar: f64,
    vector: f64,
}

impl Costs {
    fn plus(self, other: Self) -> Self {
        Self { scalar: self.scalar + other.scalar, vector: self.vector + other.vector }
    }
}

struct Model<'s, 'c> {
    shapes: &'s Shapes<'c>,
    lanes: usize,
    cpu: &'s qd::CpuAttr,
}

impl<'c> Model<'_, 'c> {
    fn block(&self, block: Block<'c>) -> Costs {
        let costs = block.statements().into_iter().map(|op| match op.region_count() {
            0 => Costs { scalar: cost::of_op(op) as f64, vector: self.vector_op(op) },
            _ => self.branch_or_loop(op),
        });
        costs.fold(Costs { scalar: 0.0, vector: 0.0 }, Costs::plus)
    }

    fn branch_or_loop(&self, op: Op<'c>) -> Costs {
        let regions = op.blocks().filter(|_| !op.has(keys::UNLIKELY)).map(|block| self.block(block));
        let Costs { mut scalar, vector } =
            regions.fold(Costs { scalar: table::CONTROL, vector: table::CONTROL }, Costs::plus);
        let diverges = self.shapes.diverges(op);
        if !op.is_loop() {
            // A scalar iteration takes one side. Lanes that disagree take both.
            let vector_share = if diverges { 1.0 } else { table::SHARE_OF_BRANCH };
            return Costs { scalar: scalar * table::SHARE_OF_BRANCH, vector: vector * vector_share };
        }
        let counted = op.dyn_cast::<scf::ForOp>();
        if counted.is_some_and(llvm_will_vectorise) {
            scalar = scalar * table::INNER_VECTOR_LOSS / self.lanes as f64;
        }
        let trips = counted.and_then(cost::constant_trips).unwrap_or(table::USUAL_TRIPS) as f64;
        Costs { scalar: scalar * trips, vector: vector * trips * if diverges { table::DIVERGENCE } else { 1.0 } }
    }

    fn vector_op(&self, op: Op<'c>) -> f64 {
        let (scalar, lanes, access) = (cost::of_op(op) as f64, self.lanes as f64, Access::of(op));
        if access.is_some_and(Access::is_atomic) {
            return (scalar + table::ATOMIC_LANE) * lanes;
        }
        let vectors =
            op.operands().into_iter().chain(op.results()).filter(|&value| self.shapes.get(value) == Shape::Varying);
        let widest = vectors.map(|value| value.ty().bits() as usize).max();
        let registers = (widest.unwrap_or(32) * self.lanes).div_ceil(self.cpu.vector_bits as usize) as f64;
        match access.map(|access| (self.shapes.address(access), access.writes())) {
            Some((Shape::Linear(stride), _)) if to_llvm::is_interleaved(stride) => {
                stride.min(table::DEAREST_INTERLEAVED_ACCESS) as f64 * registers
            }
            None | Some((Shape::Uniform, _)) if widest.is_none() => scalar,
            Some((_, true)) => table::SCATTER * lanes,
            Some((_, false)) => table::GATHER * lanes,
            None if vector_math::function_for(op, self.cpu).is_some() => scalar * registers,
            None if cost::calls_libm(op) || cost::divides_integers(op) => (scalar + table::EXTRACT_AND_INSERT) * lanes,
            None => scalar * registers,
        }
    }
}
