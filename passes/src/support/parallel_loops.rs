//! Running the iterations of a `qd.parallel` in order, and combining its reductions.

use qd_dialect::{Builder, Op, Value, qd};

/// Replaces a parallel loop by a nest of `scf.for`, and returns the outermost.
pub fn serialise(parallel: qd::ParallelOp) -> Op {
    let b = Builder::before(parallel);
    let totals = nest(b, parallel, 0, &identities(b, parallel));
    let outermost = parallel.block().ops().into_iter().take_while(|&op| op != *parallel).last().expect("the new loop");
    parallel.replace_with(&totals);
    outermost
}

/// What each result of a parallel loop is before any iteration has run.
pub fn identities<'c>(b: Builder<'c>, parallel: qd::ParallelOp<'c>) -> Vec<Value<'c>> {
    parallel.reductions().into_iter().map(|(update, ty)| b.identity(update, ty)).collect()
}

/// Merges further values into the running results of a parallel loop.
pub fn accumulate<'c>(
    b: Builder<'c>,
    parallel: qd::ParallelOp<'c>,
    totals: &[Value<'c>],
    more: &[Value<'c>],
) -> Vec<Value<'c>> {
    let updates = parallel.reductions().into_iter();
    updates.zip(totals.iter().zip(more)).map(|((update, _), (&total, &value))| b.update(update, total, value)).collect()
}

/// Runs the dimensions from `first` on as nested loops, and moves the body into the innermost.
pub fn nest<'c>(b: Builder<'c>, parallel: qd::ParallelOp<'c>, first: usize, totals: &[Value<'c>]) -> Vec<Value<'c>> {
    let Some(&dimension) = parallel.dimensions().get(first) else {
        return accumulate(b, parallel, totals, &b.splice(parallel.body()));
    };
    let step = b.int(dimension.lower.ty(), 1);
    b.for_loop([dimension.lower, dimension.upper, step], totals, |b, index, totals| {
        dimension.index.replace_uses(index);
        nest(b, parallel, first + 1, totals)
    })
}
