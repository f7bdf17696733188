//! Makes parallel loops serial if the target has one worker thread.
//!
//! ```mlir
//! qd.parallel (%i, %j) = (%a, %b) to (%m, %n) { ... }   =>   scf.for %i = %a to %m { scf.for %j = %b to %n { ... } }
//! ```
//!
//! Programs rely on one thread running the iterations in index order, even where they depend on each other. Doing this
//! early keeps every later pass from assuming that they do not.

use qd_dialect::{Op, Pass, PassResult, keys, qd};

use crate::support::parallel_loops::serialise;
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-order-loops", "Make parallel loops serial if there is one worker thread", run);

fn run(module: Op) -> PassResult {
    // There, `qd-order-updates` does it, once reductions have their trees.
    if !module.has(keys::DETERMINISTIC) {
        order(module);
    }
    Ok(())
}

pub fn order(module: Op) {
    if target::cpu(module).workers == 1 {
        // A loop over the cells of a sparse tree has no order until `qd-visit-cells` gives it one.
        let has_order = |parallel: &qd::ParallelOp| !parallel.holds_simt() && parallel.cells().is_none();
        module.find_all().into_iter().filter(has_order).for_each(|parallel| _ = serialise(parallel));
    }
}
