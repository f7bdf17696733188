//! The reverse of loops, and the count of the tape that they take.
//!
//! A serial loop runs forward once more, and records what each iteration starts from. It then goes backwards: it reads
//! a record, and reverses that iteration, whose inner loops use the tape from there on. So a nest of loops takes the
//! sum of their trip counts, not the product, and a loop whose adjoint needs nothing that it carries takes no tape.
//!
//! The count is written into the original kernel as ordinary arithmetic, so a replay of it is the counting run.

use qd_dialect::{Builder, Compare, Op, PassResult, Update, Value};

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

impl<'c> Reverse<'c> {
    fn stack(&mut self) -> &mut Stack<'c> {
        self.stacks.last_mut().expect("the kernel's stack")
    }

    pub(super) fn serial_loop(&mut self, b: Builder<'c>, op: Op<'c>) -> PassResult<'c> {
        // A while loop has its count as a first value of each kind, so both kinds line up from the end.
        let (is_counted, body) = (op.is("scf.for"), op.body(op.region_count() - 1));
        let (index, carried) = (body.argument(0), body.arguments().split_off(1));
        let first = op.result_count() - carried.len();
        let (initial, results) =
            (op.operands().split_off(op.operand_count() - carried.len()), op.results().split_off(first));
        let active: Vec<_> =
            (0..carried.len()).filter(|&at| self.is_active(carried[at]) || self.is_active(results[at])).collect();
        let incoming: Vec<_> = active.iter().map(|&at| self.adjoint(b, results[at])).collect();

        // Until the body is reversed, constants stand in for what depends on its record.
        let (lower, upper) = if is_counted { (op.operand(0), op.operand(1)) } else { (b.i64(0), b.i64(0)) };
        let (base, inner_base) = (self.stack().base, b.i64(0));
        let types: Vec<_> = std::iter::once(&index).chain(&incoming).map(|value| value.ty()).collect();
        let mirror =
            b.nest("scf.for", &[&[lower, upper, b.int(index.ty(), 1)], &incoming[..]].concat(), &[&types], &types[1..]);
        let (inner, arguments) = (b.append_to(mirror.body(0)), mirror.body(0).arguments());
        let yielded: Vec<_> = active.iter().map(|at| first + at).zip(arguments[1..].iter().copied()).collect();
        self.stacks.push(Stack::new(inner_base, op));
        self.sweep(inner, body, &yielded)?;
        let inner_stack = self.stacks.pop().expect("pushed above");
        inner.emit("scf.yield", &active.iter().map(|&at| self.adjoint(inner, carried[at])).collect::<Vec<_>>());
        self.close(inner, body)?;

        let written = if self.has_tables { self.tables_written(op) } else { Default::default() };
        let record = Record {
            slot: self.tape_slot.unwrap_or_default(),
            values: carried.into_iter().filter(|&value| !self.replay.wanted(value).is_empty()).collect(),
            tables: self.tables_used(inner.block()).into_iter().filter(|table| written.contains(table)).collect(),
        };
        let width = record.words();
        if width > 0 && self.tape_slot.is_none() {
            return Err(op.failure("this loop needs a tape, and the module has no qd.tape_slot"));
        }
        let record_of = |b: Builder<'c>, index| {
            let step = b.sub(b.resize(index, 64, true), b.resize(lower, 64, true));
            b.add(base, b.apply_int("arith.muli", step, width))
        };
        let head = inner.prepend_to(inner.block());
        let mirrored = head.sub(head.apply_int("arith.subi", upper, 1), head.sub(arguments[0], lower));
        let start = record_of(head, mirrored);
        inner_base.replace_uses(start);
        self.replay.supply(index, mirrored);
        record.values.iter().zip(record.read(head, start)).for_each(|(&value, read)| self.replay.supply(value, read));

        if width > 0 || !is_counted {
            let wanted = [&[index], &record.values[..], &record.tables, &op.results()[..first]].concat();
            let slice = self.replay.slice(op.block(), Some(op), wanted, &[]);
            let replayed = self.replay.emit(Builder::before(mirror), &slice)?;
            let head = b.prepend_to(replayed.get(index).block());
            record.write(head, record_of(head, replayed.get(index)), |value| replayed.get(value));
            if !is_counted {
                upper.replace_uses(replayed.get(op.result(0)));
            }
        }
        active.iter().zip(mirror.results()).for_each(|(&at, adjoint)| self.give(b, initial[at], adjoint));
        self.count(op, width, &inner_stack);
        Ok(())
    }

    /// Has the original count the words that a serial loop takes.
    fn count(&mut self, op: Op<'c>, width: i64, inner: &Stack<'c>) {
        let b = Builder::after(op);
        let own = (width > 0).then(|| {
            let wide = |value| b.resize(value, 64, true);
            let trips = match op.is("scf.for") {
                true => b.sub(wide(b.max(op.operand(0), op.operand(1))), wide(op.operand(0))),
                false => op.result(0),
            };
            b.apply_int("arith.muli", b.apply_int("arith.minui", trips, TOO_MANY), width)
        });
        if let Some(words) = own.into_iter().chain(inner.words(b)).reduce(|left, right| b.add(left, right)) {
            self.stack().make_room(b, b.apply_int("arith.minsi", words, TOO_MANY));
        }
    }

    /// Each iteration counts its own words again, and claims that many. So the tape holds their sum.
    pub(super) fn parallel_loop(&mut self, b: Builder<'c>, op: Op<'c>) -> PassResult<'c> {
        let (body, base) = (op.body(0), b.i64(0));
        let mirror = b.copy(op, &op.operands(), &[]);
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
            let claim = |b: Builder<'c>| vec![b.atomic(Update::Add, words, claimed, &[])];
            base.replace_uses(head.when(head.compare_int(Compare::Gt, words, 0), &[head.i64(0)], claim)[0]);
        }
        inner.emit("qd.yield", &[]);
        self.close(inner, body)?;
        for index in body.arguments() {
            self.replay.supply(index, inner.block().add_argument(index.ty()));
        }
        Ok(())
    }
}
