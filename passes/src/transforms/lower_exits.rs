//! Turns `break` and `continue` into flags, and `qd.for` and `qd.while` into `scf` loops.
//!
//! ```mlir
//! qd.for %i = %zero to %n {          %stop = qd.local
//!   scf.if %found { qd.break }       scf.while (%i = %zero) { not %stop and %i < %n } do {
//!   rest                       =>      %skip = qd.local
//! }                                    scf.if %found { store true to %skip and %stop }
//!                                      scf.if not %skip { rest }
//!                                    }
//! ```
//!
//! The flags are variables, which `qd-promote-variables` makes values of. A `qd.for` that nothing breaks out of
//! becomes an `scf.for`, and so keeps its trip count.

use qd_dialect::OpKind::{ArithAddI, QdBreak, QdContinue};
use qd_dialect::{Builder, Compare, Op, Pass, PassResult, TypedOp, Value, keys, qd};
use rustc_hash::FxHashMap;

pub const PASS: Pass = Pass::new("qd-lower-exits", "Turn break and continue into flags, and qd loops into scf", run);

#[derive(Default)]
struct Flags<'c> {
    /// For each loop, the variable that says that this iteration is over.
    skip: FxHashMap<Op<'c>, Value<'c>>,
    /// For each loop, the variable that says that the loop is over.
    stop: FxHashMap<Op<'c>, Value<'c>>,
    /// For each op that holds an exit, the loop whose iteration may be over after it.
    guards: FxHashMap<Op<'c>, Op<'c>>,
}

fn run(module: Op) -> PassResult {
    let ops = module.descendants();
    let mut flags = Flags::default();
    for &exit in ops.iter().filter(|op| matches!(op.kind(), QdBreak | QdContinue)) {
        flags.raise(exit);
    }
    // Going backwards moves each op under one guard only, and lowers inner loops before their parents.
    for &op in ops.iter().rev() {
        if let Some(owner) = flags.guards.get(&op) {
            guard_rest(op, flags.skip[owner]);
        }
        match op.typed() {
            TypedOp::QdFor(counted) => lower_for(counted, flags.stop.get(&op).copied()),
            TypedOp::QdWhile(conditional) => lower_while(conditional, flags.stop.get(&op).copied()),
            _ => {}
        }
    }
    Ok(())
}

impl<'c> Flags<'c> {
    /// Replaces an exit by stores to the flags of the loops that it ends.
    fn raise(&mut self, exit: Op<'c>) {
        let b = Builder::before(exit);
        let flag = b.context().int(1);
        let depth = exit.dyn_cast().map_or(1, qd::BreakOp::depth) as usize;
        let mut inner = exit;
        for ended in exit.enclosing_loops().take(depth) {
            // Whatever follows the exit in this loop's body, at any level, must be skipped.
            let holders = inner.self_and_ancestors().take_while(|&op| op != ended).filter(|&op| op != exit);
            self.guards.extend(holders.map(|holder| (holder, ended)));
            let skip = self.skip.entry(ended).or_insert_with(|| b.prepend_to(ended.loop_body()).variable(flag));
            b.store(b.bool(true), *skip, &[]);
            if exit.is(QdBreak) {
                let stop = self.stop.entry(ended).or_insert_with(|| Builder::before(ended).variable(flag));
                b.store(b.bool(true), *stop, &[]);
            }
            inner = ended;
        }
        exit.erase();
    }
}

fn is_clear<'c>(b: Builder<'c>, flag: Value<'c>) -> Value<'c> {
    b.invert(b.load(flag, &[]))
}

/// Makes the statements after an op run only if a flag is clear.
fn guard_rest<'c>(op: Op<'c>, skip: Value<'c>) {
    let mut rest = op.following();
    rest.pop();
    if !rest.is_empty() {
        let b = Builder::after(op);
        b.if_then(is_clear(b, skip), |b| rest.into_iter().for_each(|op| b.take(op)));
    }
}

fn lower_for<'c>(op: qd::ForOp<'c>, stop: Option<Value<'c>>) {
    let (b, lower, upper) = (Builder::before(op), op.lower(), op.upper());
    let one = b.int(lower.ty(), 1);
    let iteration = |b: Builder<'c>, index: Value<'c>| {
        op.body().argument(0).replace_uses(index);
        b.splice(op.body())
    };
    if let Some(stop) = stop {
        let test = |b: Builder<'c>, index: &[Value<'c>]| {
            (b.and(is_clear(b, stop), b.compare(Compare::Lt, index[0], upper)), index.to_vec())
        };
        let advance = |b: Builder<'c>, index: &[Value<'c>]| {
            iteration(b, index[0]);
            // The index is below `upper`, so one more fits.
            vec![b.apply_nsw(ArithAddI, index[0], one)]
        };
        let results = b.while_loop(&[lower], &[lower.ty()], test, advance);
        results[0].definition().expect("an scf.while").set_flag(keys::COUNTED, true);
    } else {
        b.for_loop([lower, upper, one], &[], |b, index, _| iteration(b, index));
    }
    op.erase();
}

fn lower_while<'c>(op: qd::WhileOp<'c>, stop: Option<Value<'c>>) {
    let test = |b: Builder<'c>, _: &[Value<'c>]| {
        // After a `break`, the condition and its side effects must not run again.
        let condition = match stop {
            None => b.splice(op.condition()),
            Some(stop) => b.when(is_clear(b, stop), &[b.bool(false)], |b| b.splice(op.condition())),
        };
        (condition[0], vec![])
    };
    Builder::before(op).while_loop(&[], &[], test, |b, _| b.splice(op.body()));
    op.erase();
}
