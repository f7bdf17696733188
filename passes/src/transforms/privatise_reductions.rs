//! Turns atomic updates of one place in a parallel loop into a result of the loop, which is merged once.
//!
//! ```mlir
//! qd.parallel (%i) ... {                    %sum = qd.parallel (%i) ... reduce [add] -> f32 {
//!   qd.atomic add %x, %total[]       =>       qd.yield %x
//! }                                         }
//!                                           scf.if %sum != 0 { qd.atomic add %sum, %total[] }
//! ```
//!
//! That delays each update to the end of the loop. Other iterations have no order against it, so the delay is sound if
//! its own iteration cannot tell. [`Candidates`] has the two conditions for that.

use qd_dialect::OpKind::{ArithExtF, ArithTruncF, FuncCall};
use qd_dialect::{Access, Builder, Compare, Op, Pass, PassResult, Type, Update, Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::alias::{Alias, alias};
use crate::analysis::tree::sparse_fields;

pub const PASS: Pass =
    Pass::new("qd-privatise-reductions", "Give the reductions of parallel loops private accumulators", run);

fn run(module: Op) -> PassResult {
    let sparse = sparse_fields(module);
    for parallel in module.find_all::<qd::ParallelOp>() {
        // A callee's accesses are out of sight, and a barrier orders the updates of different iterations.
        if parallel.result_count() > 0 || parallel.contains(FuncCall) || parallel.holds_simt() {
            continue;
        }
        let mut candidates = Candidates::new(parallel, &sparse);
        while candidates.refuse_overtaken() {}
        privatise(parallel, &candidates.delayed().collect::<Vec<_>>());
    }
    Ok(())
}

/// The accesses of one loop, and the memories whose updates must stay where they are.
struct Candidates<'c> {
    parallel: Op<'c>,
    /// In program order.
    accesses: Vec<Access<'c>>,
    positions: FxHashMap<Op<'c>, usize>,
    /// For each access, the position of the first access to its place. Places are merged in that order.
    merge_order: FxHashMap<Op<'c>, usize>,
    refused: FxHashSet<Value<'c>>,
}

impl<'c> Candidates<'c> {
    /// The first condition: every access to the memory is a reduction, and all of them have the same update.
    fn new(parallel: qd::ParallelOp<'c>, sparse: &FxHashSet<&str>) -> Self {
        let (parallel, accesses) = (*parallel, Access::all_in(parallel));
        let positions: FxHashMap<Op, usize> = parallel.descendants().into_iter().zip(0..).collect();
        let (mut first_updates, mut first_positions) = (FxHashMap::default(), FxHashMap::default());
        let (mut merge_order, mut refused) = (FxHashMap::default(), FxHashSet::default());
        for &access in &accesses {
            let memory = access.memory();
            let first_update = *first_updates.entry(memory).or_insert(access.update());
            // An update of a sparse field activates its cell, even if it changes nothing.
            let is_sparse = memory.symbol().is_some_and(|symbol| sparse.contains(symbol));
            if !is_reduction(access, parallel) || access.update() != first_update || is_sparse {
                refused.insert(memory);
            }
            let first = *first_positions.entry((memory, access.indices())).or_insert(positions[&access.op]);
            merge_order.insert(access.op, first);
        }
        Self { parallel, accesses, positions, merge_order, refused }
    }

    fn delayed(&self) -> impl Iterator<Item = Access<'c>> {
        self.accesses.iter().copied().filter(|access| !self.refused.contains(&access.memory()))
    }

    /// The second condition: no later access of the iteration overtakes the update. Returns whether it refused any, as
    /// one that stays may in turn overtake others.
    fn refuse_overtaken(&mut self) -> bool {
        let is_overtaken =
            |update: &Access<'c>| self.accesses_after(*update).any(|later| self.overtakes(later, *update));
        let overtaken: Vec<_> = self.delayed().filter(is_overtaken).map(Access::memory).collect();
        self.refused.extend(&overtaken);
        !overtaken.is_empty()
    }

    /// The accesses that may run after one in an iteration. If it is in an inner loop, all of that loop's may.
    fn accesses_after(&self, access: Access<'c>) -> impl Iterator<Item = Access<'c>> {
        let outermost_loop = access.op.enclosing_loops().take_while(|&op| op != self.parallel).last();
        let start = self.positions[&outermost_loop.unwrap_or(access.op)];
        self.accesses.iter().rev().copied().take_while(move |other| self.positions[&other.op] > start)
    }

    /// Whether delaying `update` would put `later` before it in a way that shows.
    fn overtakes(&self, later: Access<'c>, update: Access<'c>) -> bool {
        let stays = self.refused.contains(&later.memory());
        let commutes = later.update() == update.update();
        let is_merged_earlier = self.merge_order[&later.op] < self.merge_order[&update.op];
        (stays || (is_merged_earlier && !commutes)) && alias(update.memory(), later.memory()) != Alias::Never
    }
}

/// Whether an access is an atomic update, in any order, of a place that is the same in every iteration.
fn is_reduction<'c>(access: Access<'c>, parallel: Op<'c>) -> bool {
    access.update().is_some_and(|update| update != Update::Exchange)
        && !access.op.result(0).is_used()
        && access.indices().into_iter().chain([access.memory()]).all(|value| !value.is_inside(parallel))
}

/// A variable of the iteration that stands for one place.
struct Accumulator<'c> {
    update: Update,
    memory: Value<'c>,
    indices: Vec<Value<'c>>,
    variable: Value<'c>,
}

impl<'c> Accumulator<'c> {
    fn new(b: Builder<'c>, access: Access<'c>) -> Self {
        let (update, memory) = (access.update().expect("a reduction"), access.memory());
        let ty = accumulator_type(update, memory.ty().element());
        let variable = b.variable(ty);
        b.store(b.identity(update, ty), variable, &[]);
        Self { update, memory, indices: access.indices(), variable }
    }

    fn stands_for(&self, access: Access<'c>) -> bool {
        self.memory == access.memory() && self.indices == access.indices()
    }

    /// Makes an access update the variable instead.
    fn capture(&self, access: Access<'c>) {
        let (term, ty) = (access.values()[0], self.variable.ty().element());
        if term.ty() != ty {
            access.op.set_operand(0, Builder::before(access.op).convert(ArithExtF, term, ty));
            access.op.result(0).set_type(ty);
        }
        access.redirect(self.variable, &[]);
    }

    /// Touches the place only if there is something to merge: an update that never ran may have had a bad index.
    fn merge(&self, b: Builder<'c>, total: Value<'c>) {
        let matters = match self.update {
            // Their identity is NaN.
            Update::Min | Update::Max if total.ty().is_float() => b.compare(Compare::Eq, total, total),
            update => b.compare(Compare::Ne, total, b.identity(update, total.ty())),
        };
        b.if_then(matters, |b| {
            let ty = self.memory.ty().element();
            let total = if total.ty() == ty { total } else { b.convert(ArithTruncF, total, ty) };
            b.atomic(self.update, total, self.memory, &self.indices);
        });
    }
}

/// A lane or a thread gets terms that are far apart. Their total can be beyond `f16` when that of no run of terms is.
fn accumulator_type(update: Update, ty: Type) -> Type {
    let is_narrow = ty.is_float() && ty.bits() == 16 && matches!(update, Update::Add | Update::Mul);
    if is_narrow { ty.context().float(32) } else { ty }
}

fn privatise<'c>(parallel: qd::ParallelOp<'c>, accesses: &[Access<'c>]) {
    if accesses.is_empty() {
        return;
    }
    let (b, start) = (Builder::before(parallel), Builder::at_start_of(parallel));
    let mut accumulators = Vec::<Accumulator>::new();
    for &access in accesses {
        let position = accumulators.iter().position(|known| known.stands_for(access)).unwrap_or_else(|| {
            accumulators.push(Accumulator::new(start, access));
            accumulators.len() - 1
        });
        accumulators[position].capture(access);
    }
    let end = parallel.body().terminator();
    end.set_operands(&accumulators.iter().map(|sum| Builder::before(end).load(sum.variable, &[])).collect::<Vec<_>>());

    let (updates, types): (Vec<_>, Vec<_>) =
        accumulators.iter().map(|sum| (sum.update as i32, sum.variable.ty().element())).unzip();
    let after = parallel.next().expect("a terminator");
    let reducing: qd::ParallelOp = parallel.set_updates(Some(&updates)).extend(&[], &types).dyn_cast().expect("a copy");
    for (accumulator, total) in accumulators.iter().zip(reducing.results()) {
        accumulator.merge(Builder::before(after).located(b.location()), total);
    }
}
