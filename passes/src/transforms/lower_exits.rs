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
//!
//! Each exit of a block nests the rest one level deeper. After some, the nest is closed and a new one follows it.

use qd_dialect::OpKind::{ArithAddI, QdBreak, QdContinue, QdLocal};
use qd_dialect::{Block, Builder, Compare, Op, Pass, PassResult, TypedOp, Value, keys, qd};
use rustc_hash::{FxHashMap, FxHashSet};

pub const PASS: Pass = Pass::new("qd-lower-exits", "Turn break and continue into flags, and qd loops into scf", run);

/// Later passes take more than linear time in the depth of a nest. Few blocks that people write have this many exits.
const DEEPEST_NEST: usize = 8;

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
    let mut guarded: FxHashMap<Block, Vec<Op>> = FxHashMap::default();
    for &op in ops.iter().filter(|op| flags.guards.contains_key(op)) {
        guarded.entry(op.block()).or_default().push(op);
    }
    // Going backwards moves each op under one guard only, and lowers inner loops before their parents.
    for &op in ops.iter().rev() {
        if let Some(holders) = flags.guards.get(&op).and_then(|_| guarded.remove(&op.block())) {
            guard_block(&holders, flags.skip[&flags.guards[&op]]);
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

/// Makes what follows each of these ops, which hold the exits of one block, run only if a flag is clear.
fn guard_block<'c>(holders: &[Op<'c>], skip: Value<'c>) {
    let mut end = holders[0].block().terminator();
    for (position, &holder) in holders.iter().enumerate().rev() {
        let rest: Vec<_> = std::iter::successors(holder.next(), |op| op.next()).take_while(|&op| op != end).collect();
        if !rest.is_empty() {
            let b = Builder::after(holder);
            b.if_then(is_clear(b, skip), |b| rest.into_iter().for_each(|op| b.take(op)));
        }
        if position > 0 && position % DEEPEST_NEST == 0 {
            end = close_nest(holders[position - DEEPEST_NEST], holder).unwrap_or(end);
        }
    }
}

/// Lets a nest of guards hold only the ops after `first` and up to `last`: what later ops use of theirs goes through
/// variables. Returns the op before which the nest ends, unless there is a value that no variable can hold.
fn close_nest<'c>(first: Op<'c>, last: Op<'c>) -> Option<Op<'c>> {
    let end = last.next()?;
    let nested: Vec<_> = std::iter::successors(first.next(), |op| op.next()).take_while(|&op| op != end).collect();
    let inside: FxHashSet<_> = nested.iter().flat_map(|&op| op.descendants().into_iter().chain([op])).collect();
    let later_uses = |value: Value<'c>| value.uses().into_iter().filter(|(user, _)| !inside.contains(user));
    let used_later = nested.iter().flat_map(|op| op.results()).filter(|&value| later_uses(value).next().is_some());
    let can_move_up = |op: Op| op.operand_count() + op.region_count() == 0 && (op.is_pure() || op.is(QdLocal));
    let (movable, others): (Vec<_>, Vec<_>) = used_later.partition(|value| value.definition().is_some_and(can_move_up));
    if others.iter().any(|value| value.ty().memory_kind().is_some()) {
        return None;
    }
    let (before, after) = (Builder::before(first), Builder::before(end));
    movable.into_iter().filter_map(Value::definition).for_each(|op| before.take(op));
    let mut boundary = None;
    for value in others {
        let variable = before.variable(value.ty());
        let (uses, reloaded): (Vec<_>, _) = (later_uses(value).collect(), after.load(variable, &[]));
        boundary = boundary.or(reloaded.definition());
        uses.into_iter().for_each(|(user, position)| user.set_operand(position, reloaded));
        Builder::after(value.definition().expect("a result")).store(value, variable, &[]);
    }
    boundary.or(Some(end))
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
