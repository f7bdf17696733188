//! Ends a serial loop where a guard around its whole body stops holding.
//!
//! ```mlir
//! scf.for %i = %zero to %capacity {          %end = min(%capacity, qd.load %counts[%env])
//!   %count = qd.load %counts[%env]           scf.for %i = %zero to %end {
//!   scf.if %i < %count { ... }         =>      ... // as before
//! }                                          }
//! ```
//!
//! Code that is written for GPUs runs to a capacity like this, as their grids have a fixed size. The iterations that are cut
//! off do nothing, provided that the limit is the same in all of them: it comes from values outside the loop, and from
//! memory that the loop does not write.

use qd_dialect::OpKind::{ArithAndI, QdLoad, QdLocal};
use qd_dialect::arith::CmpIPredicate::{Sgt, Slt};
use qd_dialect::{Access, Builder, Compare, Mapping, Op, Pass, PassResult, Value, arith, scf};

use crate::analysis::alias::{Alias, alias};
use crate::support::invariants::{EXITS_LOWERED, VIEWS_LOWERED};
use crate::support::overlap::assume_disjoint;

pub const PASS: Pass = Pass::new("qd-trim-loops", "End loops where a guard around their body stops holding", run)
    .requiring(&[VIEWS_LOWERED, EXITS_LOWERED]);

/// The most ops that a limit is computed by. It bounds the search, and the code that is copied.
const LONGEST_LIMIT: usize = 16;

fn run(module: Op) -> PassResult {
    for counted in module.find_all::<scf::ForOp>() {
        let Some(limit) = guard_of(counted).and_then(|guard| upper_limit(guard.condition(), counted.index())) else {
            continue;
        };
        let mut slice = Vec::new();
        if collect_slice(limit, counted, &mut slice) && is_unchanged_by(counted, &slice) {
            trim(counted, limit, &slice);
        }
    }
    Ok(())
}

/// The branch without which an iteration has no effect, and passes on what it was given.
fn guard_of(counted: scf::ForOp) -> Option<scf::IfOp> {
    let mut statements = counted.body().statements();
    let guard: scf::IfOp = statements.pop()?.dyn_cast()?;
    let skipped = guard.else_block().map(|block| (block.statements().is_empty(), block.terminator().operands()));
    let passes_on = skipped.is_none_or(|(is_empty, yielded)| is_empty && yielded == counted.iter_args())
        && counted.body().terminator().operands() == guard.results();
    let is_harmless = |op: &Op| op.region_count() == 0 && (op.is_pure() || op.is(QdLoad) || op.is(QdLocal));
    (passes_on && statements.iter().all(is_harmless)).then_some(guard)
}

/// A value that the index is below wherever the condition holds.
fn upper_limit<'c>(condition: Value<'c>, index: Value<'c>) -> Option<Value<'c>> {
    let op = condition.definition()?;
    match op.dyn_cast::<arith::CmpIOp>() {
        Some(test) if test.predicate() == Slt && test.lhs() == index => Some(test.rhs()),
        Some(test) if test.predicate() == Sgt && test.rhs() == index => Some(test.lhs()),
        _ if op.is(ArithAndI) => op.operands().into_iter().find_map(|part| upper_limit(part, index)),
        _ => None,
    }
}

/// Adds the ops of the loop that a value is computed by, each after its operands. False if it depends on the iteration.
fn collect_slice<'c>(value: Value<'c>, counted: scf::ForOp<'c>, slice: &mut Vec<Op<'c>>) -> bool {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value.definition() {
            _ if !value.is_inside(*counted) => {}
            Some(op) if slice.contains(&op) => {}
            Some(op) if !op.is(QdLocal) && slice.len() < LONGEST_LIMIT => {
                slice.push(op);
                pending.extend(op.operands());
            }
            _ => return false,
        }
    }
    *slice = counted.body().ops().into_iter().filter(|op| slice.contains(op)).collect();
    true
}

/// Whether nothing in the loop writes what these ops load.
fn is_unchanged_by<'c>(counted: scf::ForOp<'c>, slice: &[Op<'c>]) -> bool {
    let read: Vec<_> = slice.iter().filter_map(|&op| Access::of(op)).map(Access::memory).collect();
    if read.is_empty() {
        return true;
    }
    let conflict = |op: Op<'c>| match Access::of(op) {
        Some(access) if access.writes() => read.iter().map(|&memory| alias(memory, access.memory())).max(),
        None if op.region_count() == 0 && !op.is_pure() && !op.is(QdLocal) => Some(Alias::Possibly),
        _ => None,
    };
    match counted.descendants().into_iter().filter_map(conflict).max().unwrap_or(Alias::Never) {
        Alias::Never => true,
        Alias::IfArgumentsOverlap => assume_disjoint(*counted),
        Alias::Possibly => false,
    }
}

/// The limit is computed only if the first iteration would have done so, as its loads may otherwise be out of range.
fn trim<'c>(counted: scf::ForOp<'c>, limit: Value<'c>, slice: &[Op<'c>]) {
    let (b, upper) = (Builder::before(counted), counted.upper_bound());
    let end = b.when(b.compare(Compare::Lt, counted.lower_bound(), upper), &[upper], |b| {
        let mut mapping = Mapping::default();
        slice.iter().for_each(|&op| _ = mapping.clone_op(b, op));
        vec![b.min(upper, mapping.get(limit))]
    });
    counted.set_upper_bound(end[0]);
}
