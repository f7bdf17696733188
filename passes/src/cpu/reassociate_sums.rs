//! Lets LLVM vectorise a long scalar loop that only adds up or multiplies, by marking that one op as reassociable.
//!
//! ```mlir
//! scf.for %i = ... iter_args(%total = %zero) {         scf.for %i = ... iter_args(%total = %zero) {
//!   %next = arith.addf %total, %x                =>      %next = arith.addf %total, %x fastmath<reassoc,contract>
//! ```
//!
//! The order of the terms is then LLVM's choice, which may differ in a gradient's replay. So a total is left in order if
//! anything is decided by it, such as a branch, an index or a maximum.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Builder, FastMath, Op, Pass, PassResult, Update, Value, keys, qd, scf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cost;
use crate::support::region_edges::region_edges;
use crate::support::{rounding, target};

pub const PASS: Pass = Pass::new("qd-reassociate-sums", "Let LLVM reorder the reductions of long scalar loops", run);

fn run(module: Op) -> PassResult {
    if !module.has(keys::FAST_MATH) || !target::vectorises(module) {
        return Ok(());
    }
    let loops = module.find_all().into_iter().filter(|&counted| is_long_and_plain(counted));
    let reductions: Vec<_> = loops.flat_map(reductions).collect();
    if !reductions.is_empty() {
        let decisive = decisive(module);
        reductions.into_iter().filter(|steps| !decisive.contains(&steps[0].result(0))).flatten().for_each(relax);
    }
    Ok(())
}

fn is_long_and_plain(counted: scf::ForOp) -> bool {
    let is_plain = |inner: Op| {
        let is_scalar = inner.result_types().iter().all(|ty| ty.lanes().is_none());
        is_scalar && (inner.is_pure() || inner.is(QdLoad)) && !inner.is_loop()
    };
    cost::is_long(counted) && counted.body().statements().into_iter().all(is_plain)
}

/// For each real that a loop does nothing with but add to it or multiply it, the ops that do so.
fn reductions(counted: scf::ForOp) -> Vec<Vec<Op>> {
    // Partial sums in `f16` would overflow too soon.
    let is_wide = |(_, total): &(usize, Value)| total.ty().is_float() && total.ty().bits() >= 32;
    let is_of_one_kind = |steps: &Vec<Op>| steps.iter().all(|step| step.is(ArithMulF) == steps[0].is(ArithMulF));
    let totals = counted.iter_args().into_iter().enumerate().filter(is_wide);
    totals.filter_map(|(position, total)| chain_of_updates(counted, position, total)).filter(is_of_one_kind).collect()
}

/// The ops that lead from a carried value to what is yielded in its place, if each is the only user of the one before.
fn chain_of_updates<'c>(counted: scf::ForOp<'c>, position: usize, mut total: Value<'c>) -> Option<Vec<Op<'c>>> {
    let mut steps = Vec::new();
    loop {
        let [(user, operand)] = total.uses()[..] else { return None };
        if user == counted.body().terminator() {
            return (operand == position && !steps.is_empty()).then_some(steps);
        }
        if !matches!((user.kind(), operand), (ArithAddF | ArithMulF, _) | (ArithSubF, 0) | (MathFma, 2)) {
            return None;
        }
        steps.push(user);
        total = user.result(0);
    }
}

/// LLVM knows no reduction by `fma`, but fuses the parts again once it has vectorised them.
fn relax(mut step: Op) {
    if step.is(MathFma) {
        let b = Builder::before(step);
        let product = b.mul(step.operand(0), step.operand(1));
        let sum = b.add(step.operand(2), product);
        product.definition().expect("a product").set_fast_math(FastMath::CONTRACT);
        step.replace_with(&[sum]);
        step = sum.definition().expect("a sum");
    }
    step.set_fast_math(FastMath::REASSOC.with(FastMath::CONTRACT));
}

/// Whether a small change to an operand makes only a small change to the result.
fn is_smooth(op: Op) -> bool {
    rounding::has_quicker_form(op)
        || matches!(
            op.kind(),
            ArithAddF | ArithSubF | ArithMulF | ArithNegF | ArithExtF | ArithTruncF | MathFma | MathRsqrt
        )
}

/// The reals that something other than smooth arithmetic, or an array's element, depends on.
fn decisive<'c>(module: Op<'c>) -> FxHashSet<Value<'c>> {
    let ops = module.descendants();
    let scratch_offset = |access: Access| access.memory().defining_op().map(qd::ScratchOp::offset);
    let loads = ops.iter().filter_map(|&op| Access::of(op)).filter(|access| !access.writes());
    let reread: FxHashSet<_> = loads.filter_map(scratch_offset).collect();
    // A replay reads an array as the kernel left it, but computes a variable again.
    let is_variable = |access: Access| {
        !access.memory().comes_from(QdSlot) && scratch_offset(access).is_none_or(|at| reread.contains(&at))
    };

    let (mut pending, mut sources) = (Vec::new(), FxHashMap::<Value, Vec<Value>>::default());
    for op in ops {
        region_edges(op).into_iter().for_each(|edge| sources.entry(edge.target).or_default().push(edge.source));
        let is_harmless = match Access::of(op) {
            Some(access) => !is_variable(access) && access.update().is_none_or(|update| update == Update::Add),
            None => is_smooth(op) || op.kind().dialect() == "scf",
        };
        if !is_harmless {
            pending.extend(op.operands());
        } else if is_smooth(op) {
            sources.insert(op.result(0), op.operands());
        }
    }
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        reached.insert(value);
        pending.extend(sources.remove(&value).unwrap_or_default());
    }
    reached
}
