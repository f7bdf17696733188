//! Turns each task into functions that a thread pool can call.
//!
//! The iterations of a box are numbered in row-major order. `run(begin, end)` divides once to find where it starts,
//! and then walks rows, each of which is a one-dimensional parallel loop.

use qd_dialect::{Access, Builder, Compare, Mapping, Op, Pass, PassResult, Value};

use super::lower_simt::BLOCKS;
use super::{cost, serialise};
use crate::sparse::BY_BLOCK;

pub const PASS: Pass = Pass::new("qd-outline-tasks", "Turn tasks into functions over ranges", run);

/// Trailing dimensions that are known to be shorter than this run inside an iteration: their rows fill no vector.
const SHORTEST_ROW: u64 = 8;

fn run(module: Op) -> PassResult {
    for kernel in module.children("qd.kernel") {
        for (number, task) in kernel.children("qd.task").into_iter().enumerate() {
            outline(task, &format!("{}.{number}", kernel.str("sym_name")), Builder::before(kernel));
        }
    }
    Ok(())
}

fn outline<'c>(task: Op<'c>, name: &str, outside: Builder<'c>) {
    let (context, outside) = (task.context(), outside.located(task.location()));
    let word = context.int(64);
    let parallel = task.children("qd.parallel").pop();
    let count_name = format!("{name}.count");
    let mut cost = cost::bound(parallel.unwrap_or(task).body(0));
    let space = parallel.map(Space::of);
    if let Some(space) = &space {
        space.define_count(outside.function(&count_name, &[], &[word], true));
        cost = cost.map(|cost| cost.saturating_mul(space.inner_iterations));
    }
    let exclusive = parallel.is_some_and(is_faster_alone);
    let function = outside.function(name, &[word, word], &[], true);
    if exclusive {
        function.set_attr(super::EXCLUSIVE, context.unit());
    }
    let run = function.body(0);
    outside.append_to(run).splice(task.body(0));
    outside.append_to(run).emit("func.return", &[]);
    if let Some(space) = &space {
        space.restrict(run.argument(0), run.argument(1));
    }
    Builder::before(task)
        .op("qd.dispatch")
        .attr("run", context.symbol(name))
        .attr("count", space.map(|_| context.symbol(&count_name)))
        .int("cost", cost.map(|cost| cost.min(i64::MAX as u64) as i64))
        .flag("disjoint", task.has("disjoint"))
        .flag("exclusive", exclusive)
        .attr(BLOCKS, task.attr(BLOCKS))
        .build();
    task.erase();
}

/// Whether one worker with plain updates would beat all of them with atomics, as it does when scattering to a grid.
///
/// Atomics under a branch may be rare, so they do not count.
fn is_faster_alone(parallel: Op) -> bool {
    let workers = parallel.ancestors().last().map_or(i64::MAX, |module| module.int_or(super::WORKERS, i64::MAX));
    let is_atomic = |op| Access::of(op).is_some_and(Access::is_atomic);
    let is_conditional = |op: Op| op.ancestors().any(|outer| outer.is("scf.if"));
    let total = |is_plain: &dyn Fn(Op) -> bool| {
        cost::sum(parallel.body(0), &|op| {
            if is_atomic(op) && is_plain(op) { cost::PLAIN_UPDATE } else { cost::of_op(op) }
        })
    };
    let (alone, shared) = (total(&|_| true), total(&is_conditional));
    alone.zip(shared).is_some_and(|(alone, shared)| alone.saturating_mul(workers as u64) < shared)
}

/// The dimensions of a parallel loop that workers share.
struct Space<'c> {
    parallel: Op<'c>,
    lower: Vec<Value<'c>>,
    upper: Vec<Value<'c>>,
    /// How many iterations the other dimensions have.
    inner_iterations: u64,
    /// Whether the last of the other dimensions is the one to vectorise.
    has_inner_rows: bool,
}

fn extent<'c>(b: Builder<'c>, lower: Value<'c>, upper: Value<'c>) -> Value<'c> {
    b.sub(b.resize(b.max(lower, upper), 64, true), b.resize(lower, 64, true))
}

/// The index that is `steps` after `lower`.
fn advance<'c>(b: Builder<'c>, lower: Value<'c>, steps: Value<'c>) -> Value<'c> {
    b.add(lower, b.resize(steps, lower.ty().bits(), true))
}

impl<'c> Space<'c> {
    fn of(parallel: Op<'c>) -> Self {
        let mut lower = parallel.operands();
        let mut upper = lower.split_off(lower.len() / 2);
        let mut inner_iterations = 1u64;
        let is_long =
            |axis: usize| cost::constant_extent(lower[axis], upper[axis]).is_some_and(|size| size >= SHORTEST_ROW);
        let has_inner_rows = parallel.has(BY_BLOCK) && lower.len() > 1 && is_long(lower.len() - 1);
        while let (&[_, .., first], &[_, .., end]) = (&lower[..], &upper[..])
            && !parallel.parent().is_some_and(|task| task.has(BLOCKS))
            && let Some(short) =
                cost::constant_extent(first, end).filter(|&extent| extent < SHORTEST_ROW || has_inner_rows)
        {
            inner_iterations = inner_iterations.saturating_mul(short);
            lower.pop();
            upper.pop();
        }
        Self { parallel, has_inner_rows: has_inner_rows && lower.len() == 1, lower, upper, inner_iterations }
    }

    fn define_count(&self, function: Op<'c>) {
        let b = Builder::at_end(function.body(0), function.location());
        let mut mapping = Mapping::default();
        for op in self.parallel.block().ops().into_iter().take_while(|&op| op != self.parallel) {
            mapping.clone_op(b, op);
        }
        let bounds = mapping.get_all(&self.lower).into_iter().zip(mapping.get_all(&self.upper));
        let count = bounds.fold(b.i64(1), |count, (lower, upper)| {
            // A count too large for 64 bits would never be reached, but must not wrap to a small one.
            let word = count.ty();
            let product =
                b.op("arith.mului_extended").operands(&[count, extent(b, lower, upper)]).results(&[word, word]);
            let product = product.build();
            let fits = b.compare_int(Compare::Eq, product.result(1), 0);
            b.apply_int("arith.minui", b.select(fits, product.result(0), b.i64(-1)), i64::MAX)
        });
        b.emit("func.return", &[count]);
        for op in function.body(0).statements().into_iter().rev() {
            if !op.results().into_iter().any(Value::is_used) {
                op.erase();
            }
        }
    }

    /// Replaces the loop by one over the iterations from `begin` to `end`.
    fn restrict(&self, begin: Value<'c>, end: Value<'c>) {
        let b = Builder::before(self.parallel);
        let results = match self.lower.len() {
            1 if self.has_inner_rows => {
                let range = [begin, end].map(|steps| advance(b, self.lower[0], steps));
                self.block(b, 0, range, &serialise::identities(b, self.parallel))
            }
            1 => self.row(b, begin, end),
            _ => self.rows(b, begin, end),
        };
        self.parallel.replace_with(&results);
    }

    /// Plain loops over the dimensions from one on, around a parallel loop over the last.
    fn block(
        &self,
        b: Builder<'c>,
        dimension: usize,
        [first, end]: [Value<'c>; 2],
        totals: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let (indices, bounds) = (self.parallel.body(0).arguments(), self.parallel.operands());
        if dimension + 1 < indices.len() {
            return b.for_loop([first, end, b.int(first.ty(), 1)], totals, |b, index, totals| {
                indices[dimension].replace_uses(index);
                self.block(b, dimension + 1, [bounds[dimension + 1], bounds[indices.len() + dimension + 1]], totals)
            });
        }
        let length = cost::constant_extent(first, end);
        serialise::accumulate(b, self.parallel, totals, &self.parallel_over(b, dimension, [first, end], length))
    }

    /// A parallel loop over part of the last shared dimension.
    fn row(&self, b: Builder<'c>, begin: Value<'c>, end: Value<'c>) -> Vec<Value<'c>> {
        let last = self.lower.len() - 1;
        let range = [begin, end].map(|steps| advance(b, self.lower[last], steps));
        self.parallel_over(b, last, range, cost::constant_extent(self.lower[last], self.upper[last]))
    }

    /// Moves the body into a parallel loop over one dimension, with those after it as plain loops inside.
    fn parallel_over(
        &self,
        b: Builder<'c>,
        last: usize,
        [lower, upper]: [Value<'c>; 2],
        longest: Option<u64>,
    ) -> Vec<Value<'c>> {
        let row = b.open_parallel(&[lower], &[upper], &self.parallel.reductions());
        if let Some(longest) = longest {
            row.set_attr(super::vectorise::MAX_TRIPS, b.context().i64_attr(longest as i64));
        }
        self.parallel.body(0).argument(last).replace_uses(row.body(0).argument(0));
        let b = b.append_to(row.body(0));
        let identities = serialise::identities(b, self.parallel);
        b.emit("qd.yield", &serialise::nest(b, self.parallel, last + 1, &identities));
        row.results()
    }

    fn rows(&self, b: Builder<'c>, begin: Value<'c>, end: Value<'c>) -> Vec<Value<'c>> {
        let dimensions = self.lower.len();
        let extents: Vec<_> =
            self.lower.iter().zip(&self.upper).map(|(&lower, &upper)| extent(b, lower, upper)).collect();
        let (zero, mut rest, mut digits) = (b.i64(0), begin, Vec::new());
        for &extent in extents[1..].iter().rev() {
            let radix = b.max(extent, b.i64(1));
            digits.insert(0, b.apply("arith.remui", &[rest, radix]));
            rest = b.apply("arith.divui", &[rest, radix]);
        }
        // The loop carries the iterations left, the position on each dimension, and the results so far.
        let initial = [&[b.sub(end, begin), rest], &digits[..], &serialise::identities(b, self.parallel)].concat();
        let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
        let test = |b: Builder<'c>, state: &[Value<'c>]| (b.compare(Compare::Gt, state[0], zero), state.to_vec());
        let walk = |b: Builder<'c>, state: &[Value<'c>]| {
            let (left, column, totals) = (state[0], state[dimensions], &state[dimensions + 1..]);
            for (dimension, &digit) in state[1..dimensions].iter().enumerate() {
                self.parallel.body(0).argument(dimension).replace_uses(advance(b, self.lower[dimension], digit));
            }
            let length = b.min(left, b.sub(extents[dimensions - 1], column));
            let totals = serialise::accumulate(b, self.parallel, totals, &self.row(b, column, b.add(column, length)));
            let (mut next, mut carry) = (vec![zero], b.i64(1));
            for dimension in (0..dimensions - 1).rev() {
                let digit = b.add(state[1 + dimension], carry);
                let wraps = b.compare(Compare::Eq, digit, extents[dimension]);
                next.insert(0, b.select(wraps, zero, digit));
                carry = b.resize(wraps, 64, false);
            }
            [&[b.sub(left, length)], &next[..], &totals].concat()
        };
        b.while_loop(&initial, &types, test, walk).split_off(dimensions + 1)
    }
}
