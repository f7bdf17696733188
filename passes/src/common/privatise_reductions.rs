//! Turns atomic updates of one place in a parallel loop into a result of the loop, which is merged once.
//!
//! That delays the updates. It is sound when no iteration could tell: nothing else in the loop names the same memory,
//! and nothing that may overlap it is accessed later in an iteration, except by an update that commutes with it or is
//! merged after it.

use qd_dialect::{Access, Builder, Compare, MemoryKind, Op, Pass, PassResult, Type, Update, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::is_loop;

pub const PASS: Pass = Pass {
    name: "qd-privatise-reductions",
    summary: "Give the reductions of parallel loops private accumulators",
    run,
};

fn run(module: Op) -> PassResult {
    // An update of a sparse field activates its cell, even if it changes nothing.
    let sparse = crate::sparse::sparse_fields(module);
    let is_dense = |access: &Access| !access.memory().symbol().is_some_and(|symbol| sparse.contains(symbol));
    for parallel in module.find("qd.parallel") {
        if parallel.result_count() == 0 && parallel.find("func.call").is_empty() && !parallel.holds_simt() {
            privatise(parallel, &reductions(parallel, is_dense));
        }
    }
    Ok(())
}

fn is_reduction<'c>(access: Access<'c>, parallel: Op<'c>) -> bool {
    access.update().is_some_and(|update| update != Update::Exchange)
        && !access.op.result(0).is_used()
        && access.indices().into_iter().chain([access.memory()]).all(|value| !value.is_inside(parallel))
}

/// The caller may pass one array twice, or a view of a field. Fields and variables overlap nothing else.
fn may_overlap(first: Value, second: Value) -> bool {
    use MemoryKind::{Field, Ndarray};
    let kinds = (first.ty().memory_kind(), second.ty().memory_kind());
    matches!(kinds, (Some(Ndarray), Some(Ndarray | Field)) | (Some(Field), Some(Ndarray)))
}

/// The accesses that can be delayed, in program order.
fn reductions<'c>(parallel: Op<'c>, may_delay: impl Fn(&Access) -> bool) -> Vec<Access<'c>> {
    let positions: FxHashMap<Op, usize> = parallel.descendants().into_iter().zip(0..).collect();
    let accesses = Access::all_in(parallel);
    let mut updates = FxHashMap::default();
    let mut refused = FxHashSet::default();
    for &access in &accesses {
        let update = *updates.entry(access.memory()).or_insert(access.update());
        if !is_reduction(access, parallel) || update != access.update() || !may_delay(&access) {
            refused.insert(access.memory());
        }
    }
    // Places are merged in the order of their first updates.
    let mut firsts = FxHashMap::default();
    let mut first_update =
        |access: Access<'c>| *firsts.entry((access.memory(), access.indices())).or_insert(positions[&access.op]);
    let turns: FxHashMap<Op, usize> = accesses.iter().map(|&access| (access.op, first_update(access))).collect();
    loop {
        let delayed: Vec<_> = accesses.iter().copied().filter(|access| !refused.contains(&access.memory())).collect();
        let is_overtaken = |access: &&Access<'c>| {
            let repeated = access.op.ancestors().take_while(|&op| op != parallel).filter(|&op| is_loop(op)).last();
            let start = positions[&repeated.unwrap_or(access.op)];
            let overtakes = |other: &Access<'c>| {
                refused.contains(&other.memory())
                    || (other.update() != access.update() && turns[&other.op] < turns[&access.op])
            };
            let mut later = accesses.iter().rev().take_while(|other| positions[&other.op] > start);
            later.any(|other| may_overlap(access.memory(), other.memory()) && overtakes(other))
        };
        let overtaken: Vec<_> = delayed.iter().filter(is_overtaken).map(|access| access.memory()).collect();
        if overtaken.is_empty() {
            return delayed;
        }
        refused.extend(overtaken);
    }
}

struct Accumulator<'c> {
    update: Update,
    memory: Value<'c>,
    indices: Vec<Value<'c>>,
    variable: Value<'c>,
}

/// A lane or a thread gets terms that are far apart. Their total can be beyond `f16` when that of no run of terms is.
fn accumulator_type(update: Update, ty: Type) -> Type {
    let is_narrow = ty.is_float() && ty.bits() == 16 && matches!(update, Update::Add | Update::Mul);
    if is_narrow { ty.context().float(32) } else { ty }
}

fn privatise<'c>(parallel: Op<'c>, accesses: &[Access<'c>]) {
    if accesses.is_empty() {
        return;
    }
    let b = Builder::before(parallel);
    let (body, mut accumulators) = (parallel.body(0), Vec::<Accumulator>::new());
    let start = b.prepend_to(body);
    for &access in accesses {
        let (memory, indices) = (access.memory(), access.indices());
        let known = accumulators.iter().position(|other| other.memory == memory && other.indices == indices);
        let position = known.unwrap_or_else(|| {
            let update = access.update().expect("a reduction");
            let ty = accumulator_type(update, memory.ty().element());
            let variable = start.variable(ty);
            start.store(start.identity(update, ty), variable, &[]);
            accumulators.push(Accumulator { update, memory, indices, variable });
            accumulators.len() - 1
        });
        let (variable, term) = (accumulators[position].variable, access.values()[0]);
        let ty = variable.ty().element();
        if term.ty() != ty {
            access.op.set_operand(0, Builder::before(access.op).convert("arith.extf", term, ty));
            access.op.result(0).set_type(ty);
        }
        access.redirect(variable, &[]);
    }
    let end = Builder::before(body.terminator());
    body.terminator().set_operands(&accumulators.iter().map(|sum| end.load(sum.variable, &[])).collect::<Vec<_>>());

    let bounds = parallel.operands();
    let (lower, upper) = bounds.split_at(bounds.len() / 2);
    let kinds: Vec<_> = accumulators.iter().map(|sum| (sum.update, sum.variable.ty().element())).collect();
    let reducing = b.open_parallel(lower, upper, &kinds);
    for name in ["block_dim", crate::sparse::BY_BLOCK] {
        parallel.attr(name).into_iter().for_each(|value| reducing.set_attr(name, value));
    }
    for (old, new) in body.arguments().into_iter().zip(reducing.body(0).arguments()) {
        old.replace_uses(new);
    }
    body.ops().into_iter().for_each(|op| b.append_to(reducing.body(0)).take(op));
    for (accumulator, total) in accumulators.iter().zip(reducing.results()) {
        merge(b, accumulator, total);
    }
    parallel.erase();
}

/// Touches the place only if there is something to merge: an update that never ran may have had a bad index.
fn merge<'c>(b: Builder<'c>, accumulator: &Accumulator<'c>, total: Value<'c>) {
    let Accumulator { update, memory, ref indices, .. } = *accumulator;
    let matters = match update {
        Update::Min | Update::Max if total.ty().is_float() => b.compare(Compare::Eq, total, total),
        _ => b.compare(Compare::Ne, total, b.identity(update, total.ty())),
    };
    b.when(matters, &[], |b| {
        let ty = memory.ty().element();
        b.atomic(update, if total.ty() == ty { total } else { b.convert("arith.truncf", total, ty) }, memory, indices);
        vec![]
    });
}
