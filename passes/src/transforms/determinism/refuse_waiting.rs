//! Refuses the parallel loops in which timing is the point, such as one that takes a lock. It changes nothing.
//!
//! ```mlir
//! qd.parallel ... {
//!   scf.while {
//!     %seen = qd.compare_swap %free, %taken, %lock[]      error: ... lets one iteration wait for another
//! ```
//!
//! It runs before other passes make such loops for their own ends.

use qd_dialect::OpKind::{QdCompareSwap, QdVolatileLoad, ScfWhile};
use qd_dialect::{Access, Op, Pass, PassResult, Update, keys, qd};

use crate::analysis::alias::is_private_to;
use crate::support::invariants::EXITS_LOWERED;

pub const PASS: Pass = Pass::new("qd-refuse-waiting", "In a deterministic module, refuse locks and spinning", run)
    .requiring(&[EXITS_LOWERED]);

fn run(module: Op) -> PassResult {
    if !module.has(keys::DETERMINISTIC) {
        return Ok(());
    }
    for parallel in module.find_all::<qd::ParallelOp>() {
        let is_retried = |op: Op| op.ancestors().any(|outer| outer.is(ScfWhile) && !outer.has(keys::COUNTED));
        for access in Access::all_in(parallel) {
            if can_signal(access) && is_retried(access.op) && !is_private_to(access.memory(), *parallel) {
                return Err(access.op.failure(
                    "in a while loop, this lets one iteration wait for another, which deterministic=True does not allow. \
                     Use an atomic such as += in place of the lock, or make the loop serial",
                ));
            }
        }
    }
    Ok(())
}

fn can_signal(access: Access) -> bool {
    access.op.is(QdCompareSwap) || access.op.is(QdVolatileLoad) || access.update() == Some(Update::Exchange)
}
