//! With a single worker, a parallel loop gives the result of running it in index order, so it becomes a serial one.

use qd_dialect::{Op, Pass, PassResult};

use super::serialise::serialise;

pub const PASS: Pass =
    Pass { name: "qd-order-loops", summary: "Make parallel loops serial if there is one worker", run };

fn run(module: Op) -> PassResult {
    if module.int_or(super::WORKERS, 0) == 1 {
        module.find("qd.parallel").into_iter().filter(|parallel| !parallel.holds_simt()).for_each(serialise);
    }
    Ok(())
}
