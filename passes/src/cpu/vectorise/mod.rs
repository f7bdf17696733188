//! Runs neighbouring iterations of a parallel loop in the lanes of vectors.
//!
//! [`shapes`] finds how each value differs between lanes, [`profit`] decides whether to go on, and [`widen`] builds
//! the vector code. Each loop gets a remark that says what was decided. It needs one-dimensional loops over buffers.

mod control;
mod memory;
mod profit;
mod shapes;
mod widen;

use qd_dialect::{Access, Builder, Compare, Op, Pass, PassResult, Update, Value};

use super::{cost, serialise};
use profit::Plan;
use shapes::{Shape, Shapes};
use widen::Widener;

pub const PASS: Pass = Pass::new("qd-vectorise", "Vectorise across the iterations of parallel loops", run);

/// An attribute of a parallel loop: it has at most this many iterations.
pub const MAX_TRIPS: &str = "qd.max_trips";

fn run(module: Op) -> PassResult {
    if module.int_or(super::VECTOR_BITS, 0) < 128 {
        return Ok(());
    }
    for parallel in module.find("qd.parallel") {
        if parallel.ancestors().any(|outer| outer.has(super::EXCLUSIVE)) {
            relax_distinct_atomics(parallel);
        }
        let shapes = Shapes::of(parallel);
        match profit::plan(parallel, &shapes, module) {
            Ok(plan) => {
                parallel.remark(&format!("vectorised with {} lanes", plan.lanes));
                vectorise(parallel, &shapes, plan);
            }
            Err(reason) => parallel.remark(&format!("not vectorised: {reason}")),
        }
    }
    Ok(())
}

/// With no other worker about, an update needs no care if each lane has a place of its own.
fn relax_distinct_atomics(parallel: Op) {
    let shapes = Shapes::of(parallel);
    let is_distinct = |access| matches!(shapes.address(access), Shape::Linear(stride) if stride != 0);
    let mut updates = Access::all_in(parallel);
    updates.retain(|&access| access.is_atomic() && is_distinct(access));
    updates.into_iter().for_each(Access::make_plain);
}

fn vectorise<'c>(parallel: Op<'c>, shapes: &Shapes<'c>, plan: Plan) {
    let b = Builder::before(parallel);
    let (mut first, end) = (parallel.operand(0), b.max(parallel.operand(0), parallel.operand(1)));
    let mut totals = serialise::identities(b, parallel);
    if let Some(lanes) = plan.unmasked {
        let rest = b.sub(end, b.apply_int("arith.remui", b.sub(end, first), lanes as i64));
        totals = steps(b, parallel, shapes, [first, rest], lanes, false);
        first = rest;
    }
    let count = cost::constant_extent(parallel.operand(0), parallel.operand(1));
    if count.zip(plan.unmasked).is_some_and(|(count, lanes)| count % lanes as u64 == 0) {
        // Nothing is left over.
    } else if plan.has_scalar_tail {
        parallel.set_operand(0, first);
        totals = serialise::nest(b, parallel, 0, &totals);
    } else {
        totals = b.when(b.compare(Compare::Lt, first, end), &totals, |b| {
            let rest = steps(b, parallel, shapes, [first, end], plan.lanes, true);
            serialise::accumulate(b, parallel, &totals, &rest)
        });
    }
    parallel.replace_with(&totals);
}

/// Runs a range of the iterations in vector steps, and returns their results. Only a masked step can be short.
fn steps<'c>(
    b: Builder<'c>,
    parallel: Op<'c>,
    shapes: &Shapes<'c>,
    range: [Value<'c>; 2],
    lanes: usize,
    masked: bool,
) -> Vec<Value<'c>> {
    let ([first, end], body, reductions) = (range, parallel.body(0), parallel.reductions());
    let (zero, one, width) = (b.int(first.ty(), 0), b.int(first.ty(), 1), b.int(first.ty(), lanes as i64));
    let mut count = b.apply("arith.divui", &[b.sub(end, first), width]);
    if masked {
        let has_tail = b.compare(Compare::Ne, b.apply("arith.remui", &[b.sub(end, first), width]), zero);
        count = b.add(count, b.resize(has_tail, first.ty().bits(), false));
    }
    let identities: Vec<_> = reductions.iter().map(|&(update, ty)| b.identity(update, ty.vector(lanes))).collect();
    let totals = b.for_loop([zero, count, one], &identities, |b, step, totals| {
        let mut widener = Widener::new(shapes, lanes, b);
        // The product can wrap only in a range of more than 2^31 iterations, which no worker is given.
        let index = b.apply_nsw("arith.addi", first, b.apply_nsw("arith.muli", step, width));
        widener.bind_scalar(body.argument(0), index);
        let mask = masked.then(|| widener.first_lanes(b, b.apply("arith.minui", &[b.sub(end, index), width])));
        widener.block(b, body, mask);
        let updated = serialise::accumulate(b, parallel, totals, &widener.vectors(&body.terminator().operands()));
        updated.into_iter().zip(totals).map(|(new, &old)| mask.map_or(new, |mask| b.select(mask, new, old))).collect()
    });
    reductions.iter().zip(totals).map(|(&(update, _), total)| across_lanes(b, update, total)).collect()
}

/// Combines the lanes of a vector.
fn across_lanes<'c>(b: Builder<'c>, update: Update, vector: Value<'c>) -> Value<'c> {
    let is_float = vector.ty().is_float();
    let kind = match update {
        Update::Add => "add",
        Update::Mul => "mul",
        Update::Min if is_float => "minnumf",
        Update::Max if is_float => "maxnumf",
        Update::Min => "minsi",
        Update::Max => "maxsi",
        Update::UnsignedMin => "minui",
        Update::UnsignedMax => "maxui",
        Update::And => "and",
        Update::Or => "or",
        Update::Xor => "xor",
        Update::Exchange => unreachable!("the verifier refuses it"),
    };
    let context = b.context();
    b.op("vector.reduction")
        .operands(&[vector])
        .attr("kind", context.parse_attr(&format!("#vector.kind<{kind}>")))
        .attr("fastmath", is_float.then(|| context.parse_attr("#arith.fastmath<reassoc>")))
        .value(vector.ty().element())
}
