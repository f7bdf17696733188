//! Turns `break` and `continue` into flags, and `qd.for` and `qd.while` into `scf` loops.
//!
//! The flags are variables, which `qd-promote-variables` makes values of. A `qd.for` that nothing breaks out of
//! becomes an `scf.for`, and so keeps its trip count.

use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Value};
use rustc_hash::FxHashMap;

use super::is_loop;

pub const PASS: Pass = Pass { name: "qd-lower-exits", summary: "Turn break and continue into flags", run };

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
    for &op in &ops {
        if matches!(op.name(), "qd.break" | "qd.continue") {
            flags.raise(op);
        }
    }
    // Going backwards moves each op under one guard only, and lowers inner loops before their parents.
    for &op in ops.iter().rev() {
        if let Some(owner) = flags.guards.get(&op) {
            guard_rest(op, flags.skip[owner]);
        }
        match op.name() {
            "qd.for" => lower_for(op, flags.stop.get(&op).copied()),
            "qd.while" => lower_while(op, flags.stop.get(&op).copied()),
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
        let mut path = Vec::new();
        let mut loops = exit.int_or("depth", 1);
        for outer in exit.ancestors() {
            if is_loop(outer) {
                self.guards.extend(path.drain(..).map(|inner| (inner, outer)));
                let body = b.prepend_to(outer.body(outer.region_count() - 1));
                b.store(b.bool(true), *self.skip.entry(outer).or_insert_with(|| body.variable(flag)), &[]);
                if exit.is("qd.break") {
                    let stop = self.stop.entry(outer).or_insert_with(|| Builder::before(outer).variable(flag));
                    b.store(b.bool(true), *stop, &[]);
                }
                loops -= 1;
                if loops == 0 {
                    break;
                }
            }
            path.push(outer);
        }
        exit.erase();
    }
}

fn unless<'c>(b: Builder<'c>, flag: Value<'c>) -> Value<'c> {
    b.invert(b.load(flag, &[]))
}

fn guard_rest<'c>(op: Op<'c>, skip: Value<'c>) {
    let mut rest = op.following();
    rest.pop();
    if !rest.is_empty() {
        let b = Builder::after(op);
        b.when(unless(b, skip), &[], |b| {
            rest.into_iter().for_each(|op| b.take(op));
            vec![]
        });
    }
}

fn lower_for<'c>(op: Op<'c>, stop: Option<Value<'c>>) {
    let (b, body, lower, upper) = (Builder::before(op), op.body(0), op.operand(0), op.operand(1));
    let one = b.int(lower.ty(), 1);
    let iteration = |b: Builder<'c>, index: Value<'c>| {
        body.argument(0).replace_uses(index);
        b.splice(body)
    };
    if let Some(stop) = stop {
        let results = b.while_loop(
            &[lower],
            &[lower.ty()],
            |b, index| (b.and(unless(b, stop), b.compare(Compare::Lt, index[0], upper)), index.to_vec()),
            |b, index| {
                iteration(b, index[0]);
                vec![b.exactly("arith.addi", index[0], one)]
            },
        );
        results[0].definition().expect("an scf.while").set_attr(super::COUNTED, b.context().unit());
    } else {
        b.for_loop([lower, upper, one], &[], |b, index, _| iteration(b, index));
    }
    op.erase();
}

fn lower_while<'c>(op: Op<'c>, stop: Option<Value<'c>>) {
    let test = |b: Builder<'c>, _: &[Value<'c>]| {
        let condition = match stop {
            None => b.splice(op.body(0)),
            Some(stop) => b.when(unless(b, stop), &[b.bool(false)], |b| b.splice(op.body(0))),
        };
        (condition[0], vec![])
    };
    Builder::before(op).while_loop(&[], &[], test, |b, _| b.splice(op.body(1)));
    op.erase();
}
