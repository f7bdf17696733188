//! Removes the ops that only steer differentiation.
//!
//! ```mlir
//! qd.stop_grad %x
//! %b = qd.detach %a          =>
//! %c = arith.negf %b               %c = arith.negf %a
//! ```
//!
//! A kernel has these ops whether or not it is differentiated, as they bear on how it is rounded. Neither changes a
//! value, so this is right at any stage.

use qd_dialect::{Op, Pass, PassResult, TypedOp};

pub const PASS: Pass =
    Pass::new("qd-strip-autodiff-ops", "Remove qd.detach and qd.stop_grad, which only steer differentiation", run)
        .formerly("qd-reattach");

pub fn run(module: Op) -> PassResult {
    for op in module.descendants() {
        match op.typed() {
            TypedOp::QdDetach(detach) => op.replace_with(&[detach.value()]),
            TypedOp::QdStopGrad(_) => op.erase(),
            _ => {}
        }
    }
    Ok(())
}
