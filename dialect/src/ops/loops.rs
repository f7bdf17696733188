//! Loops, through `LoopLikeOpInterface`.

use crate::ods::qd::{self, Update};
use crate::ods::{AttrValue, OpKind};
use crate::sys::{Block, Op, Type, Value};

/// One index of a counted loop, with its range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dimension<'c> {
    pub index: Value<'c>,
    pub lower: Value<'c>,
    pub upper: Value<'c>,
}

impl<'c> Dimension<'c> {
    /// The loop that a value is an index of, and that dimension of it.
    pub fn of_index(value: Value<'c>) -> Option<(Op<'c>, Self)> {
        let owner = value.definition().is_none().then(|| value.block().parent())??;
        owner.dimensions().into_iter().find(|dimension| dimension.index == value).map(|dimension| (owner, dimension))
    }

    /// The length of the range, if both bounds are constants.
    pub fn constant_extent(self) -> Option<u64> {
        Some(self.upper.as_int()?.saturating_sub(self.lower.as_int()?).max(0) as u64)
    }
}

impl<'c> Op<'c> {
    /// The dimensions of a counted loop, outermost first. Any other op has none.
    pub fn dimensions(self) -> Vec<Dimension<'c>> {
        let all = (0..).map_while(|position| self.loop_dimension(position));
        all.map(|[index, lower, upper]| Dimension { index, lower, upper }).collect()
    }

    /// The block in which an iteration of a loop ends.
    pub fn loop_body(self) -> Block<'c> {
        self.body(self.region_count() - 1)
    }

    /// The loops around this op, innermost first.
    pub fn enclosing_loops(self) -> impl Iterator<Item = Self> {
        self.ancestors().filter(|outer| outer.is_loop())
    }

    /// The loop that runs this one for each result of a `qd.active_run`. The two are one loop of the user's.
    pub fn loop_over_runs(self) -> Option<Self> {
        let run = self.operands().into_iter().find(|bound| bound.comes_from(OpKind::QdActiveRun))?;
        run.definition()?.enclosing_loops().next().filter(|_| self.is_loop())
    }

    /// Whether it is a `qd.repeat` or a `qd.concurrent`: an op that orders tasks, and is none itself.
    pub fn orders_tasks(self) -> bool {
        matches!(self.kind(), OpKind::QdRepeat | OpKind::QdConcurrent)
    }
}

impl<'c> qd::ParallelOp<'c> {
    pub fn indices(self) -> Vec<Value<'c>> {
        self.body().arguments()
    }

    /// The update of each result, and its type.
    pub fn reductions(self) -> Vec<(Update, Type<'c>)> {
        let update = |number| Update::from_attr(self.context().i64_attr(number)).expect("a verified update");
        self.updates().into_iter().flatten().map(update).zip(self.result_types()).collect()
    }
}
