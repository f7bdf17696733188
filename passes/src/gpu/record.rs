//! Turns prints and checks into writes to the launch's record, which the host reads when the kernel has ended.
//!
//! A thread that fails a check ends there, and the tasks after it do nothing.

use qd_abi::arguments;
use qd_abi::gpu::Kernel;
use qd_abi::gpu::record::{CLAIMED_HALF, FAILED_HALF, FAILURE, LOG, LOG_WORDS, Message};
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Update, Value};

use super::{KERNEL, buffer_of, edit, is_zero, only_if, to_bits};
use crate::common::{calls, report_of};

pub const PASS: Pass = Pass::new("qd-record-messages", "Write prints and failed checks to a record", run);

fn run(module: Op) -> PassResult {
    let (mut messages, mut may_have_failed) = (Vec::new(), false);
    for task in module.find("qd.task") {
        let b = calls::at_start(task);
        let view = |bits| b.slot(arguments::CONTROL, buffer_of(b.context().int(bits)));
        let ops: Vec<_> = task.descendants().into_iter().filter(|op| op.is("qd.print") || op.is("qd.assert")).collect();
        if ops.is_empty() && !may_have_failed {
            continue;
        }
        let record = Record { halves: view(32), words: view(64) };
        if may_have_failed {
            let failed = b.load(record.halves, &[b.i32(FAILED_HALF as i64)]);
            only_if(b, b.invert(is_zero(b, failed)), |b| _ = b.emit("qd.exit", &[]));
        }
        for op in ops {
            let number = messages.len() as i64;
            may_have_failed |= op.is("qd.assert");
            messages.push(if op.is("qd.print") { record.print(op, number) } else { record.check(op, number) });
            op.erase();
        }
    }
    edit(module, KERNEL, |kernel: &mut Kernel| kernel.messages = messages);
    Ok(())
}

struct Record<'c> {
    halves: Value<'c>,
    words: Value<'c>,
}

impl<'c> Record<'c> {
    fn store(&self, b: Builder<'c>, start: Value<'c>, values: &[Value<'c>]) {
        for (&value, position) in values.iter().zip(0..) {
            b.store(to_bits(b, value, 64), self.words, &[b.apply_int("arith.addi", start, position)]);
        }
    }

    fn print(&self, op: Op<'c>, number: i64) -> Message {
        let b = Builder::before(op);
        let (entry, claimed) = ([&[b.i64(number)], &op.operands()[..]].concat(), b.i32(CLAIMED_HALF as i64));
        let fits = |b: Builder<'c>, start| b.compare_unsigned(Compare::Lt, start, b.i32(LOG_WORDS as i64));
        // Once the log is full nothing more is claimed, or the count could wrap.
        let so_far = b.op("qd.volatile_load").operands(&[self.halves, claimed]).value(claimed.ty());
        only_if(b, fits(b, so_far), |b| {
            let start = b.atomic(Update::Add, b.i32(entry.len() as i64), self.halves, &[claimed]);
            only_if(b, fits(b, start), |b| self.store(b, b.apply_int("arith.addi", start, LOG as i64), &entry));
        });
        Message { text: op.str("message").to_owned(), values: op.operand_count() }
    }

    fn check(&self, op: Op<'c>, number: i64) -> Message {
        let (b, values) = (Builder::before(op), op.operands().split_off(1));
        only_if(b, b.invert(op.operand(0)), |b| {
            let operands = [b.i32(0), b.i32(number + 1), self.halves, b.i32(FAILED_HALF as i64)];
            let earlier = b.op("qd.compare_swap").operands(&operands).value(operands[0].ty());
            only_if(b, is_zero(b, earlier), |b| self.store(b, b.i32(FAILURE as i64), &values));
            b.emit("qd.exit", &[]);
        });
        Message { text: report_of(op), values: values.len() }
    }
}
