//! Building a `qd.parallel`, numbering its iterations, running them in order, and combining its reductions.

use qd_dialect::OpKind::{ArithDivUI, ArithRemUI};
use qd_dialect::{Builder, Compare, Dimension, Mapping, Op, Value, qd, scf};

/// Replaces a parallel loop by a nest of `scf.for`, and returns the outermost.
pub fn serialise(parallel: qd::ParallelOp) -> Op {
    let b = Builder::before(parallel);
    let totals = nest(b, parallel, 0, &identities(b, parallel));
    let outermost = last_before(*parallel);
    parallel.replace_with(&totals);
    outermost
}

pub fn keep_from_llvm_vectoriser(counted: Op) {
    let annotation = counted.context().parse_attr("#llvm.loop_annotation<vectorize = <disable = true>>");
    counted.set_attr("loop_annotation", annotation);
}

/// Whether an inner loop has the same bounds and step in every iteration of a parallel one.
pub fn has_fixed_range<'c>(counted: scf::ForOp<'c>, parallel: qd::ParallelOp<'c>) -> bool {
    [counted.lower_bound(), counted.upper_bound(), counted.step()].iter().all(|bound| !bound.is_inside(*parallel))
}

/// The op that was last built before another.
pub fn last_before(op: Op) -> Op {
    op.block().ops().into_iter().take_while(|&earlier| earlier != op).last().expect("an earlier op")
}

/// Puts a loop of one dimension under a test of its count, and returns the copy of it that runs where that is small.
pub fn copy_for_counts_below(op: Op, least: i64) -> Op {
    let (b, range) = (Builder::before(op), op.dimensions()[0]);
    // The difference wraps only if it is negative or vast, and either version is right for any count.
    let branch = b.open_if(b.compare_int(Compare::Lt, b.sub(range.upper, range.lower), least), &op.result_types());
    op.results().into_iter().zip(branch.results()).for_each(|(old, new)| old.replace_uses(new));
    let (short, long) = (b.append_to(branch.body(0)), b.append_to(branch.body(1)));
    let copy = Mapping::default().clone_op(short, op);
    scf::YieldOp::create(short, &copy.results());
    long.take(op);
    scf::YieldOp::create(long, &op.results());
    copy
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

/// The length of a dimension, in 64 bits.
pub fn extent<'c>(b: Builder<'c>, lower: Value<'c>, upper: Value<'c>) -> Value<'c> {
    b.sub(b.resize(b.max(lower, upper), 64, true), b.resize(lower, 64, true))
}

/// The index that is `steps` after the first of a dimension.
pub fn advance<'c>(b: Builder<'c>, dimension: Dimension<'c>, steps: Value<'c>) -> Value<'c> {
    b.add(dimension.lower, b.resize(steps, dimension.lower.ty().bits(), true))
}

/// The position on each dimension of the iteration with this number.
pub fn delinearise<'c>(b: Builder<'c>, number: Value<'c>, extents: &[Value<'c>]) -> Vec<Value<'c>> {
    let (mut rest, mut position) = (number, Vec::new());
    for &extent in extents[1..].iter().rev() {
        // An empty loop has no iteration to find, but must not divide by zero.
        let divisor = b.max(extent, b.int(extent.ty(), 1));
        position.insert(0, b.apply(ArithRemUI, &[rest, divisor]));
        rest = b.apply(ArithDivUI, &[rest, divisor]);
    }
    position.insert(0, rest);
    position
}

/// A `qd.parallel` from zero on each dimension.
pub fn in_parallel<'c>(
    b: Builder<'c>,
    ends: &[Value<'c>],
    body: impl FnOnce(Builder<'c>, &[Value<'c>]),
) -> qd::ParallelOp<'c> {
    let zeros: Vec<_> = ends.iter().map(|end| b.int(end.ty(), 0)).collect();
    let parallel = b.open_parallel(&zeros, ends, &[]);
    let inner = b.append_to(parallel.body());
    body(inner, &parallel.indices());
    qd::YieldOp::create(inner, &[]);
    parallel
}
