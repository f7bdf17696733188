//! Cuts a loop into vector steps: whole ones without a mask, and then masked steps or scalar iterations for the rest.

use qd_dialect::OpKind::{ArithAddI, ArithDivUI, ArithMinUI, ArithMulI, ArithRemUI};
use qd_dialect::{Builder, Compare, Dimension, Mapping, Op, TypedOp, Update, Value, scf};

use super::choose::Choice;
use super::widen::{Widener, across_lanes};
use crate::support::parallel_loops::nest;

pub fn vectorise(choice: &Choice) {
    if let Some(least) = choice.plan.least_trips {
        keep_scalar_below(choice.candidate.op, choice.candidate.range, least);
    }
    replace_by_steps(choice);
}

/// Puts a loop under a test of its count, with a copy of itself on the side where that is small.
fn keep_scalar_below<'c>(op: Op<'c>, range: Dimension<'c>, least: i64) {
    let b = Builder::before(op);
    // The difference wraps only if it is negative or vast, and either version is right for any count.
    let branch = b.open_if(b.compare_int(Compare::Lt, b.sub(range.upper, range.lower), least), &op.result_types());
    op.results().into_iter().zip(branch.results()).for_each(|(old, new)| old.replace_uses(new));
    let (short, long) = (b.append_to(branch.body(0)), b.append_to(branch.body(1)));
    let copy = Mapping::default().clone_op(short, op);
    scf::YieldOp::create(short, &copy.results());
    long.take(op);
    scf::YieldOp::create(long, &op.results());
}

fn replace_by_steps(choice: &Choice) {
    let Choice { candidate, plan, .. } = choice;
    let (op, range, b) = (candidate.op, candidate.range, Builder::before(candidate.op));
    let (mut first, end) = (range.lower, b.max(range.lower, range.upper));
    let identities = |lanes| -> Vec<_> {
        candidate
            .updates
            .iter()
            .zip(op.result_types())
            .map(|(&update, ty)| b.identity(update, ty.vector(lanes)))
            .collect()
    };

    // Each lane has totals of its own, which are combined once, at the end.
    let mut totals = identities(plan.unmasked.unwrap_or(plan.lanes));
    if let Some(lanes) = plan.unmasked {
        let rest = b.sub(end, b.apply_int(ArithRemUI, b.sub(end, first), lanes as i64));
        let wide = steps(b, choice, [first, rest], &totals, lanes, false);
        totals =
            candidate.updates.iter().zip(wide).map(|(&update, total)| fold(b, update, total, plan.lanes)).collect();
        first = rest;
    }
    let has_rest = range.constant_extent().zip(plan.unmasked).is_none_or(|(count, lanes)| count % lanes as u64 != 0);
    if has_rest && !plan.has_scalar_tail {
        totals = steps(b, choice, [first, end], &totals, plan.lanes, true);
    }
    let mut results: Vec<_> =
        candidate.updates.iter().zip(totals).map(|(&update, total)| across_lanes(b, update, total)).collect();
    if let Some(counted) = op.dyn_cast::<scf::ForOp>() {
        let with_initial = |((&update, initial), total)| b.update(update, initial, total);
        results = candidate.updates.iter().zip(counted.init_args()).zip(results).map(with_initial).collect();
    }

    match op.typed() {
        _ if !(has_rest && plan.has_scalar_tail) => op.replace_with(&results),
        TypedOp::QdParallel(parallel) => {
            op.set_operands(&[first, range.upper]);
            op.replace_with(&nest(b, parallel, 0, &results));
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
    let may_wrap = serial.is_some() && candidate.range.lower.as_int().is_none_or(|lower| lower < 0);
    b.for_loop([zero, count, one], totals, |b, step, totals| {
        let mut widener = Widener::new(shapes, lanes, plan.prefetch, b);
        let index = match may_wrap {
            true => b.add(first, b.mul(step, width)),
            false => b.apply_nsw(ArithAddI, first, b.apply_nsw(ArithMulI, step, width)),
        };
        widener.bind_scalar(candidate.range.index, index);
        widener.bind(&serial.map(scf::ForOp::iter_args).unwrap_or_default(), totals);
        let mask = masked.then(|| widener.first_lanes(b, b.apply(ArithMinUI, &[b.sub(end, index), width])));
        widener.block(b, candidate.body(), mask);

        // A serial loop yields its new totals, and a parallel one only the terms.
        let yielded = widener.vectors(&candidate.body().terminator().operands());
        let next = |((&update, yielded), &old)| {
            let new = if serial.is_some() { yielded } else { b.update(update, old, yielded) };
            mask.map_or(new, |mask| b.select(mask, new, old))
        };
        candidate.updates.iter().zip(yielded).zip(totals).map(next).collect()
    })
}
