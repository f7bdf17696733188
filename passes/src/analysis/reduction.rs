//! Which values that a serial loop carries are reductions, and whether their terms may be taken in another order.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Op, Update, Value, keys, qd, scf};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::support::region_edges::region_edges;
use crate::support::rounding;

/// A carried value that a loop does nothing with but combine terms into, always by the same update.
pub struct Reduction<'c> {
    pub update: Update,
    /// The loop's result.
    total: Value<'c>,
    /// Whether it is a sum that gets one rounded term at most in each iteration.
    adds_one_term: bool,
}

impl<'c> Reduction<'c> {
    /// It follows the running total from the loop's argument at `position`. The total may pass through branches, selects
    /// and inner loops, but nothing else may see it, and no path may replace it by another value or count it twice.
    pub fn of(counted: scf::ForOp<'c>, position: usize) -> Option<Self> {
        let (start, end) = (counted.iter_args()[position], counted.body().terminator());
        let (mut totals, mut pending, mut users) = (FxHashSet::from_iter([start]), vec![start], Vec::new());
        while let Some(total) = pending.pop() {
            for (user, operand) in total.uses() {
                let next = match user.kind() {
                    _ if user == end => (operand == position).then(Vec::new)?,
                    ScfYield | ScfCondition | ScfFor | ScfWhile => passed_on(user, operand)?,
                    ArithSelect if operand > 0 => user.results(),
                    _ => update_by(user, operand).map(|_| user.results())?,
                };
                pending.extend(next.into_iter().filter(|&value| totals.insert(value)));
                users.push((user, operand));
            }
        }

        let mut steps = users.iter().filter(|&&(user, operand)| update_by(user, operand).is_some());
        let is_plain_term = |&(step, _): &(Op, usize)| {
            matches!(step.kind(), ArithAddF | ArithSubF) && step.enclosing_loops().next() == Some(*counted)
        };
        let adds_one_term = steps.next().is_some_and(is_plain_term) && steps.next().is_none();

        let mut update = None;
        for (user, operand) in users.into_iter().filter(|&(user, _)| user != end) {
            let totals_among_operands = user.operands().into_iter().filter(|value| totals.contains(value)).count();
            let is_sound = match update_by(user, operand) {
                Some(own) => totals_among_operands == 1 && *update.get_or_insert(own) == own,
                None if user.is(ArithSelect) => totals_among_operands == 2,
                None => {
                    let mut edges = region_edges(owner_of_edges(user)).into_iter();
                    edges.all(|edge| totals.contains(&edge.source) || !totals.contains(&edge.target))
                }
            };
            if !is_sound {
                return None;
            }
        }
        totals.contains(&end.operand(position)).then_some(Self {
            update: update?,
            total: counted.result(position),
            adds_one_term,
        })
    }

    /// Whether the order of the terms shows in the rounding of the total.
    fn is_rounded(&self) -> bool {
        self.total.ty().is_float() && matches!(self.update, Update::Add | Update::Mul)
    }
}

fn owner_of_edges(carrier: Op) -> Op {
    if carrier.region_count() > 0 { carrier } else { carrier.parent().expect("the op that a terminator ends") }
}

/// The arguments and results that an operand of an `scf` op or terminator becomes. `None` for a bound or a condition.
fn passed_on(carrier: Op, operand: usize) -> Option<Vec<Value>> {
    let first_passed = match carrier.kind() {
        ScfFor => 3,
        ScfCondition => 1,
        _ => 0,
    };
    let edges = region_edges(owner_of_edges(carrier)).into_iter();
    let from_here = edges.filter(|edge| edge.carrier == carrier && edge.source == carrier.operand(operand));
    (operand >= first_passed).then(|| from_here.map(|edge| edge.target).collect())
}

/// The update that an op applies to its operand at this position.
fn update_by(op: Op, operand: usize) -> Option<Update> {
    Some(match (op.kind(), operand) {
        (ArithAddF | ArithAddI, _) | (ArithSubF | ArithSubI, 0) | (MathFma, 2) => Update::Add,
        (ArithMulF | ArithMulI, _) => Update::Mul,
        (ArithMinNumF | ArithMinSI, _) => Update::Min,
        (ArithMaxNumF | ArithMaxSI, _) => Update::Max,
        (ArithMinUI, _) => Update::UnsignedMin,
        (ArithMaxUI, _) => Update::UnsignedMax,
        (ArithAndI, _) => Update::And,
        (ArithOrI, _) => Update::Or,
        (ArithXOrI, _) => Update::Xor,
        _ => return None,
    })
}

/// Says which reductions of a module may take their terms in any order. It works once layouts are lowered.
///
/// A gradient's replay may choose another order than the kernel did. So a rounded total keeps its order if anything is
/// decided by it, such as a branch, an index or a maximum.
pub struct Reordering<'c> {
    module: Op<'c>,
    decisive: std::cell::OnceCell<FxHashSet<Value<'c>>>,
}

impl<'c> Reordering<'c> {
    pub fn of(module: Op<'c>) -> Self {
        Self { module, decisive: Default::default() }
    }

    /// Whether the terms of a total that must keep its order can be computed ahead, and then added one by one. Under fast
    /// math that is not tried, as few totals keep their order there.
    pub fn allows_terms_ahead(&self, reduction: &Reduction<'c>) -> bool {
        reduction.adds_one_term && reduction.total.ty().bits() >= 32 && !self.module.has(keys::FAST_MATH)
    }

    pub fn allows(&self, reduction: &Reduction<'c>) -> bool {
        let is_decisive = || self.decisive.get_or_init(|| decisive(self.module)).contains(&reduction.total);
        // Partial sums in `f16` would overflow too soon.
        !reduction.is_rounded()
            || (self.module.has(keys::FAST_MATH) && reduction.total.ty().bits() >= 32 && !is_decisive())
    }
}

/// Whether a small change to an operand makes only a small change to the result.
fn is_smooth(op: Op) -> bool {
    rounding::has_quicker_form(op)
        || matches!(
            op.kind(),
            ArithAddF | ArithSubF | ArithMulF | ArithNegF | ArithExtF | ArithTruncF | MathFma | MathRsqrt
        )
}

/// The reals that something other than smooth arithmetic, or an array's element, depends on.
fn decisive<'c>(module: Op<'c>) -> FxHashSet<Value<'c>> {
    let ops = module.descendants();
    let scratch_offset = |access: Access| access.memory().defining_op().map(qd::ScratchOp::offset);
    let loads = ops.iter().filter_map(|&op| Access::of(op)).filter(|access| !access.writes());
    let reread: FxHashSet<_> = loads.filter_map(scratch_offset).collect();
    // A replay reads an array as the kernel left it, but computes a variable again.
    let is_variable = |access: Access| {
        !access.memory().comes_from(QdSlot)
            && !access.memory().comes_from(QdPrivateCopy)
            && scratch_offset(access).is_none_or(|at| reread.contains(&at))
    };

    let (mut pending, mut sources) = (Vec::new(), FxHashMap::<Value, Vec<Value>>::default());
    for op in ops {
        region_edges(op).into_iter().for_each(|edge| sources.entry(edge.target).or_default().push(edge.source));
        let is_harmless = match Access::of(op) {
            Some(access) => !is_variable(access) && access.update().is_none_or(|update| update == Update::Add),
            None => is_smooth(op) || op.kind().dialect() == "scf",
        };
        if !is_harmless {
            pending.extend(op.operands());
        } else if is_smooth(op) {
            sources.insert(op.result(0), op.operands());
        }
    }
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        reached.insert(value);
        pending.extend(sources.remove(&value).unwrap_or_default());
    }
    reached
}
