//! Gives each check a last value: the first index of its top-level loop. It runs after inlining, which shows that loop.

use qd_abi::control::NO_THREAD;
use qd_dialect::{Builder, Op, Pass, PassResult, Value};

use super::{COUNTED, is_loop};

pub const PASS: Pass = Pass { name: "qd-name-threads", summary: "Make each check report its iteration", run };

fn run(module: Op) -> PassResult {
    for check in module.find("qd.assert") {
        let b = Builder::before(check);
        check.add_operands(&[thread(check).map_or_else(|| b.i64(NO_THREAD), |index| b.resize(index, 64, true))]);
    }
    Ok(())
}

fn thread(op: Op) -> Option<Value> {
    let is_top = |outer: &Op| outer.is("qd.parallel") || outer.parent().is_some_and(|parent| parent.is("qd.kernel"));
    let top = op.ancestors().find(is_top)?;
    let has_index = is_loop(top) && (top.region_count() == 1 || top.has(COUNTED));
    has_index.then(|| top.body(top.region_count() - 1).argument(0))
}
