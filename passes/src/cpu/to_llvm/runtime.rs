//! Calls into the runtime: printing, failed checks and polls.

use qd_abi::{arguments, control};
use qd_dialect::{Block, Builder, Compare, Op, OpBuilder, Type, TypedOp, Value, func, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::{function_of, prologue, slot};
use crate::llvm::{address, allocate, branch};
use crate::support::checks::{report, site_of};

/// Up to this many values, the way that a message is gathered makes no difference to the time that LLVM takes.
const LONGEST_PLAIN_MESSAGE: usize = 64;

pub struct Runtime<'c> {
    module: Op<'c>,
    declared: FxHashSet<&'static str>,
    texts: usize,
    /// For each function, a block that returns at once, and room for the values of one message.
    exits: FxHashMap<func::FuncOp<'c>, Block<'c>>,
    rooms: FxHashMap<(func::FuncOp<'c>, usize), Value<'c>>,
}

impl<'c> Runtime<'c> {
    pub fn new(module: Op<'c>) -> Self {
        Self {
            module,
            declared: FxHashSet::default(),
            texts: 0,
            exits: FxHashMap::default(),
            rooms: FxHashMap::default(),
        }
    }

    /// Builds what takes the place of a `qd.print`, `qd.assert` or `qd.poll`.
    pub fn build_call_for(&mut self, op: Op<'c>) {
        match op.typed() {
            TypedOp::QdPrint(print) => {
                self.send(Builder::before(op), op, control::PRINT, print.message(), &print.values())
            }
            TypedOp::QdAssert(check) => self.check(check),
            TypedOp::QdPoll(poll) => self.poll(op, poll.stack()),
            _ => unreachable!("{} needs no runtime", op.name()),
        }
    }

    fn check(&mut self, check: qd::AssertOp<'c>) {
        let report = report(check.message(), site_of(check.location()));
        let (b, _) = rarely(*check, Builder::before(check).invert(check.condition()));
        self.send(b, *check, control::FAIL, &report, &check.values());
        b.op("cf.br").successors(&[self.exit(*check)]).build();
    }

    fn poll(&mut self, op: Op<'c>, checks_stack: bool) {
        let b = Builder::before(op);
        let (word, record) = (b.context().int(32), slot(b, op, arguments::CONTROL as i64, b.context().pointer()));
        let (function, wanted) = match checks_stack {
            true => (control::POLL_STACK, b.bool(true)),
            false => {
                let attention = b.op("llvm.load").operands(&[record]).flag("volatile_", true).value(word);
                (control::POLL, b.compare_int(Compare::Ne, attention, 0))
            }
        };
        let (b, rest) = rarely(op, wanted);
        let cancelled = b.compare_int(Compare::Ne, self.call(b, function, &[record], &[word]).result(0), 0);
        branch(b, cancelled, [(self.exit(op), &[]), (rest, &[])]);
    }

    fn exit(&mut self, user: Op<'c>) -> Block<'c> {
        let function = function_of(user);
        *self.exits.entry(function).or_insert_with(|| {
            let b = Builder::at_end(function.region(0).add_block(&[]), function.location());
            func::ReturnOp::create(b, &function.return_types().into_iter().map(|ty| b.int(ty, 0)).collect::<Vec<_>>());
            b.block()
        })
    }

    pub fn call(
        &mut self,
        b: Builder<'c>,
        name: &'static str,
        arguments: &[Value<'c>],
        results: &[Type<'c>],
    ) -> func::CallOp<'c> {
        if self.declared.insert(name) {
            let inputs: Vec<_> = arguments.iter().map(|value| value.ty()).collect();
            b.append_to(self.module.body(0)).declare_function(name, &inputs, results);
        }
        b.call(name, arguments, results)
    }

    fn send(&mut self, b: Builder<'c>, user: Op<'c>, function: &'static str, text: &str, values: &[Value<'c>]) {
        let (context, count) = (b.context(), values.len());
        let room =
            if count > LONGEST_PLAIN_MESSAGE { gather_long(b, user, values) } else { self.gather(b, user, values) };
        let record = slot(b, user, arguments::CONTROL as i64, context.pointer());
        let arguments = [record, self.text(b, text), b.i64(text.len() as i64), room, b.i64(count as i64)];
        self.call(b, function, &arguments, &[]);
    }

    /// Stores the values of a message in room that all of the function's messages of this length share.
    fn gather(&mut self, b: Builder<'c>, user: Op<'c>, values: &[Value<'c>]) -> Value<'c> {
        let room = *self.rooms.entry((function_of(user), values.len())).or_insert_with(|| room_for(user, values));
        values.iter().enumerate().for_each(|(position, &value)| _ = store_word(b, value, room, position).build());
        room
    }

    fn text(&mut self, b: Builder<'c>, text: &str) -> Value<'c> {
        let (context, name) = (b.context(), format!("text.{}", self.texts));
        self.texts += 1;
        b.append_to(self.module.body(0))
            .op("llvm.mlir.global")
            .string("sym_name", &name)
            .string("value", text)
            .attr("global_type", context.parse_type(&format!("!llvm.array<{} x i8>", text.len())).attr())
            .attr("linkage", context.parse_attr("#llvm.linkage<private>"))
            .flag("constant", true)
            .regions(1)
            .build();
        b.op("llvm.mlir.addressof").attr("global_name", context.symbol(&name)).value(context.pointer())
    }
}

fn room_for<'c>(user: Op<'c>, values: &[Value<'c>]) -> Value<'c> {
    allocate(prologue(user), user.context().int(64), values.len() as i64, 0)
}

fn store_word<'c>(b: Builder<'c>, value: Value<'c>, room: Value<'c>, position: usize) -> OpBuilder<'c, 'static> {
    let bits = b.resize(b.bitcast(value, b.context().int(value.ty().bits())), 64, false);
    b.op("llvm.store").operands(&[bits, address(b, room, b.i32(position as i64), b.context().int(64))])
}

/// Stores each value where it is computed, so that few are live at once. The stores are volatile, or LLVM would compare
/// each with all the others in search of a better order.
fn gather_long<'c>(b: Builder<'c>, user: Op<'c>, values: &[Value<'c>]) -> Value<'c> {
    let room = room_for(user, values);
    for (position, &value) in values.iter().enumerate() {
        let early = value.definition().filter(|op| op.block() == b.block());
        store_word(early.map_or(b, Builder::after), value, room, position).flag("volatile_", true).build();
    }
    room
}

/// Branches off before an op, on a condition that seldom holds. Returns a builder for the new block, and the op's block.
fn rarely<'c>(op: Op<'c>, condition: Value<'c>) -> (Builder<'c>, Block<'c>) {
    let b = Builder::at_end(op.block(), op.location());
    let rest = op.split_block();
    let aside = rest.region().add_block(&[]);
    branch(b, condition, [(aside, &[]), (rest, &[])]).set_attr("branch_weights", b.context().i32s(&[1, 100_000]));
    (b.append_to(aside), rest)
}
