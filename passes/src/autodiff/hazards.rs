//! Refuses loads whose value the derivative cannot rely on, where the indices alone show it.
//!
//! It refuses only what is evidently wrong. Indices that are computed or loaded are beyond it; `qd-validate-accesses`
//! checks those when the kernel runs.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Dimension, Op, PassResult, Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use super::variables::enclosing_parallel;
use crate::analysis::affine::split_constant;

/// An index, as a value plus a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Index<'c> {
    base: Option<Value<'c>>,
    offset: i64,
    /// The loop whose index the base is, and its range.
    counter: Option<(Op<'c>, Dimension<'c>)>,
}

impl<'c> Index<'c> {
    /// Constants of any size are summed, and wrap. No code is generated from the sum, so it needs no tighter rule.
    fn of(value: Value<'c>) -> Self {
        if let Some(offset) = value.as_int() {
            return Self { base: None, offset, counter: None };
        }
        let (base, offset) = split_constant(value, i64::MIN..i64::MAX);
        Self { base: Some(base), offset, counter: Dimension::of_index(base) }
    }

    /// How many values it takes, if that is a constant.
    fn trips(self) -> Option<u64> {
        self.counter?.1.constant_extent()
    }

    fn is_parallel(self) -> bool {
        self.counter.is_some_and(|(owner, _)| owner.is(QdParallel))
    }

    /// Whether it takes the same values in every iteration of a loop.
    fn repeats_in(self, outer: Op<'c>) -> bool {
        match self.counter {
            Some((owner, range)) => owner != outer && !range.lower.is_inside(outer) && !range.upper.is_inside(outer),
            None => self.base.is_none_or(|base| !base.is_inside(outer)),
        }
    }

    /// Two indices cover the same values if this is equal, or for those of parallel loops, the same but for a shift.
    fn span(self) -> Span<'c> {
        let values = self.counter.map_or([self.base, None], |(_, range)| [Some(range.lower), Some(range.upper)]);
        (values, if self.is_parallel() { 0 } else { self.offset })
    }
}

/// The base, or the bounds of its loop; and the offset.
type Span<'c> = ([Option<Value<'c>>; 2], i64);

/// An access, with its place in program order.
struct Touch<'c> {
    access: Access<'c>,
    indices: Vec<Index<'c>>,
    order: usize,
}

impl<'c> Touch<'c> {
    fn all_in(kernel: qd::KernelOp<'c>) -> Vec<Self> {
        let touch = |(order, access): (usize, Access<'c>)| Self {
            access,
            indices: access.indices().into_iter().map(Index::of).collect(),
            order,
        };
        Access::all_in(kernel).into_iter().enumerate().map(touch).collect()
    }

    fn region(&self) -> (Value<'c>, Vec<Span<'c>>) {
        (self.access.memory(), self.indices.iter().map(|index| index.span()).collect())
    }
}

/// An access whose value matters, and a write to the same region.
#[derive(Clone, Copy)]
struct Conflict<'t, 'c> {
    read: &'t Touch<'c>,
    write: &'t Touch<'c>,
}

/// The first conflict that is a hazard, among those of the chosen accesses: the access, and the write.
fn first_hazard<'c>(
    kernel: qd::KernelOp<'c>,
    is_chosen: impl Fn(Op<'c>) -> bool,
    is_hazard: impl Fn(Conflict<'_, 'c>) -> bool,
) -> Option<(Op<'c>, Op<'c>)> {
    let touches = Touch::all_in(kernel);
    let mut writes: FxHashMap<_, Vec<&Touch>> = FxHashMap::default();
    for write in touches.iter().filter(|touch| touch.access.writes()) {
        writes.entry(write.region()).or_default().push(write);
    }
    for read in touches.iter().filter(|touch| is_chosen(touch.access.op)) {
        for &write in writes.get(&read.region()).into_iter().flatten() {
            let conflict = Conflict { read, write };
            if conflict.shares_elements(*kernel) && is_hazard(conflict) {
                return Some((read.access.op, write.access.op));
            }
        }
    }
    None
}

impl<'c> Conflict<'_, 'c> {
    fn index_pairs(self) -> impl Iterator<Item = (Index<'c>, Index<'c>)> {
        self.read.indices.iter().copied().zip(self.write.indices.iter().copied())
    }

    fn shares_elements(self, kernel: Op<'c>) -> bool {
        let overlap = |(a, b): (Index, Index)| a.trips().is_none_or(|trips| a.offset.abs_diff(b.offset) < trips);
        let has_same_loops = self.index_pairs().all(|(a, b)| a.base == b.base);
        // Under a condition, two loops over one range may touch different parts of it, such as two triangles.
        let store = self.write.access.op;
        let covers_range = !is_conditional(store, store.enclosing_loops().last().unwrap_or(kernel));
        self.index_pairs().all(overlap) && (has_same_loops || covers_range)
    }

    /// Whether one iteration of a parallel loop reads what another writes.
    fn crosses_iterations(self) -> bool {
        let Some(parallel) = enclosing_parallel(self.read.access.op) else { return false };
        if !self.write.access.op.is_inside(*parallel) || self.read.access.memory().is_inside(*parallel) {
            return false;
        }
        let is_shifted = self.index_pairs().any(|(a, b)| a != b && (a.is_parallel() || b.is_parallel()));
        is_shifted || self.is_written_by_several(parallel)
    }

    /// Whether the write ignores an index of the loop, so that the iterations that differ in it all write one element.
    fn is_written_by_several(self, parallel: qd::ParallelOp<'c>) -> bool {
        let indices = &self.write.indices;
        let is_ignored = |dimension: Dimension<'c>| {
            dimension.constant_extent().is_none_or(|trips| trips > 1)
                && indices.iter().all(|index| index.base != Some(dimension.index))
        };
        indices.iter().all(|index| index.is_parallel() || index.repeats_in(*parallel))
            && parallel.dimensions().into_iter().any(is_ignored)
            && !is_conditional(self.write.access.op, *parallel)
    }

    /// Whether the write runs after the read, later in the program or in the next iteration of a serial loop.
    fn overwrites(self) -> bool {
        let (read, write) = (self.read.access, self.write.access);
        // An atomic `min` or `max` reads the final value, to which the other updates of its kind contribute.
        if read.writes() && read.update() == write.update() {
            return false;
        }
        let common = read.op.ancestors().find(|&outer| write.op.is_inside(outer)).expect("both are in one kernel");
        let block_in_common =
            |op: Op<'c>| op.self_and_ancestors().find(|op| op.parent() == Some(common)).map(Op::block);
        let may_exclude_each_other = block_in_common(read.op) != block_in_common(write.op)
            || (is_conditional(read.op, common) && is_conditional(write.op, common));
        let mut serial_loops = common.self_and_ancestors().filter(|op| op.is_loop() && !op.is(QdParallel));
        !may_exclude_each_other
            && (self.write.order > self.read.order || serial_loops.any(|outer| self.recurs_in(outer)))
    }

    /// Whether each iteration of a loop writes the same elements, with values that may differ.
    fn recurs_in(self, outer: Op<'c>) -> bool {
        let write = self.write.access;
        self.read.indices.iter().chain(&self.write.indices).all(|index| index.repeats_in(outer))
            && (write.is_atomic() || write.values()[0].is_inside(outer))
    }
}

fn is_conditional<'c>(op: Op<'c>, within: Op<'c>) -> bool {
    op.ancestors().take_while(|&outer| outer != within).any(|outer| outer.is(ScfIf))
}

/// Whether a load in a parallel loop may keep apart from the writes of other iterations in a way that indices do not show:
/// by a barrier, or by a condition that picks one colour of a grid.
pub fn may_be_apart(load: Op) -> bool {
    let Some(parallel) = enclosing_parallel(load) else { return false };
    let mut pending: Vec<_> = load.ancestors().filter(|outer| outer.is(ScfIf)).map(|outer| outer.operand(0)).collect();
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let Some(op) = value.definition().filter(|op| op.is_inside(*parallel) && seen.insert(value)) else { continue };
        let is_pattern = matches!(op.kind(), ArithRemSI | ArithRemUI | ArithAndI | ArithXOrI) && value.ty().bits() > 1;
        if is_pattern || (op.is(QdLoad) && value.ty().is_int()) {
            return true;
        }
        pending.extend(op.operands().into_iter().chain(op.blocks().flat_map(|block| block.terminator().operands())));
    }
    parallel.contains(QdBarrier)
}

fn line(op: Op) -> String {
    op.location().frames().last().map_or_else(|| "the kernel".into(), |frame| format!("line {}", frame.line))
}

/// Refuses a load that `matters`, in a parallel loop, of what another iteration writes.
pub fn refuse_exchanges<'c>(kernel: qd::KernelOp<'c>, matters: impl Fn(Op<'c>) -> bool) -> PassResult<'c> {
    let hazard = first_hazard(kernel, |op| op.is(QdLoad) && matters(op), |conflict| conflict.crosses_iterations());
    let Some((load, store)) = hazard else { return Ok(()) };
    Err(load.failure(format!(
        "Cross-iteration read-after-write: this reads what another iteration of the parallel loop writes, at {}. Make \
         the loop serial with qd.loop_config(serialize=True), or write to a second array",
        line(store)
    )))
}

/// Refuses a kernel that overwrites an element after one of these accesses, which the gradient has to read again.
pub fn refuse_overwrites<'c>(kernel: qd::KernelOp<'c>, reread: &FxHashSet<Op<'c>>) -> PassResult<'c> {
    let hazard = first_hazard(kernel, |op| reread.contains(&op), |conflict| conflict.overwrites());
    let Some((load, store)) = hazard else { return Ok(()) };
    Err(load.failure(format!(
        "the gradient needs the value that this element has here, but {} overwrites it. Launch the kernel under \
         qd.ad.Tape, or write the new value to another element",
        line(store)
    )))
}
