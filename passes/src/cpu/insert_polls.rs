//! Lets a launch be cancelled: long loops poll, and so do recursive functions and their callers.
//!
//! ```mlir
//! scf.while { ... } do {            scf.while { ... } do {
//!   func.call @walk(%node)    =>      qd.poll
//! }                                   func.call @walk(%node)
//!                                     qd.poll
//!                                   }
//! ```
//!
//! A poll that finds the launch cancelled returns from its function. The poll after a call carries that on outwards.

use qd_dialect::{Builder, Op, Pass, PassResult, TypedOp, qd, scf};

use super::cost;
use crate::support::calls;
use crate::support::invariants::EXITS_LOWERED;

pub const PASS: Pass =
    Pass::new("qd-insert-polls", "Poll for cancellation in long loops", run).requiring(&[EXITS_LOWERED]);

/// A loop that costs less than this in all ends within milliseconds.
const SHORT_LOOP: u64 = 1 << 24;
/// A 32-bit loop whose body costs less than this ends within seconds, and a poll would keep LLVM from vectorising it.
const SMALL_BODY: u64 = 48;

fn run(module: Op) -> PassResult {
    let functions = calls::functions(module);
    for op in module.descendants() {
        let place = match op.typed() {
            TypedOp::ScfFor(counted) if may_be_long(counted) => Builder::at_start_of(op),
            TypedOp::ScfWhile(conditional) => Builder::before(op).prepend_to(conditional.after()),
            TypedOp::FuncCall(call) if functions.contains_key(call.callee()) => Builder::after(op),
            _ => continue,
        };
        qd::PollOp::create(place);
    }
    for name in calls::recursive(&functions) {
        qd::PollOp::create(Builder::at_start_of(functions[name])).set_stack(true);
    }
    Ok(())
}

fn may_be_long(counted: scf::ForOp) -> bool {
    let Some(body) = cost::bound(counted.body()) else { return true };
    match cost::constant_trips(counted) {
        Some(trips) => trips.saturating_mul(body) >= SHORT_LOOP && (body >= SMALL_BODY || trips > u32::MAX.into()),
        None => body >= SMALL_BODY || counted.index().ty().bits() > 32,
    }
}
