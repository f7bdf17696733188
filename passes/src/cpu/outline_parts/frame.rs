//! Gives each part of a task the values that it uses from the others.
//!
//! A number goes through the task's frame: it is stored where it is defined, and loaded in each function that uses it.
//! So a call costs nothing for the values that only pass it by, however many they are. A constant or a slot is
//! rematerialised, and a local table becomes a parameter.

use qd_dialect::{Block, Builder, Op, OpKind, PassResult, Value, func};
use rustc_hash::FxHashMap;

use crate::llvm::{address, allocate};

/// That of the widest vector register.
const LARGEST_ALIGNMENT: i64 = 64;

#[derive(Clone, Copy)]
pub struct Part<'c> {
    /// Its first parameter is the frame.
    pub function: func::FuncOp<'c>,
    pub call: func::CallOp<'c>,
}

/// Whether each function that needs the result of an op gets a copy of the op.
pub fn is_rematerialised(op: Op) -> bool {
    let gives_memory = op.result_count() == 1 && op.result(0).ty().memory_kind().is_some();
    let is_plain = op.region_count() == 0 && op.result_count() == 1 && op.is_pure() && !op.is(OpKind::QdLocal);
    // By now, shared memory is an offset into the block's.
    op.is(OpKind::QdShared) || is_plain && (op.operand_count() == 0 || gives_memory)
}

/// Each part must come before the one that calls it.
pub fn connect<'c>(task: func::FuncOp<'c>, parts: &[Part<'c>]) -> PassResult<'c> {
    let start = Builder::at_start_of(task);
    let room = allocate(start, start.context().int(8), 0, 0);
    let functions: Vec<_> = parts.iter().map(|part| part.function).chain([task]).collect();
    let mut frame = Frame {
        starts: parts.iter().map(|part| (part.function, part.function.entry().argument(0))).collect(),
        calls: parts.iter().map(|part| (part.function, part.call)).collect(),
        homes: functions.iter().flat_map(|&function| values_of(function).map(move |value| (value, function))).collect(),
        ..Frame::default()
    };
    frame.starts.insert(task, room);
    for part in parts {
        part.call.set_operands(&[frame.starts[&function_of(*part.call)]]);
    }
    for &function in &functions {
        frame.isolate(function)?;
    }
    parts.iter().for_each(|part| finish_signature(part.function));
    for op in functions.iter().flat_map(|function| function.descendants()).rev() {
        if is_rematerialised(op) && !op.result(0).is_used() {
            op.erase();
        }
    }

    let allocation = room.definition().expect("an alloca");
    let no_bytes = allocation.operand(0).definition().expect("a constant");
    no_bytes.replace_with(&[Builder::before(no_bytes).i64(frame.bytes.max(1))]);
    allocation.set_attr("alignment", start.context().i64_attr(LARGEST_ALIGNMENT));
    Ok(())
}

fn function_of(op: Op) -> func::FuncOp {
    op.parent_of_type().expect("an op in a function")
}

fn values_of<'c>(function: func::FuncOp<'c>) -> impl Iterator<Item = Value<'c>> {
    let defined_by = |op: Op<'c>| op.results().into_iter().chain(op.blocks().flat_map(Block::arguments));
    function.descendants().into_iter().chain([*function]).flat_map(defined_by)
}

/// The frame and each table are different allocations, which a part reaches through its parameters alone.
fn finish_signature(part: func::FuncOp) {
    let no_alias = part.context().parse_attr("{llvm.noalias}");
    part.set_signature(&[]);
    part.set_attr("arg_attrs", part.context().array(&vec![no_alias; part.entry().argument_count()]));
}

#[derive(Default)]
struct Frame<'c> {
    /// The address of the frame, in each function.
    starts: FxHashMap<func::FuncOp<'c>, Value<'c>>,
    /// The call of each part.
    calls: FxHashMap<func::FuncOp<'c>, func::CallOp<'c>>,
    /// The function that defines each value that the task had.
    homes: FxHashMap<Value<'c>, func::FuncOp<'c>>,
    offsets: FxHashMap<Value<'c>, i64>,
    bytes: i64,
    /// What stands for a value of another function, from somewhere in a block to the end of that.
    imported: FxHashMap<(Block<'c>, Value<'c>), Value<'c>>,
}

impl<'c> Frame<'c> {
    /// Makes a function use no value of another.
    fn isolate(&mut self, function: func::FuncOp<'c>) -> PassResult<'c> {
        for user in function.descendants() {
            for (position, value) in user.operands().into_iter().enumerate() {
                if self.is_foreign(value, function) {
                    user.set_operand(position, self.import(value, user, function)?);
                }
            }
        }
        Ok(())
    }

    fn is_foreign(&self, value: Value<'c>, function: func::FuncOp<'c>) -> bool {
        self.homes.get(&value).is_some_and(|&home| home != function)
    }

    fn import(&mut self, value: Value<'c>, user: Op<'c>, function: func::FuncOp<'c>) -> PassResult<'c, Value<'c>> {
        let mut blocks_around = user.self_and_ancestors().take_while(|&op| op != *function).map(Op::block);
        if let Some(&known) = blocks_around.find_map(|block| self.imported.get(&(block, value))) {
            return Ok(known);
        }
        let place = self.place_for(value, user, function);
        let (block, local) = match value.definition() {
            Some(op) if is_rematerialised(op) => (place.block(), self.rematerialise(op, place, function)?),
            Some(op) if op.is(OpKind::QdLocal) => (function.entry(), self.pass_down(value, function)),
            _ if value.ty().memory_kind().is_some() => {
                return Err(user.failure("this memory cannot be passed to a part"));
            }
            _ => (place.block(), self.reload(value, Builder::before(place), function)),
        };
        self.imported.insert((block, value), local);
        Ok(local)
    }

    /// The op before which to import a value: the outermost loop around its user in which it does not change.
    fn place_for(&self, value: Value<'c>, user: Op<'c>, function: func::FuncOp<'c>) -> Op<'c> {
        let call_of = |part: func::FuncOp<'c>| self.calls.get(&part).map(|call| **call);
        let mut calls = std::iter::successors(call_of(self.homes[&value]), |&call| call_of(function_of(call)));
        let defining_call = calls.find(|&call| function_of(call) == function);
        let is_invariant_in = |op: &Op<'c>| defining_call.is_none_or(|call| !call.is_inside(*op));
        user.ancestors().take_while(is_invariant_in).filter(|op| op.is_loop()).last().unwrap_or(user)
    }

    fn rematerialise(&mut self, op: Op<'c>, place: Op<'c>, function: func::FuncOp<'c>) -> PassResult<'c, Value<'c>> {
        let mut operands = op.operands();
        for operand in &mut operands {
            if self.is_foreign(*operand, function) {
                *operand = self.import(*operand, place, function)?;
            }
        }
        Ok(Builder::before(place).copy(op, &operands, &op.result_types()).result(0))
    }

    /// Makes a table a parameter of a part. The caller is isolated later, and imports the table in its turn.
    fn pass_down(&self, table: Value<'c>, part: func::FuncOp<'c>) -> Value<'c> {
        self.calls[&part].add_operands(&[table]);
        part.entry().add_argument(table.ty())
    }

    fn reload(&mut self, value: Value<'c>, b: Builder<'c>, function: func::FuncOp<'c>) -> Value<'c> {
        let offset = self.offsets.get(&value).copied().unwrap_or_else(|| self.spill(value));
        let place = self.address(b, function, offset);
        b.op("llvm.load").operands(&[place]).int("alignment", alignment(value)).value(value.ty())
    }

    /// Stores a value as soon as it is defined, and returns its offset in the frame.
    fn spill(&mut self, value: Value<'c>) -> i64 {
        let offset = (self.bytes as u64).next_multiple_of(alignment(value) as u64) as i64;
        self.bytes = offset + bytes(value);
        self.offsets.insert(value, offset);

        let home = self.homes[&value];
        let b = match value.definition() {
            Some(op) => Builder::after(op),
            None if value.block() == home.entry() => {
                Builder::after(self.starts[&home].definition().expect("an alloca"))
            }
            None => Builder::before(value.block().first().expect("a terminator")),
        };
        let place = self.address(b, home, offset);
        b.op("llvm.store").operands(&[value, place]).int("alignment", alignment(value)).build();
        offset
    }

    fn address(&self, b: Builder<'c>, function: func::FuncOp<'c>, offset: i64) -> Value<'c> {
        address(b, self.starts[&function], b.i64(offset), b.context().int(8))
    }
}

fn bytes(value: Value) -> i64 {
    value.ty().bytes() * value.ty().lanes().unwrap_or(1) as i64
}

fn alignment(value: Value) -> i64 {
    ((bytes(value) as u64).next_power_of_two() as i64).min(LARGEST_ALIGNMENT)
}
