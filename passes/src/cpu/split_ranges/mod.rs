//! Splits a parallel loop into runs on which its boundary tests, clamps and wrap-arounds do not change.
//!
//! ```mlir
//! qd.parallel (%i) = (%a) to (%b) {         scf.while (%start = %a) { %start < %b } do {
//!   %inside = arith.cmpi slt, %i, %n          %inside = arith.cmpi slt, %start, %n
//!   scf.if %inside { ... }              =>    %stop = ... // %n if %start is below it, and at most %b
//! }                                           qd.parallel (%i) = (%start) to (%stop) { scf.if %inside { ... } }
//!                                             scf.yield %stop
//!                                           }
//! ```
//!
//! The body is kept once, inside a loop over the runs. There a test is uniform and a clamped or wrapped index is
//! consecutive, so the inside of a stencil needs no masks and no gathers. It is sound as each run ends no later than the
//! first iteration at which any replaced op would depart from its slope. A run that ends earlier only costs time.
//!
//! An innermost serial loop that is marked `qd.independent` is split in the same way.

mod slopes;

use qd_dialect::OpKind::{ArithAndI, ArithMaxSI, ArithSelect, QdParallel};
use qd_dialect::arith::CmpIPredicate;
use qd_dialect::{
    Builder, Compare, Dimension, Mapping, Op, Options, Pass, PassOption, PassResult, Value, arith, keys, qd, scf,
};

use super::cost;
use crate::support::invariants::EXITS_LOWERED;
use crate::support::parallel_loops::{
    accumulate, copy_for_counts_below, identities, keep_from_llvm_vectoriser, serialise,
};
use crate::support::target;
use slopes::{Limit, SHORTEST_RUN, Slope, Step};

const MAX_COST: PassOption = PassOption {
    name: "max-cost",
    default: "600",
    summary: "The dearest body to split, in instructions, as a run of one iteration costs a whole vector step",
};

pub const PASS: Pass =
    Pass::with_options("qd-split-ranges", "Take boundary tests out of loops that can run in lanes", &[MAX_COST], run)
        .requiring(&[EXITS_LOWERED]);

/// Each limit adds to the start of every run. This many allow a test at both ends of each axis for a few neighbours.
const MOST_LIMITS: usize = 24;

/// Each run that ends where a quotient changes starts with a division. On a Zen 3, rows of 12 took as long split as whole.
const SHORTEST_DIVIDED_ROW: i64 = 12;

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let max_cost: u64 = options.get(&MAX_COST)?;
    if !target::vectorises(module) {
        return Ok(());
    }
    let mut loops = module.descendants();
    loops.retain(|&op| op.is(QdParallel) || op.dyn_cast().is_some_and(is_serial_row));
    for op in loops {
        let has_one_narrow_index = matches!(op.dimensions()[..], [range] if range.index.ty().bits() == 32);
        let is_cheap = cost::bound(op.body(0)).is_some_and(|cost| cost <= max_cost);
        if has_one_narrow_index && is_cheap && cost::max_trips(op).is_none_or(|trips| trips >= SHORTEST_RUN as u64) {
            let steps = slopes::analyse(op);
            let limits: Vec<_> = steps.iter().filter_map(|step| Some(step.limit?.0)).collect();
            // A serial loop may be short, or have the lanes go across it, so only saving a gather is reason enough.
            let moves_an_index = |limit: &Limit| matches!(limit, Limit::Clamp | Limit::Division | Limit::Period(_));
            let is_stencil = op.is(QdParallel) || limits.iter().any(moves_an_index);
            if is_stencil && (1..=MOST_LIMITS).contains(&limits.len()) {
                let is_row_of_any_length = cost::max_trips(op).is_none() && op.enclosing_loops().next().is_some();
                if is_row_of_any_length && limits.contains(&Limit::Division) {
                    keep_whole_if_short(op);
                }
                split(op, &steps);
            }
        }
    }
    Ok(())
}

/// A short row runs as scalar code that is not split.
fn keep_whole_if_short(op: Op) {
    let copy = copy_for_counts_below(op, SHORTEST_DIVIDED_ROW);
    let counted = copy.dyn_cast().map_or(copy, serialise);
    counted.remove(keys::INDEPENDENT);
    keep_from_llvm_vectoriser(counted);
}

/// Whether it is an innermost loop that could run in lanes, and that carries nothing.
fn is_serial_row(counted: scf::ForOp) -> bool {
    counted.has(keys::INDEPENDENT)
        && counted.result_count() == 0
        && counted.step().as_int() == Some(1)
        && !counted.descendants().into_iter().any(Op::is_loop)
}

fn split<'c>(op: Op<'c>, steps: &[Step<'c>]) {
    let (b, whole, parallel) = (Builder::before(op), op.dimensions()[0], op.dyn_cast::<qd::ParallelOp>());
    // The loop over runs carries the start of the next, and the results so far.
    let mut initial = vec![whole.lower];
    initial.extend(parallel.into_iter().flat_map(|parallel| identities(b, parallel)));
    let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
    let users: Vec<_> = op.results().into_iter().map(Value::uses).collect();
    let any_left =
        |b: Builder<'c>, state: &[Value<'c>]| (b.compare(Compare::Lt, state[0], whole.upper), state.to_vec());
    let one_run = |b: Builder<'c>, state: &[Value<'c>]| {
        let stop = specialise_to_run(b, whole, steps, state[0]);
        // No run starts before the loop did. Saying so tells the vectoriser that a serial index is not negative.
        op.set_operand(0, if parallel.is_some() { state[0] } else { b.max(state[0], whole.lower) });
        b.take(op);
        op.set_operand(1, stop);
        let totals = parallel.into_iter().flat_map(|parallel| accumulate(b, parallel, &state[1..], &op.results()));
        [stop].into_iter().chain(totals).collect()
    };
    let totals = b.while_loop(&initial, &types, any_left, one_run);
    for (users, &total) in users.into_iter().zip(&totals[1..]) {
        users.into_iter().for_each(|(user, position)| user.set_operand(position, total));
    }
}

/// Computes each step for the iteration `start`, makes the body use those values, and returns where the run ends.
fn specialise_to_run<'c>(b: Builder<'c>, whole: Dimension<'c>, steps: &[Step<'c>], start: Value<'c>) -> Value<'c> {
    let mut at_start = Mapping::default();
    at_start.insert(whole.index, start);
    let mut length = b.sub(b.resize(whole.upper, 64, true), b.resize(start, 64, true));
    let (mut constants, mut shifts) = (Vec::new(), Vec::new());
    for &Step { op, slope, limit } in steps {
        let operands = at_start.get_all(&op.operands());
        // Without its overflow flags, as the op may sit under a branch.
        let first = match op.can_have_overflow_flags() {
            true => b.apply(op.kind(), &operands),
            false => b.copy(op, &operands, &op.result_types()).result(0),
        };
        at_start.insert(op.result(0), first);
        if let Some((limit, operands)) = limit {
            let [rising, flat] = operands.map(|value| b.resize(at_start.get(value), 64, true));
            length = b.min(length, run_length(b, op, limit, [rising, flat], first));
        }
        match slope {
            Slope::Flat => constants.push((op, first)),
            Slope::Rising if limit.is_some() || op.is(ArithSelect) => shifts.push((op, b.sub(first, start))),
            _ => {}
        }
    }
    constants.into_iter().for_each(|(op, value)| op.replace_with(&[value]));
    shifts.into_iter().for_each(|(op, shift)| op.replace_with(&[Builder::before(op).add(whole.index, shift)]));
    b.add(start, b.resize(length, 32, true))
}

/// For how many iterations an op keeps its slope, from where it has these operands and the result `first`. At least one.
fn run_length<'c>(
    b: Builder<'c>,
    op: Op<'c>,
    limit: Limit,
    [rising, flat]: [Value<'c>; 2],
    first: Value<'c>,
) -> Value<'c> {
    // No run goes past the point where the 32-bit value wraps around.
    let (one, wrap) = (b.i64(1), b.i64(1 << 31));
    let until = |edge| b.sub(b.select(b.compare(Compare::Lt, rising, edge), edge, wrap), rising);
    let after_flat = || b.add(flat, one);
    let length = match limit {
        Limit::Comparison { rising_is_left } => {
            use CmpIPredicate::*;
            match (op.dyn_cast().map(arith::CmpIOp::predicate), rising_is_left) {
                (Some(Eq | Ne), _) => b.min(until(flat), until(after_flat())),
                // `rising < flat` and `rising >= flat` change at `flat`, and the rest just after it.
                (Some(Slt | Sge), true) | (Some(Sle | Sgt), false) => until(flat),
                _ => until(after_flat()),
            }
        }
        Limit::SignTest => until(b.i64(0)),
        // While it is clamped, the result is not rising, so those iterations are runs of one.
        Limit::Clamp if op.is(ArithMaxSI) => b.select(b.compare(Compare::Lt, rising, flat), one, wrap),
        Limit::Clamp => b.max(b.sub(after_flat(), rising), one),
        Limit::Period(size) => b.sub(b.i64(size), b.apply_int(ArithAndI, rising, size - 1)),
        Limit::Division => {
            // A quotient rounds towards zero, so below zero it changes just after the remainder reaches zero.
            let remainder = b.sub(rising, b.mul(b.resize(first, 64, true), flat));
            let length = b.sub(b.select(b.compare_int(Compare::Lt, rising, 0), one, flat), remainder);
            b.select(b.compare_int(Compare::Gt, flat, 0), length, one)
        }
    };
    b.min(length, b.sub(wrap, rising))
}
