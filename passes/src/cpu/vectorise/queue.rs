//! Collects the iterations of a short inner loop over a whole nest, and then runs them in full vectors.
//!
//! ```text
//! for cell in around(p):                           for cell in around(p):
//!     for k in range(start[cell], end[cell]):  =>      queue += members[start[cell] : end[cell]]
//!         total += weight(p, members[k])           for q in queue:
//!                                                      total += weight(p, q)
//! ```
//!
//! A search for neighbours has a few candidates in each of many cells. Run cell by cell, its vectors are half empty, and the
//! processor cannot predict where each loop ends. Adding to the queue takes one store and no such branch.
//!
//! It is sound as the nest writes no memory, and only combines terms into totals that may take them in any order. A range
//! that is long, or that finds the queue full, runs where it stands.

use qd_dialect::OpKind::{QdLoad, ScfFor, ScfIf};
use qd_dialect::{Access, Builder, Compare, Mapping, MemoryKind, Op, Value, keys, qd, scf};
use rustc_hash::FxHashSet;

use super::choose::Choice;
use super::widen::Widener;
use crate::analysis::reduction::{Reduction, Reordering};
use crate::analysis::shapes::{Shape, Shapes};
use crate::cpu::cost;

/// The entries of a queue: 27 cells of 32 candidates fit, and a column of them is a small part of the first cache.
const CAPACITY: i64 = 1024;
/// A range of at most this many vectors is queued.
const VECTORS_IN_RANGE: usize = 2;
/// Each column costs a store for each range and a load for each step, so many would outweigh the gain. It is a guess.
const MOST_COLUMNS: usize = 6;

pub struct Queue<'a, 'c> {
    inner: scf::ForOp<'c>,
    shapes: &'a Shapes<'c>,
    /// The most iterations in a range that is queued.
    lanes: usize,
    outermost: Op<'c>,
    /// The result of the outermost loop that each total of the inner one ends in.
    totals: Vec<Value<'c>>,
    /// What an entry holds: each value that an iteration needs, and that differs between entries.
    columns: Vec<Value<'c>>,
    /// The ops of the body that are left to run from the queue.
    rest: Vec<Op<'c>>,
}

impl<'a, 'c> Queue<'a, 'c> {
    /// `None` unless the chosen loop is one that gains.
    pub fn plan(choice: &'a Choice<'c>, reordering: &Reordering<'c>) -> Option<Self> {
        let (inner, shapes) = (choice.candidate.op.dyn_cast::<scf::ForOp>()?, &choice.shapes);
        if inner.result_count() == 0 || inner.index().ty().bits() != 32 || cost::max_trips(*inner).is_some() {
            return None;
        }
        let (outermost, totals) = nest_around(inner, reordering)?;
        let (columns, rest) = split_body(inner, shapes, outermost);

        // An access that followed the index would become a gather. Without any gather, lanes that idle cost little.
        let accesses = rest.iter().flat_map(|&op| [op].into_iter().chain(op.descendants())).filter_map(Access::of);
        let addresses: Vec<_> = accesses.map(|access| shapes.address(access)).collect();
        let gains = addresses.contains(&Shape::Varying)
            && !addresses.iter().any(|address| matches!(address, Shape::Linear(_)))
            && [inner.lower_bound(), inner.upper_bound()].iter().any(|bound| bound.is_inside(outermost));
        let is_number = |value: &Value| value.ty().memory_kind().is_none() && value.ty().bits() >= 8;
        let lanes = VECTORS_IN_RANGE * choice.plan.lanes;
        (gains && columns.len() <= MOST_COLUMNS && columns.iter().all(is_number)).then_some(Self {
            inner,
            shapes,
            lanes,
            outermost,
            totals,
            columns,
            rest,
        })
    }

    /// Returns the loop over the queue, which is scalar so far.
    pub fn build(&self) -> Op<'c> {
        // A new variable is filled with zeros, so the columns are made outside every loop.
        let start = Builder::before(self.outermost.enclosing_loops().last().unwrap_or(self.outermost));
        let room = |value: &Value<'c>| start.local(value.ty().memory(MemoryKind::Buffer, &[CAPACITY]));
        let memories: Vec<_> = self.columns.iter().map(room).collect();
        let before = Builder::before(self.outermost);
        let length = before.local(self.inner.index().ty().memory(MemoryKind::Buffer, &[1]));
        let drain = self.drain(&memories, length);
        self.enqueue_if_short(&memories, length);
        drain
    }

    fn enqueue_if_short(&self, memories: &[Value<'c>], length: Value<'c>) {
        let (inner, b) = (self.inner, Builder::before(self.inner));
        let (lower, zero) = (inner.lower_bound(), b.i32(0));
        let (count, end) = (b.sub(b.max(lower, inner.upper_bound()), lower), b.load(length, &[zero]));
        let is_short = b.compare_unsigned(Compare::Le, count, b.i32(self.lanes as i64));
        let has_room = b.compare_int(Compare::Le, end, CAPACITY - self.lanes as i64);
        let branch = b.open_if(b.and(is_short, has_room), &inner.result_types());
        inner.results().into_iter().zip(branch.results()).for_each(|(old, new)| old.replace_uses(new));

        let queued = b.append_to(branch.body(0));
        // Whole vectors are stored. The next range overwrites the lanes beyond this one.
        for (vector, &memory) in self.entries(queued, count).into_iter().zip(memories) {
            let all = queued.int(queued.context().int(1).vector(self.lanes), 1);
            qd::MaskedStoreOp::create(queued, vector, memory, end, all).set_stride(Some(1));
        }
        queued.store(queued.add(end, count), length, &[zero]);
        scf::YieldOp::create(queued, &inner.init_args());

        let direct = b.append_to(branch.body(1));
        direct.take(inner);
        scf::YieldOp::create(direct, &inner.results());
    }

    /// For each column, its values in the first `count` iterations.
    fn entries(&self, b: Builder<'c>, count: Value<'c>) -> Vec<Value<'c>> {
        let mut widener = Widener::new(self.shapes, self.lanes, None, b);
        widener.bind_scalar(self.inner.index(), self.inner.lower_bound());
        let mask = Some(widener.first_lanes(b, count));
        index_arithmetic(self.inner, self.shapes).into_iter().for_each(|op| _ = widener.scalars.clone_op(b, op));
        let loaded = self.columns.iter().filter(|value| value.is_inside(*self.inner));
        for load in loaded.filter_map(|value| Access::of(value.definition()?)) {
            widener.access(b, load, mask);
        }
        widener.vectors(&self.columns)
    }

    fn drain(&self, memories: &[Value<'c>], length: Value<'c>) -> Op<'c> {
        let b = Builder::after(self.outermost).located(self.inner.location());
        let users: Vec<_> = self.totals.iter().map(|total| total.uses()).collect();
        let results =
            b.for_loop([b.i32(0), b.load(length, &[b.i32(0)]), b.i32(1)], &self.totals, |b, entry, totals| {
                let mut mapping = Mapping::default();
                mapping.insert_all(&self.inner.iter_args(), totals);
                self.columns
                    .iter()
                    .zip(memories)
                    .for_each(|(&value, &memory)| mapping.insert(value, b.load(memory, &[entry])));
                self.rest.iter().for_each(|&op| _ = mapping.clone_op(b, op));
                mapping.get_all(&self.inner.body().terminator().operands())
            });
        for (users, &result) in users.into_iter().zip(&results) {
            users.into_iter().for_each(|(user, position)| user.set_operand(position, result));
        }
        let drain = results[0].definition().expect("the loop");
        drain.set_flag(keys::INDEPENDENT, true);
        drain
    }
}

/// The outermost loop to whose end the terms of `inner` can wait, and its results that they end in.
fn nest_around<'c>(inner: scf::ForOp<'c>, reordering: &Reordering<'c>) -> Option<(Op<'c>, Vec<Value<'c>>)> {
    let (mut totals, mut nest) = (inner.results(), None);
    for outer in inner.ancestors().take_while(|outer| outer.is(ScfFor) || outer.is(ScfIf)) {
        let yielded_at = |total: &Value<'c>| match total.uses()[..] {
            [(user, position)] if user == total.block().terminator() => Some(position),
            _ => None,
        };
        let Some(positions) = totals.iter().map(yielded_at).collect::<Option<Vec<_>>>() else { break };
        totals = positions.iter().map(|&position| outer.result(position)).collect();
        let Some(counted) = outer.dyn_cast::<scf::ForOp>() else { continue };
        let is_free = |&position: &usize| Reduction::of(counted, position).is_some_and(|sum| reordering.allows(&sum));
        let only_reads = |op: &Op| op.region_count() > 0 || op.is_pure() || op.is(QdLoad);
        if !positions.iter().all(is_free) || !outer.descendants().iter().all(only_reads) {
            break;
        }
        nest = Some((outer, totals.clone()));
    }
    nest
}

/// The columns of the queue, and the ops that are left. A load that follows the index is made when its range is queued.
fn split_body<'c>(inner: scf::ForOp<'c>, shapes: &Shapes<'c>, outermost: Op<'c>) -> (Vec<Value<'c>>, Vec<Op<'c>>) {
    let (mut needed, mut columns, mut rest) = (FxHashSet::default(), Vec::new(), Vec::new());
    let (mut used, ahead) = (Vec::new(), index_arithmetic(inner, shapes));
    let is_known = |value: Value<'c>| {
        value == inner.index() || !value.is_inside(*inner) || value.definition().is_some_and(|op| ahead.contains(&op))
    };
    let is_stream =
        |load: Access<'c>| shapes.address(load) == Shape::Linear(1) && load.op.operands().into_iter().all(is_known);
    for op in inner.body().ops().into_iter().rev() {
        if op.result_count() > 0 && !op.results().iter().any(|result| needed.contains(result)) {
            continue;
        }
        if Access::of(op).is_some_and(is_stream) {
            columns.push(op.result(0));
            continue;
        }
        let operands = [op].into_iter().chain(op.descendants()).flat_map(Op::operands);
        used.extend(operands.filter(|&operand| needed.insert(operand)));
        rest.push(op);
    }
    let differs =
        |value: &Value<'c>| *value == inner.index() || (value.is_inside(outermost) && !value.is_inside(*inner));
    columns.extend(used.into_iter().filter(differs));
    rest.reverse();
    // That is the terminator.
    rest.pop();
    (columns, rest)
}

/// The ops of the body that need no memory and cannot trap, so that they may run for an empty range too.
fn index_arithmetic<'c>(inner: scf::ForOp<'c>, shapes: &Shapes<'c>) -> Vec<Op<'c>> {
    let mut found = Vec::new();
    for op in inner.body().statements() {
        let is_known = |operand: &Value<'c>| {
            *operand == inner.index()
                || !operand.is_inside(*inner)
                || operand.definition().is_some_and(|source| found.contains(&source))
        };
        let is_scalar =
            op.region_count() == 0 && op.results().into_iter().all(|result| shapes.get(result) != Shape::Varying);
        if is_scalar && op.is_speculatable() && op.operands().iter().all(is_known) {
            found.push(op);
        }
    }
    found
}
