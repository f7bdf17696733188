//! The log of one launch: an array of 4-byte words, with a record for each run of a block that logs something.
//!
//! The kernel's own record is at the start. All others are claimed from one counter, and where a claim starts is a value
//! like any other in the record of the block that makes it. So the gradient finds any record from the first.
//!
//! | Loop | Claims |
//! | --- | --- |
//! | Counted | Once, as far out as its bounds are known. Word *k* of all its records lies together, for vector code. |
//! | Over sparse cells | Once, after counting them. A record has the cell's indices, so the gradient's loop is dense. |
//! | `scf.while` | In each iteration, for the next |
//!
//! The kernel writes only the records that fit, and yields the words that all would take.

use qd_dialect::OpKind::{ArithMulI, QdKernel, QdParallel, ScfFor};
use qd_dialect::{Block, Builder, Compare, Dimension, Op, Update, Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::autodiff::tape::{Words, words};
use crate::support::parallel_loops::in_parallel;

/// Where the record of the present run of a block is. Word *k* is at `base + k * count + position`.
#[derive(Clone, Copy)]
struct Place<'c> {
    base: Value<'c>,
    count: Value<'c>,
    position: Value<'c>,
}

impl<'c> Place<'c> {
    fn word(self, b: Builder<'c>, number: i64) -> Value<'c> {
        b.add(b.add(self.base, b.apply_int(ArithMulI, self.count, number)), self.position)
    }
}

/// The body of the kernel or of a loop, and the values that it and its branches log.
struct Scope<'c> {
    place: Place<'c>,
    /// Each with its first word.
    values: Vec<(Value<'c>, i64)>,
    width: i64,
}

pub struct Log<'c> {
    kernel: qd::KernelOp<'c>,
    words: Words,
    /// The variable with the words that have been claimed.
    claimed: Option<Value<'c>>,
    /// What is to be logged in each scope that has no place yet.
    pending: FxHashMap<Block<'c>, Vec<Value<'c>>>,
    scopes: Vec<Scope<'c>>,
    /// Each loop over cells that has records, the number of its cells, and the position of an iteration's record.
    lists: Vec<(qd::ParallelOp<'c>, Value<'c>, Value<'c>)>,
}

fn scope_of(block: Block) -> Block {
    match block.parent() {
        Some(owner) if !owner.is(QdKernel) && !owner.is_loop() => scope_of(owner.block()),
        _ => block,
    }
}

fn is_counted(op: Op) -> bool {
    op.is(ScfFor) || (op.is(QdParallel) && op.dyn_cast().and_then(qd::ParallelOp::cells).is_none())
}

/// Moves the computation of a value out of a loop, if it is the same in every iteration.
fn hoist<'c>(value: Value<'c>, outer: Op<'c>) -> bool {
    if !value.is_inside(outer) {
        return true;
    }
    let op = value.definition().filter(|op| op.region_count() == 0 && op.is_speculatable());
    let movable = op.filter(|op| op.operands().into_iter().all(|operand| hoist(operand, outer)));
    movable.inspect(|&op| Builder::before(outer).take(op)).is_some()
}

fn wide<'c>(b: Builder<'c>, index: Value<'c>) -> Value<'c> {
    b.resize(index, 64, true)
}

impl<'c> Log<'c> {
    /// Adds the claims to a kernel. `listed` has the loops over cells that need records, whatever else they log.
    pub fn new(kernel: qd::KernelOp<'c>, slot: usize, logged: Vec<Value<'c>>, listed: &[qd::ParallelOp<'c>]) -> Self {
        let (pending, scopes, lists) = Default::default();
        let mut this = Self { kernel, words: Words { slot }, claimed: None, pending, scopes, lists };
        logged.into_iter().chain(listed.iter().flat_map(|visit| visit.indices())).for_each(|value| this.add(value));
        if this.pending.is_empty() {
            return this;
        }
        let start = Builder::at_start_of(kernel);
        let claimed = start.variable(start.context().int(64));
        let place = Place { base: start.i64(0), count: start.i64(1), position: start.i64(0) };
        this.claimed = Some(claimed);
        // Inner loops first, as their claims add to the records of those outside.
        for owner in kernel.descendants().into_iter().rev().filter(|op| op.is_loop()) {
            for block in owner.blocks() {
                this.lay_out(block, |this, width| match owner.dyn_cast::<qd::ParallelOp>() {
                    _ if is_counted(owner) => this.place_counted(owner, width),
                    Some(visit) => this.place_cells(visit, width),
                    None => this.place_chained(block, width),
                });
            }
        }
        this.lay_out(kernel.body(), |_, width| {
            let b = Builder::after(claimed.definition().expect("a variable"));
            b.store(b.i64(width), claimed, &[]);
            place
        });
        this
    }

    fn add(&mut self, value: Value<'c>) {
        self.pending.entry(scope_of(value.block())).or_default().push(value);
    }

    fn lay_out(&mut self, block: Block<'c>, place: impl FnOnce(&mut Self, i64) -> Place<'c>) {
        let Some(values) = self.pending.get(&block) else { return };
        let is_chained = block.parent().is_some_and(|owner| owner.is_loop() && owner.dimensions().is_empty());
        let width = values.iter().map(|value| words(value.ty())).sum::<i64>() + i64::from(is_chained);
        let place = place(self, width);
        let number =
            |next: &mut i64, value: Value<'c>| Some((value, std::mem::replace(next, *next + words(value.ty()))));
        let values = self.pending.remove(&block).into_iter().flatten().scan(0, number).collect();
        self.scopes.push(Scope { place, values, width });
    }

    /// Claims records, and returns where they start. That is logged in one word, which bounds the size of a log.
    fn claim(&mut self, b: Builder<'c>, count: Value<'c>, width: i64) -> Value<'c> {
        let start = b.claim(b.apply_int(ArithMulI, count, width), self.claimed.expect("a counter"));
        let logged = b.resize(b.min(start, b.i64(u32::MAX.into())), 32, false);
        self.add(logged);
        b.resize(logged, 64, false)
    }

    fn place_counted(&mut self, innermost: Op<'c>, width: i64) -> Place<'c> {
        let (mut outermost, mut dimensions) = (innermost, innermost.dimensions());
        while let Some(outer) = outermost.parent().filter(|&outer| is_counted(outer))
            && dimensions.iter().all(|dimension| hoist(dimension.lower, outer) && hoist(dimension.upper, outer))
        {
            (outermost, dimensions) = (outer, [outer.dimensions(), dimensions].concat());
        }
        let (before, inside) = (Builder::before(outermost), Builder::at_start_of(innermost));
        let (mut count, mut position) = (before.i64(1), inside.i64(0));
        for Dimension { index, lower, upper } in dimensions {
            let (first, end) = (wide(before, lower), wide(before, upper));
            let trips = before.max(before.sub(end, first), before.i64(0));
            count = before.mul(count, trips);
            position = inside.add(inside.mul(position, trips), inside.sub(wide(inside, index), first));
        }
        Place { base: self.claim(before, count, width), count, position }
    }

    fn place_cells(&mut self, visit: qd::ParallelOp<'c>, width: i64) -> Place<'c> {
        let b = Builder::before(visit);
        let [total, taken] = [(); 2].map(|()| b.variable(b.context().int(32)));
        let counting = b.copy(*visit, &visit.operands(), &[]);
        let types: Vec<_> = visit.indices().iter().map(|index| index.ty()).collect();
        let inside = b.append_to(counting.region(0).add_block(&types));
        inside.atomic(Update::Add, inside.i32(1), total, &[]);
        qd::YieldOp::create(inside, &[]);

        let (cells, inside) = (b.load(total, &[]), Builder::at_start_of(visit));
        self.add(cells);
        let position = inside.atomic(Update::Add, inside.i32(1), taken, &[]);
        self.lists.push((visit, cells, position));
        let count = wide(b, cells);
        Place { base: self.claim(b, count, width), count, position: wide(inside, position) }
    }

    fn place_chained(&mut self, block: Block<'c>, width: i64) -> Place<'c> {
        let b = Builder::before(block.parent().expect("a loop"));
        let (next, count, position) = (b.variable(b.context().int(64)), b.i64(1), b.i64(0));
        b.store(self.claim(b, count, width), next, &[]);
        let inside = b.prepend_to(block);
        let base = inside.load(next, &[]);
        inside.store(self.claim(inside, count, width), next, &[]);
        Place { base, count, position }
    }

    /// Has the kernel write its log, and yield the size of that after its own results.
    pub fn write(self) {
        let Some(claimed) = self.claimed else { return };
        for Scope { place, values, width } in &self.scopes {
            let mut blocks: Vec<_> = values.iter().map(|(value, _)| value.block()).collect();
            let mut seen = FxHashSet::default();
            blocks.retain(|&block| seen.insert(block));
            for block in blocks {
                let own: Vec<_> = values.iter().filter(|(value, _)| value.block() == block).collect();
                let inputs = own.iter().map(|(value, _)| *value).chain([place.base, place.count, place.position]);
                let b = after_all(block, inputs);
                let end = b.add(place.base, b.apply_int(ArithMulI, place.count, *width));
                b.if_then(b.compare(Compare::Le, end, b.slot(self.words.slot + 1, end.ty())), |b| {
                    own.iter().for_each(|&&(value, word)| self.words.store(b, value, place.word(b, word), place.count));
                });
            }
        }
        let end = self.kernel.body().terminator();
        end.add_operands(&[Builder::before(end).load(claimed, &[])]);
    }

    /// Adds a read of the log before the op of each logged value, and returns what stands for which.
    pub fn read(self) -> FxHashMap<Value<'c>, Value<'c>> {
        let mut substitutes = FxHashMap::default();
        for Scope { place, values, .. } in &self.scopes {
            for &(value, word) in values {
                let b = value.definition().map_or_else(|| after_all(value.block(), [place.position]), Builder::before);
                let read = self.words.load(b, value.ty(), place.word(b, word), place.count);
                match value.definition() {
                    Some(_) => _ = substitutes.insert(value, read),
                    None => value.replace_uses(read),
                }
            }
        }
        for (visit, cells, position) in self.lists {
            let dense = in_parallel(Builder::before(visit), &[cells], |b, _| _ = b.splice(visit.body()));
            position.definition().expect("an atomic").replace_with(&dense.indices());
            visit.erase();
        }
        substitutes
    }
}

/// The first point in a block at which all of these values exist.
fn after_all<'c>(block: Block<'c>, values: impl IntoIterator<Item = Value<'c>>) -> Builder<'c> {
    let definitions: FxHashSet<_> = values.into_iter().filter_map(Value::definition).collect();
    Builder::after(block.ops().into_iter().rfind(|op| definitions.contains(op)).expect("a value of the block"))
}
