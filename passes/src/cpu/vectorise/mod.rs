//! Runs neighbouring iterations of a parallel loop in the lanes of vectors.
//!
//! ```mlir
//! qd.parallel (%i) = (%a) to (%b) {        scf.for %step = ... {
//!   %x = qd.load %in[%i]                     %x = qd.masked_load %in[%i] stride 1 if %all : vector<8xf32>
//!   %positive = arith.cmpf ogt, %x, %0  =>   %positive = arith.cmpf ogt, %x, %zeros
//!   scf.if %positive {                       qd.masked_store %x, %out[%i] stride 1 if %positive
//!     qd.store %x, %out[%i]                }
//!   }                                      ... // the iterations that are left over
//! }
//! ```
//!
//! It needs no dependence analysis: the iterations of a `qd.parallel` have no order, so running each op for several
//! of them before the next op is one of the orders allowed. Only atomics, and loops that wait, need more care.
//!
//! [`shapes`] finds how each value differs between lanes, [`legality`] and [`profit`] decide whether to go on, and
//! [`widen`] builds the vector code. Each loop gets a remark that says what was decided.

mod control;
mod legality;
mod memory;
mod profit;
mod shapes;
mod widen;

use qd_dialect::OpKind::{ArithAddI, ArithDivUI, ArithMinUI, ArithMulI, ArithRemUI};
use qd_dialect::{Access, Builder, Compare, Op, Options, Pass, PassOption, PassResult, Value, qd};

use super::cost;
use crate::support::parallel_loops::{accumulate, identities, nest};
use crate::support::target;
use profit::Plan;
use shapes::{Shape, Shapes};
use widen::{Widener, across_lanes};

const MIN_GAIN: PassOption = PassOption {
    name: "min-gain",
    default: "1.5",
    summary: "How many times as fast vector code must be estimated to be. The margin covers the model's error.",
};

pub const PASS: Pass =
    Pass::with_options("qd-vectorise", "Vectorise across the iterations of parallel loops", &[MIN_GAIN], run);

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let (cpu, min_gain) = (target::cpu(module), options.get(&MIN_GAIN)?);
    if !target::vectorises(module) {
        return Ok(());
    }
    for parallel in module.find_all::<qd::ParallelOp>() {
        if let Err(reason) = try_to_vectorise(parallel, &cpu, min_gain) {
            parallel.remark(&format!("not vectorised: {reason}"));
        }
    }
    Ok(())
}

fn try_to_vectorise(parallel: qd::ParallelOp, cpu: &qd::CpuAttr, min_gain: f64) -> Result<(), String> {
    legality::check(parallel)?;
    if cost::is_exclusive(*parallel) {
        relax_distinct_atomics(parallel);
    }
    let shapes = Shapes::of(parallel);
    let plan = profit::plan(parallel, &shapes, cpu, min_gain)?;
    parallel.remark(&format!("vectorised with {} lanes", plan.lanes));
    vectorise(parallel, &shapes, plan);
    Ok(())
}

/// With no other worker about, an update needs no care if each lane has a place of its own.
fn relax_distinct_atomics(parallel: qd::ParallelOp) {
    let shapes = Shapes::of(parallel);
    let is_distinct = |access| matches!(shapes.address(access), Shape::Linear(stride) if stride != 0);
    let mut updates = Access::all_in(parallel);
    updates.retain(|&access| access.is_atomic() && is_distinct(access));
    updates.into_iter().for_each(Access::make_plain);
}

fn vectorise<'c>(parallel: qd::ParallelOp<'c>, shapes: &Shapes<'c>, plan: Plan) {
    let (b, range) = (Builder::before(parallel), parallel.dimensions()[0]);
    let (mut first, end) = (range.lower, b.max(range.lower, range.upper));
    let mut totals = identities(b, parallel);
    if let Some(lanes) = plan.unmasked {
        let rest = b.sub(end, b.apply_int(ArithRemUI, b.sub(end, first), lanes as i64));
        totals = steps(b, parallel, shapes, [first, rest], lanes, false);
        first = rest;
    }
    if range.constant_extent().zip(plan.unmasked).is_some_and(|(count, lanes)| count % lanes as u64 == 0) {
        // Nothing is left over.
    } else if plan.has_scalar_tail {
        parallel.set_operands(&[first, range.upper]);
        totals = nest(b, parallel, 0, &totals);
    } else {
        totals = b.when(b.compare(Compare::Lt, first, end), &totals, |b| {
            accumulate(b, parallel, &totals, &steps(b, parallel, shapes, [first, end], plan.lanes, true))
        });
    }
    parallel.replace_with(&totals);
}

/// Runs a range of the iterations in vector steps, and returns their results. Only a masked step can be short.
fn steps<'c>(
    b: Builder<'c>,
    parallel: qd::ParallelOp<'c>,
    shapes: &Shapes<'c>,
    [first, end]: [Value<'c>; 2],
    lanes: usize,
    masked: bool,
) -> Vec<Value<'c>> {
    let (body, reductions) = (parallel.body(), parallel.reductions());
    let (zero, one, width) = (b.int(first.ty(), 0), b.int(first.ty(), 1), b.int(first.ty(), lanes as i64));
    let mut count = b.apply(ArithDivUI, &[b.sub(end, first), width]);
    if masked {
        let has_tail = b.compare(Compare::Ne, b.apply(ArithRemUI, &[b.sub(end, first), width]), zero);
        count = b.add(count, b.resize(has_tail, first.ty().bits(), false));
    }
    let identities: Vec<_> = reductions.iter().map(|&(update, ty)| b.identity(update, ty.vector(lanes))).collect();
    let totals = b.for_loop([zero, count, one], &identities, |b, step, totals| {
        let mut widener = Widener::new(shapes, lanes, b);
        // The product can wrap only in a range of more than 2^31 iterations, which no worker is given.
        let index = b.apply_nsw(ArithAddI, first, b.apply_nsw(ArithMulI, step, width));
        widener.bind_scalar(body.argument(0), index);
        let mask = masked.then(|| widener.first_lanes(b, b.apply(ArithMinUI, &[b.sub(end, index), width])));
        widener.block(b, body, mask);
        let updated = accumulate(b, parallel, totals, &widener.vectors(&body.terminator().operands()));
        updated.into_iter().zip(totals).map(|(new, &old)| mask.map_or(new, |mask| b.select(mask, new, old))).collect()
    });
    reductions.iter().zip(totals).map(|(&(update, _), total)| across_lanes(b, update, total)).collect()
}
