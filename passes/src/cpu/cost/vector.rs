//! Rough costs of a loop whose iterations run in lanes.

use qd_dialect::{Access, Block, Op, Value, qd};

use super::{calls_libm, divides_integers, expected_runs, expected_trips, of_op, table, vector_function};
use crate::analysis::affine::split_constant;
use crate::analysis::rows::{Neighbourhood, adds_to_copy, neighbourhoods};
use crate::analysis::shapes::{Shape, Shapes};

/// Whether lanes this far apart are best reached by contiguous accesses and shuffles.
pub fn is_interleaved(stride: i64) -> bool {
    (1..=16).contains(&stride)
}

/// The same for accesses that together reach most of each lane's components, such as the 27 of a lattice's cell.
pub fn can_interleave(stride: i64) -> bool {
    (1..=32).contains(&stride)
}

pub struct VectorCosts<'s, 'c> {
    pub shapes: &'s Shapes<'c>,
    pub lanes: usize,
    pub cpu: &'s qd::CpuAttr,
}

/// The memory and the offset, without its constant, of each gather so far in a block.
type Gathered<'c> = Vec<(Value<'c>, Value<'c>)>;

impl<'c> VectorCosts<'_, 'c> {
    /// The costs of the loop that the shapes are for: what it takes once, and for each step.
    pub fn of_loop(&self, op: Op<'c>) -> (f64, f64) {
        (table::START_LANES + op.result_count() as f64 * table::COMBINE_LANES, table::CONTROL + self.block(op.body(0)))
    }

    fn block(&self, block: Block<'c>) -> f64 {
        let mut gathered = Gathered::new();
        let costs = block.statements().into_iter().map(|op| match Access::of(op) {
            Some(access) if adds_to_copy(access) => 0.0,
            Some(access) => self.access(access, &mut gathered),
            None if op.region_count() > 0 => self.branch_or_loop(op),
            None => self.arithmetic(op),
        });
        costs.sum::<f64>() + self.additions_to_copies(block)
    }

    /// Each term is shuffled and spilled. Then each lane loads the offset of each neighbourhood, and updates each row.
    fn additions_to_copies(&self, block: Block<'c>) -> f64 {
        let additions: Vec<_> =
            block.ops().into_iter().filter_map(Access::of).filter(|&one| adds_to_copy(one)).collect();
        let of_lane = |near: Neighbourhood| table::CONTROL + (table::PLAIN_UPDATE as usize * near.rows.len()) as f64;
        let for_each_lane: f64 = neighbourhoods(&additions).into_iter().map(of_lane).sum();
        table::FURTHER_COMPONENT * additions.len() as f64 + for_each_lane * self.lanes as f64
    }

    fn branch_or_loop(&self, op: Op<'c>) -> f64 {
        let diverges = self.shapes.diverges(op);
        let control = if diverges { table::DIVERGENT_CONTROL } else { table::CONTROL };
        let mut cost = control * expected_trips(op);
        for (block, runs) in expected_runs(op) {
            cost += self.block(block)
                * match (diverges, op.is_loop()) {
                    (false, _) => runs,
                    (true, true) => runs * table::DIVERGENCE,
                    // Lanes that disagree take both sides.
                    (true, false) => runs.ceil(),
                };
        }
        cost
    }

    /// How many registers the widest vector of an op fills, if it has any.
    fn registers(&self, op: Op<'c>) -> Option<f64> {
        let values = op.operands().into_iter().chain(op.results());
        let widest =
            values.filter(|&value| self.shapes.get(value) == Shape::Varying).map(|value| value.ty().bits()).max()?;
        Some((widest as usize * self.lanes).div_ceil(self.cpu.vector_bits as usize) as f64)
    }

    fn arithmetic(&self, op: Op<'c>) -> f64 {
        let scalar = of_op(op) as f64;
        let is_lane_by_lane = (calls_libm(op) && vector_function(op, self.cpu).is_none()) || divides_integers(op);
        match self.registers(op) {
            None => scalar,
            Some(_) if is_lane_by_lane => (scalar + table::EXTRACT_AND_INSERT) * self.lanes as f64,
            Some(registers) => scalar * registers,
        }
    }

    fn access(&self, access: Access<'c>, gathered: &mut Gathered<'c>) -> f64 {
        let (scalar, lanes, registers) = (of_op(access.op) as f64, self.lanes as f64, self.registers(access.op));
        match self.shapes.address(access) {
            _ if access.is_atomic() => (scalar + table::ATOMIC_LANE) * lanes,
            Shape::Uniform if registers.is_none() => scalar,
            Shape::Linear(stride) if is_interleaved(stride) => {
                stride.min(table::DEAREST_INTERLEAVED_ACCESS) as f64 * registers.unwrap_or(1.0)
            }
            Shape::Linear(-1) => 2.0 * registers.unwrap_or(1.0),
            shape if access.writes() && !shape.stride().is_some_and(can_interleave) => table::SCATTER * lanes,
            _ => {
                let place = (access.memory(), split_constant(access.indices()[0], i64::MIN..i64::MAX).0);
                let is_further = gathered.iter().rev().take(8).any(|&earlier| earlier == place);
                gathered.extend((!is_further).then_some(place));
                match (access.writes(), is_further) {
                    (true, false) => table::SCATTER * lanes,
                    (true, true) => lanes,
                    (false, false) => table::GATHER * lanes,
                    (false, true) => table::FURTHER_COMPONENT,
                }
            }
        }
    }
}
