//! Gives each iteration of a parallel loop to a whole subgroup, whose lanes share its inner loops.
//!
//! ```mlir
//! qd.parallel (%i) ... {                    qd.parallel (%i, %lane) = ... to (%n, 32) {
//!   %sum = scf.for %j = 0 to %m {             %part = scf.for %j = %lane to %m step 32 { ... }
//!     ...                             =>      %sum = the parts of all lanes, by shuffles
//!   }                                         scf.if %lane == 0 { qd.store %sum, %y[%i] }
//!   qd.store %sum, %y[%i]                   }
//! }
//! ```
//!
//! That pays where the inner loops walk along rows, as their accesses then coalesce, and where the parallel loop alone is too
//! short to fill the device. Both depend on sizes that may show only at a launch. So the loop keeps its old body beside the
//! new one, and its last dimension has one lane when the old one runs.
//!
//! Every lane computes what lies outside the inner loops, and only the first writes. A barrier stands on each side of every
//! statement that writes, so all lanes see memory as the one thread would have.

use qd_abi::gpu::Gpu;
use qd_dialect::OpKind::{QdLoad, QdLocal};
use qd_dialect::qd::HostOperation;
use qd_dialect::{Access, Builder, Compare, Dimension, Mapping, Op, Scope, Update, Value, keys, qd, scf};

use super::host_steps::HostSteps;
use super::reduce::across_subgroup;
use crate::analysis::reduction::{Reduction, Reordering};
use crate::analysis::shapes::Shapes;
use crate::gpu::build::is_zero;
use crate::support::parallel_loops::{extent, has_fixed_range, identities};

/// A body of more ops is not worth compiling twice.
const LARGEST_BODY: usize = 400;
/// With fewer rounds than this for each lane, too many lanes idle in the last one.
const FEWEST_ROUNDS: usize = 2;
/// The instructions that combine one total across 32 lanes.
const BUTTERFLY_OPS: usize = 10;
/// A loop is too short for the device if it has less than one part in so many of the threads that can be resident. The second
/// figure is for loops whose accesses would stop being coalesced. These are estimates: with an eighth of its threads,
/// an H100 has two warps for each scheduler, which hide little latency.
const SHORT: u32 = 8;
const VERY_SHORT: u32 = 64;
/// The 32-byte sectors that a warp's access touches if its lanes are adjacent `f32`, and if they are far apart.
const ADJACENT: u64 = 4;
const SCATTERED: u64 = 32;

/// What becomes of a statement of the body.
enum Role {
    EveryLane,
    FirstLane,
    /// An inner loop, with the update of each of its results.
    Shared(Vec<Update>),
}

pub struct Teams<'c> {
    parallel: qd::ParallelOp<'c>,
    lanes: i64,
    statements: Vec<(Op<'c>, Role)>,
    /// The fewest iterations that each inner loop must have, and the most that the parallel loop may.
    least_trips: i64,
    most_iterations: Option<i64>,
}

impl<'c> Teams<'c> {
    /// `None` if the loop cannot be run so, or if its constant bounds show that this would not pay.
    pub fn of(parallel: qd::ParallelOp<'c>, gpu: &Gpu, reordering: &Reordering<'c>) -> Option<Self> {
        let ops = parallel.descendants();
        if parallel.block_dim().is_some() || ops.len() > LARGEST_BODY || !ops.iter().all(|&op| is_repeatable(op)) {
            return None;
        }
        let with_role = |op| Some((op, role_of(op, parallel, reordering)?));
        let statements = parallel.body().statements().into_iter().map(with_role).collect::<Option<_>>()?;
        let mut teams =
            Self { parallel, lanes: gpu.limits.subgroup.into(), statements, least_trips: 0, most_iterations: None };
        teams.shared_loops().next()?;
        teams.least_trips = teams.trips_that_outweigh_the_rest();
        teams.most_iterations = teams.most_iterations(gpu);
        teams.may_pay().then_some(teams)
    }

    fn shared_loops(&self) -> impl Iterator<Item = Op<'c>> {
        self.statements.iter().filter(|(_, role)| matches!(role, Role::Shared(_))).map(|&(op, _)| op)
    }

    /// All lanes repeat the work outside the inner loops. With this many trips, that at most doubles the whole.
    fn trips_that_outweigh_the_rest(&self) -> i64 {
        let shared: usize = self.shared_loops().map(|op| op.descendants().len()).sum();
        let totals: usize = self.shared_loops().map(Op::result_count).sum();
        let repeated = self.parallel.descendants().len() - shared + BUTTERFLY_OPS * totals;
        self.lanes * repeated.div_ceil(shared).max(FEWEST_ROUNDS) as i64
    }

    /// There is no limit if the accesses of the inner loops come to touch half as many sectors.
    fn most_iterations(&self, gpu: &Gpu) -> Option<i64> {
        let across_iterations = Shapes::along(*self.parallel.indices().last().expect("a dimension"));
        let (mut before, mut after, mut scatters) = (0, 0, false);
        for shared in self.shared_loops() {
            let along_loop = Shapes::along(shared.dimensions()[0].index);
            for access in Access::all_in(shared) {
                let (old, new) = (sectors(access, &across_iterations), sectors(access, &along_loop));
                (before, after) = (before + old, after + new);
                scatters |= new == SCATTERED && old < SCATTERED;
            }
        }
        let coalesces = before > 0 && 2 * after <= before;
        (!coalesces).then(|| (gpu.resident_threads / if scatters { VERY_SHORT } else { SHORT }).into())
    }

    fn may_pay(&self) -> bool {
        let is_long =
            |op: Op| op.dimensions()[0].constant_extent().is_none_or(|trips| trips >= self.least_trips as u64);
        let extents = self.parallel.dimensions().into_iter().filter_map(Dimension::constant_extent);
        let least_iterations = extents.fold(1, u64::saturating_mul);
        self.shared_loops().all(is_long) && self.most_iterations.is_none_or(|most| least_iterations <= most as u64)
    }

    /// Whether a launch keeps one thread for each iteration. It uses only arithmetic that the host can do too.
    fn stays_alone(&self, b: Builder<'c>, needs_disjoint_arrays: bool, steps: &mut HostSteps<'c>) -> Value<'c> {
        let mut reasons = Vec::new();
        for Dimension { lower, upper, .. } in self.shared_loops().map(|op| op.dimensions()[0]) {
            reasons.push(b.compare_int(Compare::Lt, extent(b, lower, upper), self.least_trips));
            let past_the_end = b.add(upper, b.int(upper.ty(), self.lanes));
            let would_wrap = b.compare(Compare::Lt, past_the_end, upper);
            reasons.push(would_wrap);
        }
        if let Some(most) = self.most_iterations {
            // A product that wraps only makes for a worse choice.
            let extents = self.parallel.dimensions().into_iter().map(|range| extent(b, range.lower, range.upper));
            let iterations = extents.fold(b.i64(1), |product, factor| b.mul(product, factor));
            reasons.push(b.compare(Compare::Lt, b.i64(most), iterations));
        }
        if needs_disjoint_arrays {
            reasons.push(b.slot(steps.add(HostOperation::Overlap, 64, &[]), b.context().int(1)));
        }
        reasons.into_iter().reduce(|any, one| b.or(any, one)).expect("an inner loop")
    }

    /// Replaces the loop, unless the host could not size the grid of the new one.
    pub fn form(self, needs_disjoint_arrays: bool, steps: &mut HostSteps<'c>) {
        let (old, b) = (self.parallel, Builder::before(self.parallel));
        let stays_alone = self.stays_alone(b, needs_disjoint_arrays, steps);
        if steps.slot_of(stays_alone).is_none() {
            return;
        }
        old.remark("where the sizes suit that, the lanes of a subgroup share the inner loops of each iteration");
        let width = b.select(stays_alone, b.i32(1), b.i32(self.lanes));
        let (lower, upper) = ([&old.lower()[..], &[b.i32(0)]].concat(), [&old.upper()[..], &[width]].concat());
        let new = b.open_parallel(&lower, &upper, &old.reductions());
        old.indices().into_iter().zip(new.indices()).for_each(|(index, with)| index.replace_uses(with));

        let inner = b.append_to(new.body());
        let choice = inner.open_if(stays_alone, &old.result_types());
        let (alone, together) = (b.append_to(choice.body(0)), b.append_to(choice.body(1)));
        let lane = *new.indices().last().expect("the dimension that was added");
        scf::YieldOp::create(together, &self.copy_for_team(together, lane));
        scf::YieldOp::create(alone, &alone.splice(old.body()));
        qd::YieldOp::create(inner, &choice.results());
        old.replace_with(&new.results());
    }

    /// Returns what the lane gives to the results of the parallel loop.
    fn copy_for_team(&self, b: Builder<'c>, lane: Value<'c>) -> Vec<Value<'c>> {
        let (mut copy, is_first) = (Mapping::default(), is_zero(b, lane));
        for &(op, ref role) in &self.statements {
            let order_memory = || writes(op).then(|| qd::BarrierOp::create(b, Scope::Subgroup));
            order_memory();
            match role {
                Role::EveryLane => _ = copy.clone_op(b, op),
                Role::FirstLane => b.if_then(is_first, |b| _ = copy.clone_op(b, op)),
                Role::Shared(updates) => {
                    let parts = share(copy.clone_op(b, op), updates, lane, self.lanes);
                    copy.insert_all(&op.results(), &across_subgroup(b, updates, parts, lane, self.lanes));
                }
            }
            order_memory();
        }
        let yielded = copy.get_all(&self.parallel.body().terminator().operands());
        yielded
            .into_iter()
            .zip(identities(b, self.parallel))
            .map(|(value, none)| b.select(is_first, value, none))
            .collect()
    }
}

/// Narrows a loop to the iterations of one lane, and returns its results. Only the first lane starts from the old totals.
fn share<'c>(counted: Op<'c>, updates: &[Update], lane: Value<'c>, lanes: i64) -> Vec<Value<'c>> {
    let (b, Dimension { lower, upper, .. }) = (Builder::before(counted), counted.dimensions()[0]);
    let mut operands = vec![b.add(lower, b.resize(lane, lower.ty().bits(), false)), upper, b.int(lower.ty(), lanes)];
    for (&update, &start) in updates.iter().zip(&counted.operands()[operands.len()..]) {
        operands.push(b.select(is_zero(b, lane), start, b.identity(update, start.ty())));
    }
    counted.set_operands(&operands);
    counted.results()
}

/// Whether it is arithmetic, control flow or an access that needs nothing of the thread that runs it.
fn is_repeatable(op: Op) -> bool {
    match Access::of(op) {
        Some(access) => op.is(QdLoad) || (access.writes() && !has_used_result(op)),
        None => !op.is_simt() && !op.is(QdLocal) && (op.region_count() > 0 || op.is_pure()),
    }
}

fn role_of<'c>(statement: Op<'c>, parallel: qd::ParallelOp<'c>, reordering: &Reordering<'c>) -> Option<Role> {
    if let Some(counted) = statement.dyn_cast::<scf::ForOp>() {
        let is_plain = counted.step().as_int() == Some(1) && counted.index().ty().bits() >= 32;
        if !(statement.has(keys::INDEPENDENT) && has_fixed_range(counted, parallel) && is_plain) {
            return None;
        }
        let update = |position| Some(Reduction::of(counted, position).filter(|one| reordering.allows(one))?.update);
        return (0..statement.result_count()).map(update).collect::<Option<_>>().map(Role::Shared);
    }
    // Any other loop would occupy the whole subgroup with the work of one lane.
    if statement.is_loop() || statement.descendants().into_iter().any(Op::is_loop) {
        return None;
    }
    match writes(statement) {
        true => (!has_used_result(statement)).then_some(Role::FirstLane),
        false => Some(Role::EveryLane),
    }
}

fn writes(op: Op) -> bool {
    Access::of(op).into_iter().chain(Access::all_in(op)).any(|access| access.writes())
}

fn has_used_result(op: Op) -> bool {
    op.results().into_iter().any(Value::is_used)
}

/// An estimate of the sectors that an access touches, if neighbouring lanes differ in the index that the shapes are along.
fn sectors<'c>(access: Access<'c>, shapes: &Shapes<'c>) -> u64 {
    let stride = shapes.address(access).stride();
    stride.map_or(SCATTERED, |stride| (ADJACENT * stride.unsigned_abs()).clamp(1, SCATTERED))
}
