//! Turns prints and checks into writes to the launch's record, which the host reads when the kernel has ended.
//!
//! ```mlir
//! qd.kernel @k {                           qd.kernel @k attributes {messages = [#qd.message<text = "...", ...>]} {
//!   qd.task {                                qd.task {
//!     qd.assert %ok, "..." (%x)                scf.if not %ok {
//!                                                %earlier = qd.compare_swap 0, 1, %record[FAILED]
//!                                      =>        scf.if %earlier == 0 { qd.store %x, %record[FAILURE] }
//!                                                qd.exit
//!                                              }
//!   }                                        }
//!   qd.task { ... }                          qd.task { scf.if %record[FAILED] != 0 { qd.exit } ... }
//! ```
//!
//! A thread that fails a check ends there, and the tasks after it do nothing. [`qd_abi::gpu::record`] has the layout.

use qd_abi::arguments;
use qd_abi::gpu::record::{CLAIMED_HALF, FAILED_HALF, FAILURE, LOG, LOG_WORDS};
use qd_dialect::OpKind::{ArithAddI, QdAssert, QdPrint};
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, TypedOp, Update, Value, qd};

use super::build::{buffer_of, is_zero};
use super::invariants::NO_CALLS;
use crate::support::checks::site_of;
use crate::support::invariants::{PARALLEL_LOOPS_LOWERED, TASKS_SPLIT};

pub const PASS: Pass =
    Pass::new("qd-record-messages", "Write prints and failed checks to a record in device memory", run).requiring(&[
        TASKS_SPLIT,
        PARALLEL_LOOPS_LOWERED,
        NO_CALLS,
    ]);

fn run(module: Op) -> PassResult {
    module.children_of_type().into_iter().for_each(record_kernel);
    Ok(())
}

fn record_kernel(kernel: qd::KernelOp) {
    let (mut messages, mut follows_check) = (kernel.messages().unwrap_or_default(), false);
    for task in kernel.find_all::<qd::TaskOp>() {
        let has_check = task.contains(QdAssert);
        if !(has_check || follows_check || task.contains(QdPrint)) {
            continue;
        }
        let start = Builder::at_start_of(task);
        let record = Record::open(start);
        if follows_check {
            record.exit_if_failed(start);
        }
        for op in task.descendants() {
            let number = messages.len() as i64;
            messages.push(match op.typed() {
                TypedOp::QdPrint(print) => record.write_print(print, number),
                TypedOp::QdAssert(check) => record.write_failure(check, number),
                _ => continue,
            });
            op.erase();
        }
        follows_check |= has_check;
    }
    kernel.set_messages((!messages.is_empty()).then_some(&messages));
}

/// Two views of the same memory.
struct Record<'c> {
    halves: Value<'c>,
    words: Value<'c>,
}

impl<'c> Record<'c> {
    fn open(b: Builder<'c>) -> Self {
        let view = |bits| b.slot(arguments::CONTROL, buffer_of(b.context().int(bits)));
        Self { halves: view(32), words: view(64) }
    }

    fn exit_if_failed(&self, b: Builder<'c>) {
        let failed = b.load(self.halves, &[b.i32(FAILED_HALF as i64)]);
        b.if_then(b.invert(is_zero(b, failed)), |b| _ = qd::ExitOp::create(b));
    }

    fn store_words(&self, b: Builder<'c>, start: Value<'c>, values: &[Value<'c>]) {
        for (&value, position) in values.iter().zip(0..) {
            b.store(b.to_bits(value, 64), self.words, &[b.apply_int(ArithAddI, start, position)]);
        }
    }

    /// An atomic addition claims room in the log, so no two threads write the same words. An entry that starts in the
    /// log may end past it, as the record has room there for the longest message.
    fn write_print(&self, print: qd::PrintOp<'c>, number: i64) -> qd::MessageAttr {
        let (b, values) = (Builder::before(print), print.values());
        let (entry, claimed) = ([&[b.i64(number)], &values[..]].concat(), b.i32(CLAIMED_HALF as i64));
        let is_in_log = |b: Builder<'c>, start| b.compare_unsigned(Compare::Lt, start, b.i32(LOG_WORDS as i64));
        // Once the log is full nothing more is claimed, or the count could wrap.
        let so_far = b.volatile_load(self.halves, &[claimed]);
        b.if_then(is_in_log(b, so_far), |b| {
            let start = b.atomic(Update::Add, b.i32(entry.len() as i64), self.halves, &[claimed]);
            b.if_then(is_in_log(b, start), |b| self.store_words(b, b.apply_int(ArithAddI, start, LOG as i64), &entry));
        });
        qd::MessageAttr { text: print.message().to_owned(), values: values.len() as i64, site: None }
    }

    /// Only the thread whose swap finds a zero writes its values, so those of two failures never mix.
    fn write_failure(&self, check: qd::AssertOp<'c>, number: i64) -> qd::MessageAttr {
        let (b, values) = (Builder::before(check), check.values());
        b.if_then(b.invert(check.condition()), |b| {
            let (none, own, place) = (b.i32(0), b.i32(number + 1), b.i32(FAILED_HALF as i64));
            let earlier = qd::CompareSwapOp::create(b, own.ty(), none, own, self.halves, &[place]).result();
            b.if_then(is_zero(b, earlier), |b| self.store_words(b, b.i32(FAILURE as i64), &values));
            qd::ExitOp::create(b);
        });
        let site = Some(site_of(check.location()));
        qd::MessageAttr { text: check.message().to_owned(), values: values.len() as i64, site }
    }
}
