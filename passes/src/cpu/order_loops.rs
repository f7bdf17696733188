//! With a single worker, a parallel loop gives the result of running it in index order, so it becomes a serial one.

use qd_dialect::{Op, Pass, PassResult};

use super::serialise::serialise;

pub const PASS: Pass =
    Pass { name: "qd-order-loops", summary: "Make parallel loops serial if there is one worker", run };

fn run(module: Op) -> PassResult {
    if module.int_or(super::WORKERS, 0) == 1 {
        // A loop over the cells of a sparse tree has no order until `qd-visit-cells` gives it one.
        let has_order = |parallel: &Op| !parallel.holds_simt() && !parallel.has(crate::CELLS);
        module.find("qd.parallel").into_iter().filter(has_order).for_each(serialise);
    }
    Ok(())
}
