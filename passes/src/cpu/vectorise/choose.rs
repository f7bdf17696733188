//! Where the lanes go in a nest of loops: across an outer loop, along inner ones, or nowhere.

use qd_dialect::{Block, Op, OpKind, Update, Value, keys, qd};

use super::candidate::{Candidate, Total};
use super::plan::Plan;
use crate::analysis::reduction::Reordering;
use crate::analysis::shapes::Shapes;
use crate::cpu::cost::vector::VectorCosts;
use crate::cpu::cost::{self, table};

/// A loop that is to be vectorised.
pub struct Choice<'c> {
    pub candidate: Candidate<'c>,
    pub shapes: Shapes<'c>,
    pub plan: Plan,
}

/// The best that can be done for some code, and what running it once then costs.
#[derive(Default)]
pub struct Best<'c> {
    cost: f64,
    pub choices: Vec<Choice<'c>>,
    /// The outermost candidates that stay scalar, each with the reason in words for the user.
    pub declined: Vec<(Op<'c>, String)>,
}

impl Best<'_> {
    fn add(&mut self, other: Self, times: f64) {
        self.cost += other.cost * times;
        self.choices.extend(other.choices);
        self.declined.extend(other.declined);
    }
}

pub struct Chooser<'a, 'c> {
    pub cpu: &'a qd::CpuAttr,
    pub min_gain: f64,
    pub reordering: Reordering<'c>,
}

impl<'c> Chooser<'_, 'c> {
    pub fn block(&self, block: Block<'c>) -> Best<'c> {
        let mut best = Best::default();
        for op in block.ops() {
            match op.region_count() {
                0 => best.cost += cost::of_op(op) as f64,
                _ => best.add(self.op_with_regions(op), 1.0),
            }
        }
        best
    }

    /// Inner loops are decided first, so that an outer loop competes with the best use of lanes inside it.
    pub fn op_with_regions(&self, op: Op<'c>) -> Best<'c> {
        let mut scalar = Best { cost: table::CONTROL * cost::expected_trips(op), ..Best::default() };
        for (block, runs) in cost::expected_runs(op) {
            scalar.add(self.block(block), runs);
        }
        let Some(candidate) = Candidate::of(op, &self.reordering) else { return scalar };
        candidate.and_then(|candidate| self.in_lanes(candidate, &scalar)).unwrap_or_else(|reason| {
            scalar.declined = vec![(op, reason)];
            scalar
        })
    }

    fn in_lanes(&self, candidate: Candidate<'c>, rival: &Best<'c>) -> Result<Best<'c>, String> {
        let shapes = Shapes::along(candidate.range.index);
        let mut plan = Plan::of(&candidate, &shapes, self.cpu);
        let (once, step) = VectorCosts { shapes: &shapes, lanes: plan.lanes, cpu: self.cpu }.of_loop(candidate.op);
        let in_order = candidate.totals.iter().filter(|&&total| total == Total::InOrder).count();
        let step = step + (in_order * plan.lanes) as f64 * table::EXTRACT_AND_INSERT;
        // Each halving of a minimum or a maximum of reals tests for NaN too. That matters in a loop that is surely short.
        let is_extremum = |(total, result): &(&Total, Value)| {
            matches!(total, Total::InLanes(Update::Min | Update::Max)) && result.ty().is_float()
        };
        let extrema = candidate.totals.iter().zip(candidate.op.results()).filter(is_extremum).count();
        let once = once + cost::max_trips(candidate.op).map_or(0.0, |_| extrema as f64 * table::COMBINE_LANES);
        let trips = cost::expected_trips(candidate.op);
        let in_lanes = |trips: f64| once + step * (trips / plan.lanes as f64).ceil();
        // Only in the loop's own block, as a branch under another is reached less often.
        let branches_on_data = candidate
            .body()
            .ops()
            .into_iter()
            .filter(|&op| op.is(OpKind::ScfIf) && !op.has(keys::UNLIKELY) && shapes.diverges(op));
        let iteration = rival.cost / trips + table::MISPREDICTION * branches_on_data.count() as f64;

        // A loop that keeps its scalar form for small counts need only pay for large ones.
        let is_guarded = Plan::can_guard(&candidate);
        let judged_at = if is_guarded && rival.choices.is_empty() { trips.max(4.0 * plan.lanes as f64) } else { trips };
        let (gain, cost) = (iteration * judged_at / in_lanes(judged_at), in_lanes(trips).min(iteration * trips));
        let break_even = ((once + step) / iteration).ceil() as i64;
        let break_even = if plan.has_scalar_tail { break_even.max(plan.lanes as i64) } else { break_even };
        plan.least_trips = is_guarded.then_some(break_even).filter(|&least| least > 2);
        if rival.choices.is_empty() && gain < self.min_gain {
            Err(format!("{} lanes would be about {gain:.1} times as fast", plan.lanes))
        } else if !rival.choices.is_empty() && gain < 1.0 {
            Err("the lanes do better along an inner loop".into())
        } else {
            Ok(Best { cost, choices: vec![Choice { candidate, shapes, plan }], declined: Vec::new() })
        }
    }
}
