//! Lets LLVM vectorise a long scalar loop that only adds up or multiplies, by marking that one op as reassociable.
//!
//! ```mlir
//! scf.for %i = ... iter_args(%total = %zero) {         scf.for %i = ... iter_args(%total = %zero) {
//!   %next = arith.addf %total, %x                =>      %next = arith.addf %total, %x fastmath<reassoc,contract>
//! ```
//!
//! It serves the loops that `qd-vectorise` has left, as it could not prove their iterations independent.

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, FastMath, Op, Pass, PassResult, Update, scf};

use super::cost;
use crate::analysis::reduction::{Reduction, Reordering};
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-reassociate-sums", "Let LLVM reorder the reductions of long scalar loops", run);

fn run(module: Op) -> PassResult {
    if !target::vectorises(module) {
        return Ok(());
    }
    let (reordering, mut steps) = (Reordering::of(module), Vec::new());
    for counted in module.find_all().into_iter().filter(|&counted| is_long_and_plain(counted)) {
        let reals = (0..counted.result_count()).filter(|&position| counted.result(position).ty().is_float());
        let reductions = reals.filter_map(|position| Reduction::of(counted, position));
        let rounded = reductions.filter(|reduction| matches!(reduction.update, Update::Add | Update::Mul));
        steps.extend(rounded.filter(|reduction| reordering.allows(reduction)).flat_map(|reduction| reduction.steps));
    }
    steps.into_iter().for_each(relax);
    Ok(())
}

fn is_long_and_plain(counted: scf::ForOp) -> bool {
    let is_plain = |inner: Op| {
        let is_scalar = inner.result_types().iter().all(|ty| ty.lanes().is_none());
        is_scalar && (inner.is_pure() || inner.is(QdLoad)) && !inner.is_loop()
    };
    cost::is_long(counted) && counted.body().statements().into_iter().all(is_plain)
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
