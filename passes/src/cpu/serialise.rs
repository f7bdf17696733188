//! Plain scalar lowering of parallel loops: what the vectoriser declines, and the oracle that it is tested against.

use qd_dialect::{Access, Builder, Op, Pass, PassResult, Value};

pub const PASS: Pass = Pass::new("qd-serialise", "Turn parallel loops into nests of scf.for", run);

fn run(module: Op) -> PassResult {
    module.find("qd.parallel").into_iter().for_each(serialise);
    // Not before now, as the lanes of a vector may collide too.
    for function in module.children("func.func").into_iter().filter(|function| function.has(super::EXCLUSIVE)) {
        Access::all_in(function).into_iter().filter(|access| access.is_atomic()).for_each(Access::make_plain);
    }
    Ok(())
}

pub fn serialise(parallel: Op) {
    let b = Builder::before(parallel);
    let totals = nest(b, parallel, 0, &identities(b, parallel));
    parallel.replace_with(&totals);
}

/// What each result of a parallel loop is before any iteration has run.
pub fn identities<'c>(b: Builder<'c>, parallel: Op<'c>) -> Vec<Value<'c>> {
    parallel.reductions().into_iter().map(|(update, ty)| b.identity(update, ty)).collect()
}

/// Merges further values into the running results of a parallel loop.
pub fn accumulate<'c>(b: Builder<'c>, parallel: Op<'c>, totals: &[Value<'c>], more: &[Value<'c>]) -> Vec<Value<'c>> {
    let updates = parallel.reductions().into_iter();
    updates.zip(totals.iter().zip(more)).map(|((update, _), (&total, &value))| b.update(update, total, value)).collect()
}

/// Runs the dimensions from `first` on as nested loops, and moves the body into the innermost.
pub fn nest<'c>(b: Builder<'c>, parallel: Op<'c>, first: usize, totals: &[Value<'c>]) -> Vec<Value<'c>> {
    let body = parallel.body(0);
    let dimensions = body.argument_count();
    if first == dimensions {
        return accumulate(b, parallel, totals, &b.splice(body));
    }
    let (lower, upper) = (parallel.operand(first), parallel.operand(dimensions + first));
    b.for_loop([lower, upper, b.int(lower.ty(), 1)], totals, |b, index, totals| {
        body.argument(first).replace_uses(index);
        nest(b, parallel, first + 1, totals)
    })
}
