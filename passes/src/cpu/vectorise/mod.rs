//! Runs neighbouring iterations of a parallel loop in the lanes of vectors.
//!
//! [`shapes`] finds how each value differs between lanes, [`profit`] decides whether to go on, and [`widen`] builds
//! the vector code. Each loop gets a remark that says what was decided. It needs one-dimensional loops over buffers.

mod control;
mod memory;
mod profit;
mod shapes;
mod widen;

use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Update, Value};

use super::serialise;
use shapes::Shapes;
use widen::Widener;

pub const PASS: Pass = Pass { name: "qd-vectorise", summary: "Vectorise across the iterations of parallel loops", run };

/// An attribute of a parallel loop: it has at most this many iterations.
pub const MAX_TRIPS: &str = "qd.max_trips";

/// A body of more ops than this is emitted once, always masked, as a second copy would only add compile time.
const LARGEST_UNMASKED_BODY: usize = 120;

fn run(module: Op) -> PassResult {
    let bits = module.int_or(super::VECTOR_BITS, 0);
    if bits < 128 {
        return Ok(());
    }
    for parallel in module.find("qd.parallel") {
        let shapes = Shapes::of(parallel);
        match profit::choose_lanes(parallel, &shapes, bits as usize) {
            Ok(lanes) => {
                parallel.remark(&format!("vectorised with {lanes} lanes"));
                vectorise(parallel, &shapes, lanes);
            }
            Err(reason) => parallel.remark(&format!("not vectorised: {reason}")),
        }
    }
    Ok(())
}

fn vectorise<'c>(parallel: Op<'c>, shapes: &Shapes<'c>, lanes: usize) {
    let b = Builder::before(parallel).fast(parallel.has("fast"));
    let (body, lower, upper) = (parallel.body(0), parallel.operand(0), parallel.operand(1));
    let (zero, one, width) = (b.int(lower.ty(), 0), b.int(lower.ty(), 1), b.int(lower.ty(), lanes as i64));
    let count = b.sub(b.max(lower, upper), lower);
    let full_steps = b.apply("arith.divui", &[count, width]);
    let has_tail = b.compare(Compare::Ne, b.apply("arith.remui", &[count, width]), zero);
    let steps = b.add(full_steps, b.resize(has_tail, lower.ty().bits(), false));

    let run_steps = |first: Value<'c>, end: Value<'c>, masked: bool, totals: &[Value<'c>]| {
        b.for_loop([first, end, one], totals, |b, step, totals| {
            let mut widener = Widener::new(shapes, lanes, b);
            let index = b.add(lower, b.mul(step, width));
            widener.bind_scalar(body.argument(0), index);
            let mask = masked.then(|| widener.first_lanes(b, b.apply("arith.minui", &[b.sub(upper, index), width])));
            widener.block(b, body, mask);
            let updated = serialise::accumulate(b, parallel, totals, &widener.vectors(&body.terminator().operands()));
            updated
                .into_iter()
                .zip(totals)
                .map(|(new, &old)| mask.map_or(new, |mask| b.select(mask, new, old)))
                .collect()
        })
    };
    let reductions = parallel.reductions();
    let identities: Vec<_> = reductions.iter().map(|&(update, ty)| b.identity(update, ty.vector(lanes))).collect();
    let totals = if parallel.descendants().len() <= LARGEST_UNMASKED_BODY {
        run_steps(full_steps, steps, true, &run_steps(zero, full_steps, false, &identities))
    } else {
        run_steps(zero, steps, true, &identities)
    };
    let results: Vec<_> =
        reductions.iter().zip(totals).map(|(&(update, _), total)| across_lanes(b, update, total)).collect();
    parallel.replace_with(&results);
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
