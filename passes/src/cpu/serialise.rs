//! Plain scalar lowering of parallel loops: what the vectoriser declines, and the oracle that it is tested against.
//!
//! ```mlir
//! %sum = qd.parallel (%i) = (%a) to (%b) reduce [add] {      %sum = scf.for %i = %a to %b iter_args(%total = %zero) {
//!   qd.yield %x                                          =>     %next = arith.addf %total, %x
//! }                                                             scf.yield %next
//!                                                             }
//! ```
//!
//! In a function that one worker thread runs alone, nothing is concurrent after this, so atomics become plain updates.

use qd_dialect::{Access, Op, Pass, PassResult, keys, qd, scf};

use super::lower_simt::SIMT_LOWERED;
use crate::support::invariants::EXITS_LOWERED;
use crate::support::parallel_loops::{keep_from_llvm_vectoriser, serialise};
use crate::support::{calls, target};

pub const PASS: Pass = Pass::new("qd-serialise", "Turn parallel loops into nests of scf.for", run)
    .requiring(&[EXITS_LOWERED, SIMT_LOWERED]);

fn run(module: Op) -> PassResult {
    for parallel in module.find_all::<qd::ParallelOp>() {
        serialise(parallel).set_flag(keys::INDEPENDENT, true);
    }
    // `qd-vectorise` has decided on these loops, and LLVM's vectoriser is not to overrule it.
    for counted in
        module.find_all::<scf::ForOp>().into_iter().filter(|counted| counted.remove(keys::INDEPENDENT).is_some())
    {
        if target::vectorises(module) {
            keep_from_llvm_vectoriser(*counted);
        }
    }
    // Not before now, as the lanes of a vector may collide too.
    for function in calls::definitions(module).into_iter().filter(|function| function.has(keys::EXCLUSIVE)) {
        Access::all_in(function).into_iter().filter(|access| access.is_atomic()).for_each(Access::make_plain);
    }
    Ok(())
}
