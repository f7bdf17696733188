//! Running a range of the iterations of a loop with several dimensions.
//!
//! Iterations are numbered in row-major order. `run(begin, end)` divides once to find where it starts, and then walks
//! rows, each of which is a one-dimensional parallel loop that the vectoriser can take.

use qd_dialect::OpKind::ArithMinUI;
use qd_dialect::{Builder, Compare, Dimension, Mapping, Value, arith, func, qd};

use crate::support::parallel_loops::{accumulate, advance, delinearise, extent, identities, nest};

/// Trailing dimensions that are known to be shorter than this run inside an iteration: their rows fill no vector.
const SHORTEST_ROW: u64 = 8;

/// A parallel loop, with its dimensions split into those that workers share and those inside one iteration.
pub struct IterationSpace<'c> {
    parallel: qd::ParallelOp<'c>,
    shared: Vec<Dimension<'c>>,
    /// How many iterations the other dimensions have.
    pub inner_iterations: u64,
    /// Whether the last of the other dimensions is the one to vectorise.
    has_inner_rows: bool,
}

/// A count too large for 64 bits would never be reached, but must not wrap to a small one.
fn saturating_product<'c>(b: Builder<'c>, left: Value<'c>, right: Value<'c>) -> Value<'c> {
    let product = arith::MulUIExtendedOp::create(b, left.ty(), left.ty(), left, right);
    let fits = b.compare_int(Compare::Eq, product.high(), 0);
    b.apply_int(ArithMinUI, b.select(fits, product.low(), b.i64(-1)), i64::MAX)
}

impl<'c> IterationSpace<'c> {
    pub fn of(parallel: qd::ParallelOp<'c>, task: qd::TaskOp<'c>) -> Self {
        let mut shared = parallel.dimensions();
        let is_long = |dimension: &Dimension| dimension.constant_extent().is_some_and(|size| size >= SHORTEST_ROW);
        let takes_whole_blocks = parallel.by_block() && shared.len() > 1 && shared.last().is_some_and(is_long);
        let mut inner_iterations = 1u64;
        // The runtime starts a coroutine for each thread of a block, so it must see every iteration.
        while task.blocks().is_none()
            && let [_, .., last] = shared[..]
            && let Some(extent) = last.constant_extent().filter(|&extent| extent < SHORTEST_ROW || takes_whole_blocks)
        {
            inner_iterations = inner_iterations.saturating_mul(extent);
            shared.pop();
        }
        Self { parallel, has_inner_rows: takes_whole_blocks && shared.len() == 1, shared, inner_iterations }
    }

    /// Fills a function that returns the number of iterations that workers share.
    pub fn define_count(&self, function: func::FuncOp<'c>) {
        let b = Builder::at_end(function.entry(), function.location());
        let mut mapping = Mapping::default();
        for op in self.parallel.block().ops().into_iter().take_while(|&op| op != *self.parallel) {
            mapping.clone_op(b, op);
        }
        let mut count = b.i64(1);
        for dimension in &self.shared {
            count = saturating_product(b, count, extent(b, mapping.get(dimension.lower), mapping.get(dimension.upper)));
        }
        func::ReturnOp::create(b, &[count]);
        // The ops before a task's loop write nothing, so those that the bounds do not need can go.
        for op in function.entry().statements().into_iter().rev() {
            if !op.results().into_iter().any(Value::is_used) {
                op.erase();
            }
        }
    }

    /// Replaces the loop by one over the iterations from `begin` to `end`.
    pub fn restrict(&self, begin: Value<'c>, end: Value<'c>) {
        let b = Builder::before(self.parallel);
        let results = match self.shared[..] {
            [only] if self.has_inner_rows => {
                let [lower, upper] = [begin, end].map(|steps| advance(b, only, steps));
                self.loops_around_row(b, 0, Dimension { lower, upper, ..only }, &identities(b, self.parallel))
            }
            [_] => self.part_of_row(b, begin, end),
            _ => self.rows(b, begin, end),
        };
        self.parallel.replace_with(&results);
    }

    /// Plain loops over the dimensions from `position` on, around a parallel loop over the last.
    fn loops_around_row(
        &self,
        b: Builder<'c>,
        position: usize,
        range: Dimension<'c>,
        totals: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let Some(&next) = self.parallel.dimensions().get(position + 1) else {
            let row = self.parallel_over(b, position, range, range.constant_extent());
            return accumulate(b, self.parallel, totals, &row);
        };
        b.for_loop([range.lower, range.upper, b.int(range.lower.ty(), 1)], totals, |b, index, totals| {
            range.index.replace_uses(index);
            self.loops_around_row(b, position + 1, next, totals)
        })
    }

    /// A parallel loop over part of the last shared dimension.
    fn part_of_row(&self, b: Builder<'c>, begin: Value<'c>, end: Value<'c>) -> Vec<Value<'c>> {
        let position = self.shared.len() - 1;
        let whole = self.shared[position];
        let [lower, upper] = [begin, end].map(|steps| advance(b, whole, steps));
        self.parallel_over(b, position, Dimension { lower, upper, ..whole }, whole.constant_extent())
    }

    /// Moves the body into a parallel loop over one dimension, with those after it as plain loops inside.
    fn parallel_over(
        &self,
        b: Builder<'c>,
        position: usize,
        range: Dimension<'c>,
        max_trips: Option<u64>,
    ) -> Vec<Value<'c>> {
        let row = b.open_parallel(&[range.lower], &[range.upper], &self.parallel.reductions());
        row.set_max_trips(max_trips.map(|trips| trips as i64));
        row.indices()[0].set_argument_location(range.index.location());
        range.index.replace_uses(row.indices()[0]);
        let b = b.append_to(row.body());
        qd::YieldOp::create(b, &nest(b, self.parallel, position + 1, &identities(b, self.parallel)));
        row.results()
    }

    /// A loop over the rows that a range touches. The first and the last may be partial.
    fn rows(&self, b: Builder<'c>, begin: Value<'c>, end: Value<'c>) -> Vec<Value<'c>> {
        let extents: Vec<_> = self.shared.iter().map(|dimension| extent(b, dimension.lower, dimension.upper)).collect();
        let (rank, zero) = (extents.len(), b.i64(0));
        let start = delinearise(b, begin, &extents);
        // The loop carries the iterations left, the position on each dimension, and the results so far.
        let initial = [&[b.sub(end, begin)], &start[..], &identities(b, self.parallel)].concat();
        let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
        let any_left = |b: Builder<'c>, state: &[Value<'c>]| (b.compare(Compare::Gt, state[0], zero), state.to_vec());
        let one_row = |b: Builder<'c>, state: &[Value<'c>]| {
            let (left, row, column, totals) = (state[0], &state[1..rank], state[rank], &state[rank + 1..]);
            for (&dimension, &steps) in self.shared.iter().zip(row) {
                dimension.index.replace_uses(advance(b, dimension, steps));
            }
            let length = b.min(left, b.sub(extents[rank - 1], column));
            let totals = accumulate(b, self.parallel, totals, &self.part_of_row(b, column, b.add(column, length)));
            let next_row = increment(b, row, &extents, zero);
            [&[b.sub(left, length)], &next_row[..], &[zero], &totals].concat()
        };
        b.while_loop(&initial, &types, any_left, one_row).split_off(rank + 1)
    }
}

/// The next position in row-major order: an index that reaches its extent wraps, and carries into the one before it.
fn increment<'c>(b: Builder<'c>, position: &[Value<'c>], extents: &[Value<'c>], zero: Value<'c>) -> Vec<Value<'c>> {
    let (mut next, mut carry) = (Vec::new(), b.i64(1));
    for (&index, &extent) in position.iter().zip(extents).rev() {
        let advanced = b.add(index, carry);
        let wraps = b.compare(Compare::Eq, advanced, extent);
        next.insert(0, b.select(wraps, zero, advanced));
        carry = b.resize(wraps, 64, false);
    }
    next
}
