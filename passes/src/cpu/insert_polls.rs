//! Lets a launch be cancelled: long loops poll, and so do recursive functions and their callers.

use qd_dialect::{Builder, Op, Pass, PassResult};

use super::cost;
use crate::common::calls;

pub const PASS: Pass = Pass::new("qd-insert-polls", "Poll for cancellation in long loops", run);

/// A loop that costs less than this in all ends within milliseconds.
const SHORT_LOOP: u64 = 1 << 24;
/// A 32-bit loop whose body costs less than this ends within seconds, and a poll would keep LLVM from vectorising it.
const SMALL_BODY: u64 = 48;

fn run(module: Op) -> PassResult {
    let poll = |b: Builder, stack: bool| _ = b.op("qd.poll").flag("stack", stack).build();
    let functions = calls::functions(module);
    for op in module.descendants() {
        match op.name() {
            "scf.for" if may_be_long(op) => poll(calls::at_start(op), false),
            "scf.while" => poll(Builder::before(op).prepend_to(op.body(1)), false),
            "func.call" if functions.contains_key(op.str("callee")) => poll(Builder::after(op), false),
            _ => {}
        }
    }
    for name in calls::recursive(&functions) {
        poll(calls::at_start(functions[name]), true);
    }
    Ok(())
}

fn may_be_long(op: Op) -> bool {
    let Some(body) = cost::bound(op.body(0)) else { return true };
    match cost::constant_trips(op) {
        Some(trips) => trips.saturating_mul(body) >= SHORT_LOOP && (body >= SMALL_BODY || trips > u32::MAX.into()),
        None => body >= SMALL_BODY || op.operand(0).ty().bits() > 32,
    }
}
