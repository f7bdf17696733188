//! Finds the integers of a loop that are constant, or rise by one, over long runs of iterations.

use qd_dialect::OpKind::*;
use qd_dialect::arith::CmpIPredicate;
use qd_dialect::{Op, Value, arith, scf};
use rustc_hash::FxHashMap;

use crate::analysis::affine::Affine;

/// Rows and periods shorter than this give runs of at most two vectors of `f32`, which do not repay their start.
pub const SHORTEST_RUN: i64 = 32;

/// How a value changes from one iteration of a run to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slope {
    Flat,
    /// By one.
    Rising,
    /// The `xor` of a rising value and a flat one, of which only the sign is flat.
    Sign,
}

use Slope::*;

/// What ends the run on which an op keeps its slope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Comparison {
        rising_is_left: bool,
    },
    SignTest,
    Clamp,
    /// The quotient by the flat operand changes.
    Division,
    /// The rising operand reaches a multiple of this power of two.
    Period(i64),
}

/// An op whose result has a slope.
#[derive(Clone, Copy)]
pub struct Step<'c> {
    pub op: Op<'c>,
    pub slope: Slope,
    /// With the rising value and the flat one that it depends on.
    pub limit: Option<(Limit, [Value<'c>; 2])>,
}

/// The steps of a one-dimensional loop, in program order.
pub fn analyse(owner: Op) -> Vec<Step> {
    let mut slopes = Slopes { owner, known: FxHashMap::from_iter([(owner.dimensions()[0].index, Rising)]) };
    let mut steps = Vec::new();
    for op in owner.descendants().into_iter().filter(|op| op.kind().dialect() == "arith" && op.result_count() == 1) {
        if let Some(step) = slopes.step(op) {
            slopes.known.insert(op.result(0), step.slope);
            steps.push(step);
        }
    }
    steps
}

struct Slopes<'c> {
    owner: Op<'c>,
    known: FxHashMap<Value<'c>, Slope>,
}

impl<'c> Slopes<'c> {
    fn of(&self, value: Value<'c>) -> Option<Slope> {
        self.known.get(&value).copied().or_else(|| (!value.is_inside(self.owner)).then_some(Flat))
    }

    fn step(&self, op: Op<'c>) -> Option<Step<'c>> {
        let operands: Vec<_> = op.operands().into_iter().map(|value| self.of(value)).collect::<Option<_>>()?;
        let always = |slope| Some(Step { op, slope, limit: None });
        match (op.kind(), &operands[..]) {
            (ArithAddI | ArithSubI, _) => always(self.slope_of_sum(op)?),
            (ArithSelect, [Flat, Rising, Rising]) => always(Rising),
            (ArithXOrI, [Rising, Flat]) => always(Sign),
            (ArithMulI | ArithAndI | ArithOrI | ArithXOrI | ArithCmpI | ArithSelect | ArithExtUI, all)
                if all.iter().all(|slope| *slope == Flat) =>
            {
                always(Flat)
            }
            (ArithCmpI, [Sign, Flat]) => sign_test(op.dyn_cast()?),
            (_, [Rising, Flat]) => self.limited_step(op, [op.operand(0), op.operand(1)]),
            (ArithCmpI | ArithMinSI | ArithMaxSI, [Flat, Rising]) => {
                self.limited_step(op, [op.operand(1), op.operand(0)])
            }
            _ => None,
        }
    }

    /// A sum wraps around just as the index plus a constant does, so it has no limit.
    fn slope_of_sum(&self, op: Op<'c>) -> Option<Slope> {
        let rise = |value| [Flat, Rising].iter().position(|&slope| self.of(value) == Some(slope)).map(|by| by as i64);
        match Affine::of_op(op)?.step(rise)? {
            0 if op.operands().into_iter().all(|value| self.of(value) == Some(Flat)) => Some(Flat),
            1 => Some(Rising),
            _ => None,
        }
    }

    fn limited_step(&self, op: Op<'c>, [rising, flat]: [Value<'c>; 2]) -> Option<Step<'c>> {
        let period = |size: i64| (size >= SHORTEST_RUN && size.count_ones() == 1).then_some(Limit::Period(size));
        let (slope, limit) = match op.kind() {
            ArithCmpI if !is_unsigned(op.dyn_cast()?) && self.would_save_a_mask(op) => {
                (Flat, Limit::Comparison { rising_is_left: op.operand(0) == rising })
            }
            ArithMinSI | ArithMaxSI if is_outside_every_loop(flat) => (Rising, Limit::Clamp),
            // The front end's `select` keeps a divisor from being one that traps.
            ArithDivSI if flat.as_int().map_or(flat.comes_from(ArithSelect), |size| size >= SHORTEST_RUN) => {
                (Flat, Limit::Division)
            }
            ArithAndI => (Rising, period(flat.as_int()? + 1)?),
            ArithShRSI => (Flat, period(1 << (flat.as_int()? & 31))?),
            _ => return None,
        };
        Some(Step { op, slope, limit: Some((limit, [rising, flat])) })
    }

    /// A test under a branch on data saves no mask. A condition from an `scf.if` is a chain of `and` or `or`.
    fn would_save_a_mask(&self, test: Op<'c>) -> bool {
        let is_on_indices = |condition| self.of(condition).is_some() || Value::comes_from(condition, ScfIf);
        let mut around = test.ancestors().take_while(|&outer| outer != self.owner);
        around.all(|outer| outer.dyn_cast().map(scf::IfOp::condition).is_some_and(is_on_indices))
    }
}

/// `(rising ^ flat) < 0`, by which the front end rounds a quotient down.
fn sign_test(test: arith::CmpIOp) -> Option<Step> {
    let rising = test.lhs().defining_op::<arith::XOrIOp>()?.lhs();
    let step = Step { op: *test, slope: Flat, limit: Some((Limit::SignTest, [rising, test.rhs()])) };
    (test.predicate() == CmpIPredicate::Slt && test.rhs().as_int() == Some(0)).then_some(step)
}

fn is_unsigned(test: arith::CmpIOp) -> bool {
    use CmpIPredicate::*;
    matches!(test.predicate(), Ult | Ule | Ugt | Uge)
}

/// Such a value is the edge of an array. One that varies with an outer loop may clamp most of a row.
fn is_outside_every_loop(value: Value) -> bool {
    value.block().parent().is_some_and(|owner| !owner.self_and_ancestors().any(Op::is_loop))
}
