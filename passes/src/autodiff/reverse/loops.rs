//! The reverse of loops, and the count of the tape that they take.
//!
//! A serial loop runs forward once more, and records what each iteration starts from. It then goes backwards: it reads
//! a record, and reverses that iteration, whose inner loops use the tape from there on. So a nest of loops takes the
//! sum of their trip counts, not the product, and a loop whose adjoint needs nothing that it carries takes no tape.
//!
//! The count is written into the original kernel as ordinary arithmetic, so a replay of it is the counting run.

use qd_dialect::OpKind::{ArithMinSI, ArithMinUI, ArithMulI, ArithSubI};
use qd_dialect::{Block, Builder, Compare, Op, PassResult, Update, Value, qd, scf};

use super::Reverse;
use crate::autodiff::tape::{Record, TOO_MANY};

/// The part of the tape that the loops directly inside some op share, one after the other.
pub struct Stack<'c> {
    /// In the new kernel, where it starts.
    base: Value<'c>,
    /// In the original, the op before which counting starts, and the variable with the most words that a loop takes.
    start: Op<'c>,
    peak: Option<Value<'c>>,
}

impl<'c> Stack<'c> {
    pub fn new(base: Value<'c>, start: Op<'c>) -> Self {
        Self { base, start, peak: None }
    }

    fn make_room(&mut self, b: Builder<'c>, words: Value<'c>) {
        let at_start = Builder::before(self.start);
        b.atomic(Update::Max, words, *self.peak.get_or_insert_with(|| at_start.variable(words.ty())), &[]);
    }

    /// Its size, or `None` if no loop uses it.
    pub fn words(&self, b: Builder<'c>) -> Option<Value<'c>> {
        self.peak.map(|peak| b.load(peak, &[]))
    }
}

/// An `scf.for`, or an `scf.while` that [counts its iterations](crate::autodiff::prepare::count_iterations).
///
/// The latter has its count as a first operand, argument and result, so both kinds line up from the end.
struct SerialLoop<'c> {
    op: Op<'c>,
    /// The bounds of an `scf.for`.
    bounds: Option<(Value<'c>, Value<'c>)>,
    body: Block<'c>,
    index: Value<'c>,
    /// For each value that it carries, apart from the index: the operand, the body's argument, and the result.
    initial: Vec<Value<'c>>,
    carried: Vec<Value<'c>>,
    results: Vec<Value<'c>>,
}

impl<'c> SerialLoop<'c> {
    fn of(op: Op<'c>) -> Self {
        let body = op.loop_body();
        let carried = body.arguments().split_off(1);
        Self {
            op,
            bounds: op.dyn_cast::<scf::ForOp>().map(|counted| (counted.lower_bound(), counted.upper_bound())),
            body,
            index: body.argument(0),
            initial: op.operands().split_off(op.operand_count() - carried.len()),
            results: op.results().split_off(op.result_count() - carried.len()),
            carried,
        }
    }

    /// The result that counts the iterations of an `scf.while`.
    fn count(&self) -> Option<Value<'c>> {
        self.bounds.is_none().then(|| self.op.result(0))
    }

    /// The number of iterations, as an `i64`, after the loop.
    fn trips(&self, b: Builder<'c>) -> Value<'c> {
        let Some((lower, upper)) = self.bounds else { return self.op.result(0) };
        b.sub(b.resize(b.max(lower, upper), 64, true), b.resize(lower, 64, true))
    }
}

/// Where the records of one serial loop are on the tape.
struct Records<'c> {
    record: Record<'c>,
    base: Value<'c>,
    first_index: Value<'c>,
}

impl<'c> Records<'c> {
    /// The start of one iteration's record.
    fn start(&self, b: Builder<'c>, index: Value<'c>) -> Value<'c> {
        let earlier = b.sub(b.resize(index, 64, true), b.resize(self.first_index, 64, true));
        b.add(self.base, b.apply_int(ArithMulI, earlier, self.record.words()))
    }
}

impl<'c> Reverse<'c> {
    fn stack(&mut self) -> &mut Stack<'c> {
        self.stacks.last_mut().expect("the kernel's stack")
    }

    pub(super) fn serial_loop(&mut self, b: Builder<'c>, op: Op<'c>) -> PassResult<'c> {
        let original = SerialLoop::of(op);
        let has_adjoint = |&at: &usize| self.is_active(original.carried[at]) || self.is_active(original.results[at]);
        let active: Vec<_> = (0..original.carried.len()).filter(has_adjoint).collect();
        let incoming: Vec<_> = active.iter().map(|&at| self.adjoint(b, original.results[at])).collect();

        // What a record holds is known only once the body is reversed. Until then, constants stand in for the count of
        // an `scf.while`, and for where inner loops start on the tape.
        let (lower, upper) = original.bounds.unwrap_or_else(|| (b.i64(0), b.i64(0)));
        let (base, inner_base) = (self.stack().base, b.i64(0));
        let mirror = open_loop(b, lower, upper, &incoming);
        let inner_stack = self.reverse_body(b.append_to(mirror.body()), &original, &active, inner_base)?;

        let records = Records { record: self.record_for(&original, mirror)?, base, first_index: lower };
        // Once its record has been read, an iteration's inner loops may overwrite it and all that follows.
        inner_base.replace_uses(self.read_records(b, &original, mirror, &records));
        let width = records.record.words();
        if (width > 0 || original.count().is_some())
            && let Some(count) = self.write_records(b, &original, mirror, &records)?
        {
            upper.replace_uses(count);
        }
        active.iter().zip(mirror.results()).for_each(|(&at, adjoint)| self.give(b, original.initial[at], adjoint));
        self.count_words(&original, width, &inner_stack);
        Ok(())
    }

    /// Fills in the body of a loop that carries the adjoints of the values at the `active` positions.
    /// Returns the stack of the loops inside, which starts at `base`.
    fn reverse_body(
        &mut self,
        b: Builder<'c>,
        original: &SerialLoop<'c>,
        active: &[usize],
        base: Value<'c>,
    ) -> PassResult<'c, Stack<'c>> {
        let skipped = usize::from(original.count().is_some());
        let yielded: Vec<_> = active.iter().map(|at| skipped + at).zip(b.block().arguments().split_off(1)).collect();
        self.stacks.push(Stack::new(base, original.op));
        self.sweep(b, original.body, &yielded)?;
        let stack = self.stacks.pop().expect("pushed above");
        let outgoing: Vec<_> = active.iter().map(|&at| self.adjoint(b, original.carried[at])).collect();
        scf::YieldOp::create(b, &outgoing);
        self.close(b, original.body)?;
        Ok(stack)
    }

    /// What the reversed body needs that changes from one iteration to the next.
    fn record_for(&self, original: &SerialLoop<'c>, mirror: scf::ForOp<'c>) -> PassResult<'c, Record<'c>> {
        let written = if self.has_tables { self.tables_written(original.op) } else { Default::default() };
        let record = Record {
            slot: self.tape_slot.unwrap_or_default(),
            values: original.carried.iter().copied().filter(|&value| !self.replay.wanted(value).is_empty()).collect(),
            tables: self.tables_used(mirror.body()).into_iter().filter(|table| written.contains(table)).collect(),
        };
        if record.words() > 0 && self.tape_slot.is_none() {
            return Err(original.op.failure("this loop needs a tape, and the module has no qd.tape_slot"));
        }
        Ok(record)
    }

    /// Starts each reversed iteration by reading the record of the one that it mirrors. Returns where that starts.
    fn read_records(
        &self,
        b: Builder<'c>,
        original: &SerialLoop<'c>,
        mirror: scf::ForOp<'c>,
        records: &Records<'c>,
    ) -> Value<'c> {
        let b = b.prepend_to(mirror.body());
        let last = b.apply_int(ArithSubI, mirror.upper_bound(), 1);
        let index = b.sub(last, b.sub(mirror.index(), mirror.lower_bound()));
        let start = records.start(b, index);
        self.replay.supply(original.index, index);
        for (&value, recorded) in records.record.values.iter().zip(records.record.read(b, start)) {
            self.replay.supply(value, recorded);
        }
        start
    }

    /// Replays the loop before its mirror, with each iteration writing a record. Returns the count of an `scf.while`.
    fn write_records(
        &mut self,
        b: Builder<'c>,
        original: &SerialLoop<'c>,
        mirror: scf::ForOp<'c>,
        records: &Records<'c>,
    ) -> PassResult<'c, Option<Value<'c>>> {
        let record = &records.record;
        let wanted = [&[original.index], &record.values[..], &record.tables, original.count().as_slice()].concat();
        let slice = self.replay.slice(original.op.block(), Some(original.op), wanted, &[]);
        let replayed = self.replay.emit(Builder::before(mirror), &slice)?;
        let index = replayed.get(original.index);
        let b = b.prepend_to(index.block());
        record.write(b, records.start(b, index), |value| replayed.get(value));
        Ok(original.count().map(|count| replayed.get(count)))
    }

    /// Has the original count the words that a serial loop takes, with records of this width.
    fn count_words(&mut self, original: &SerialLoop<'c>, width: i64, inner: &Stack<'c>) {
        let b = Builder::after(original.op);
        let own =
            (width > 0).then(|| b.apply_int(ArithMulI, b.apply_int(ArithMinUI, original.trips(b), TOO_MANY), width));
        if let Some(words) = own.into_iter().chain(inner.words(b)).reduce(|left, right| b.add(left, right)) {
            self.stack().make_room(b, b.apply_int(ArithMinSI, words, TOO_MANY));
        }
    }

    /// Each iteration counts its own words again, and claims that many. So the tape holds their sum.
    pub(super) fn parallel_loop(&mut self, b: Builder<'c>, op: qd::ParallelOp<'c>) -> PassResult<'c> {
        // The constant stands in for the start of the iteration's stack, until it is known whether it needs one.
        let (body, base) = (op.body(), b.i64(0));
        let mirror = b.copy(*op, &op.operands(), &[]);
        let inner = b.append_to(mirror.region(0).add_block(&[]));
        self.stacks.push(Stack::new(base, body.first().unwrap_or_else(|| body.terminator())));
        self.sweep(inner, body, &[])?;
        let (stack, end) = (self.stacks.pop().expect("pushed above"), Builder::before(body.terminator()));
        if let Some(words) = stack.words(end) {
            let total = Builder::before(op).variable(words.ty());
            end.atomic(Update::Add, words, total, &[]);
            self.stack().make_room(end, words);
            let after = Builder::after(op);
            self.stack().make_room(after, after.load(total, &[]));

            let (claimed, head) = (Builder::before(mirror).variable(words.ty()), inner.prepend_to(inner.block()));
            let claim = |b: Builder<'c>| vec![b.claim(words, claimed)];
            base.replace_uses(head.when(head.compare_int(Compare::Gt, words, 0), &[head.i64(0)], claim)[0]);
        }
        qd::YieldOp::create(inner, &[]);
        self.close(inner, body)?;
        for index in body.arguments() {
            self.replay.supply(index, inner.block().add_argument(index.ty()));
        }
        Ok(())
    }
}

/// An `scf.for` that counts by one, and whose block has its arguments and nothing else.
fn open_loop<'c>(b: Builder<'c>, lower: Value<'c>, upper: Value<'c>, initial: &[Value<'c>]) -> scf::ForOp<'c> {
    let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
    let op = scf::ForOp::create(b, &types, lower, upper, b.int(lower.ty(), 1), initial);
    for ty in [lower.ty()].into_iter().chain(types) {
        op.body().add_argument(ty);
    }
    op
}
