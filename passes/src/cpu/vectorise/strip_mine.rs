//! Cuts a loop into vector steps: whole ones without a mask, and then masked steps or scalar iterations for the rest.

use qd_dialect::OpKind::{ArithAddI, ArithDivUI, ArithMaxSI, ArithMinUI, ArithMulI, ArithRemUI};
use qd_dialect::{Builder, Compare, TypedOp, Update, Value, keys, scf};

use super::candidate::Total;
use super::choose::Choice;
use super::widen::{Widener, across_lanes};
use crate::cpu::cost;
use crate::support::parallel_loops::{copy_for_counts_below, last_before, nest};

pub fn vectorise(choice: &Choice) {
    if let Some(least) = choice.plan.least_trips {
        copy_for_counts_below(choice.candidate.op, least);
    }
    replace_by_steps(choice);
}

fn replace_by_steps(choice: &Choice) {
    let Choice { candidate, plan, .. } = choice;
    let (op, range, b) = (candidate.op, candidate.range, Builder::before(candidate.op));
    let (mut first, end) = (range.lower, b.max(range.lower, range.upper));
    let initial = op.dyn_cast().map(scf::ForOp::init_args).unwrap_or_default();
    let start = |(position, &total)| match total {
        Total::InLanes(update) => {
            b.identity(update, op.result(position).ty().vector(plan.unmasked.unwrap_or(plan.lanes)))
        }
        Total::InOrder => initial[position],
    };
    let mut totals: Vec<_> = candidate.totals.iter().enumerate().map(start).collect();
    if let Some(lanes) = plan.unmasked {
        let rest = b.sub(end, b.apply_int(ArithRemUI, b.sub(end, first), lanes as i64));
        let wide = steps(b, choice, [first, rest], &totals, lanes, false);
        let narrow = |(&total, value)| match total {
            Total::InLanes(update) => fold(b, update, value, plan.lanes),
            Total::InOrder => value,
        };
        totals = candidate.totals.iter().zip(wide).map(narrow).collect();
        first = rest;
    }
    let has_rest =
        cost::constant_count(range).zip(plan.unmasked).is_none_or(|(count, lanes)| count % lanes as u64 != 0);
    if has_rest && !plan.has_scalar_tail {
        totals = steps(b, choice, [first, end], &totals, plan.lanes, true);
    }
    let finish = |(position, (&total, value)): (usize, _)| match total {
        Total::InLanes(update) => {
            let combined = across_lanes(b, update, value);
            initial.get(position).map_or(combined, |&initial| b.update(update, initial, combined))
        }
        Total::InOrder => value,
    };
    let results: Vec<_> = candidate.totals.iter().zip(totals).enumerate().map(finish).collect();

    match op.typed() {
        _ if !(has_rest && plan.has_scalar_tail) => op.replace_with(&results),
        TypedOp::QdParallel(parallel) => {
            op.set_operands(&[first, range.upper]);
            let totals = nest(b, parallel, 0, &results);
            // As `qd-serialise` would, so that LLVM does not vectorise these few iterations.
            last_before(op).set_flag(keys::INDEPENDENT, true);
            op.replace_with(&totals);
        }
        TypedOp::ScfFor(counted) => {
            op.set_operands(&[&[first, range.upper, counted.step()], &results[..]].concat());
        }
        _ => unreachable!("a candidate is one of the two"),
    }
}

/// Combines the halves of a vector until it has this many lanes.
fn fold<'c>(b: Builder<'c>, update: Update, vector: Value<'c>, lanes: usize) -> Value<'c> {
    let half = vector.ty().lanes().expect("a vector") / 2;
    if half < lanes {
        return vector;
    }
    let [low, high] = [0, half].map(|first| {
        let picks: Vec<_> = (first..first + half).map(|lane| lane as i64).collect();
        b.op("vector.shuffle")
            .operands(&[vector; 2])
            .attr("mask", b.context().i64s(&picks))
            .value(vector.ty().element().vector(half))
    });
    fold(b, update, b.update(update, low, high), lanes)
}

/// Runs a range of the iterations in vector steps, and returns the totals after them. Only a masked step can be short.
fn steps<'c>(
    b: Builder<'c>,
    Choice { candidate, shapes, plan }: &Choice<'c>,
    [first, end]: [Value<'c>; 2],
    totals: &[Value<'c>],
    lanes: usize,
    masked: bool,
) -> Vec<Value<'c>> {
    let (zero, one, width) = (b.int(first.ty(), 0), b.int(first.ty(), 1), b.int(first.ty(), lanes as i64));
    let mut count = b.apply(ArithDivUI, &[b.sub(end, first), width]);
    if masked {
        let has_tail = b.compare(Compare::Ne, b.apply(ArithRemUI, &[b.sub(end, first), width]), zero);
        count = b.add(count, b.resize(has_tail, first.ty().bits(), false));
    }
    let serial = candidate.op.dyn_cast::<scf::ForOp>();
    // The product below can wrap only in a range of more than 2^31 iterations. No worker is given such a share.
    let may_wrap = serial.is_some() && !is_never_negative(candidate.range.lower);
    b.for_loop([zero, count, one], totals, |b, step, totals| {
        let mut widener = Widener::new(shapes, lanes, plan.prefetch, b);
        let index = match may_wrap {
            true => b.add(first, b.mul(step, width)),
            false => b.apply_nsw(ArithAddI, first, b.apply_nsw(ArithMulI, step, width)),
        };
        widener.bind_scalar(candidate.range.index, index);
        // A sum that keeps its order starts each step from nothing, and so yields the terms.
        let carry = |(&total, &value): (&Total, &Value<'c>)| match total {
            Total::InLanes(_) => value,
            Total::InOrder => b.identity(Update::Add, value.ty().vector(lanes)),
        };
        let carried: Vec<_> = candidate.totals.iter().zip(totals).map(carry).collect();
        widener.bind(&serial.map(scf::ForOp::iter_args).unwrap_or_default(), &carried);
        let mask = masked.then(|| widener.first_lanes(b, b.apply(ArithMinUI, &[b.sub(end, index), width])));
        widener.block(b, candidate.body(), mask);

        // A serial loop yields its new totals, and a parallel one only the terms.
        let yielded = widener.vectors(&candidate.body().terminator().operands());
        let next = |position: usize| {
            let (old, yielded) = (carried[position], yielded[position]);
            let if_active = |new| mask.map_or(new, |mask| b.select(mask, new, old));
            match candidate.totals[position] {
                Total::InLanes(_) if serial.is_some() => if_active(yielded),
                Total::InLanes(update) => if_active(b.update(update, old, yielded)),
                Total::InOrder => add_in_order(b, totals[position], if_active(yielded)),
            }
        };
        (0..totals.len()).map(next).collect()
    })
}

fn is_never_negative(value: Value) -> bool {
    let is_natural = |value: Value| value.as_int().is_some_and(|constant| constant >= 0);
    is_natural(value)
        || value.definition().is_some_and(|op| op.is(ArithMaxSI) && op.operands().into_iter().any(is_natural))
}

/// Without the flag `reassoc`, a reduction takes the lanes from first to last.
fn add_in_order<'c>(b: Builder<'c>, total: Value<'c>, terms: Value<'c>) -> Value<'c> {
    let kind = b.context().parse_attr("#vector.kind<add>");
    b.op("vector.reduction").operands(&[terms, total]).attr("kind", kind).value(total.ty())
}
