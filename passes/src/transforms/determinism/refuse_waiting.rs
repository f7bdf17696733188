//! Refuses code in which timing is the point: the clock, and a parallel loop that takes a lock. It changes nothing.
//!
//! ```mlir
//! qd.parallel ... {
//!   scf.while {
//!     %seen = qd.compare_swap %free, %taken, %lock[]      error: ... lets one iteration wait for another
//! ```
//!
//! It runs before other passes make such loops for their own ends.

use qd_dialect::OpKind::{QdCompareSwap, QdVolatileLoad, ScfCondition, ScfYield};
use qd_dialect::{Access, Op, Pass, PassResult, Update, keys, qd};
use rustc_hash::FxHashSet;

use crate::analysis::alias::is_private_to;
use crate::support::invariants::EXITS_LOWERED;

pub const PASS: Pass =
    Pass::new("qd-refuse-waiting", "In a deterministic module, refuse locks, spinning and clocks", run)
        .requiring(&[EXITS_LOWERED]);

fn run(module: Op) -> PassResult {
    if !module.has(keys::DETERMINISTIC) {
        return Ok(());
    }
    if let Some(clock) = module.find_all::<qd::ClockOp>().first() {
        return Err(clock.failure("the clock differs between runs, which deterministic=True does not allow"));
    }
    for parallel in module.find_all::<qd::ParallelOp>() {
        for access in Access::all_in(parallel) {
            if can_signal(access) && decides_on_retry(access.op) && !is_private_to(access.memory(), *parallel) {
                return Err(access.op.failure(
                    "in a while loop, this lets one iteration wait for another, which deterministic=True does not allow. \
                     Use an atomic such as += in place of the lock, or make the loop serial",
                ));
            }
        }
    }
    Ok(())
}

/// Whether the result of an op may decide if a `while` loop around it goes on.
fn decides_on_retry(op: Op) -> bool {
    let (mut pending, mut seen) = (op.results(), FxHashSet::default());
    while let Some(value) = pending.pop() {
        for (user, _) in value.uses().into_iter().filter(|&(user, _)| seen.insert(user)) {
            let owner = user.parent().expect("the loop at least");
            if user.is(ScfCondition) && op.is_inside(owner) && !owner.has(keys::COUNTED) {
                return true;
            }
            let reached = if user.is(ScfYield) || user.is(ScfCondition) { owner } else { user };
            pending.extend(reached.results().into_iter().chain(reached.blocks().flat_map(|block| block.arguments())));
        }
    }
    false
}

fn can_signal(access: Access) -> bool {
    access.op.is(QdCompareSwap) || access.op.is(QdVolatileLoad) || access.update() == Some(Update::Exchange)
}
