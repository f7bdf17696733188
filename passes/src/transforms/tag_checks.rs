//! Gives each check a last value, which its report calls the thread: the first index of its top-level loop.
//!
//! ```mlir
//! qd.parallel (%i) ... {                 qd.parallel (%i) ... {
//!   qd.assert %ok, "..." (%x)      =>      qd.assert %ok, "..." (%x, %i as i64)
//! ```
//!
//! It runs after inlining, which shows that loop.

use qd_abi::control::NO_THREAD;
use qd_dialect::{Builder, Op, OpKind, Pass, PassResult, Value, keys, qd};

use crate::support::schedule::is_top_level;

pub const PASS: Pass = Pass::new("qd-tag-checks", "Make each check report the iteration in which it fails", run)
    .formerly("qd-name-threads");

fn run(module: Op) -> PassResult {
    for check in module.find_all::<qd::AssertOp>() {
        let b = Builder::before(check);
        let thread = top_level_index(*check).map_or_else(|| b.i64(NO_THREAD), |index| b.resize(index, 64, true));
        check.add_operands(&[thread]);
    }
    Ok(())
}

fn top_level_index(op: Op) -> Option<Value> {
    let top = op.ancestors().find(|&outer| outer.is(OpKind::QdParallel) || is_top_level(outer))?;
    let top = op.ancestors().find(|outer| outer.loop_over_runs() == Some(top)).unwrap_or(top);
    if top.has(keys::COUNTED) {
        return top.loop_body().arguments().first().copied();
    }
    top.dimensions().first().map(|dimension| dimension.index)
}
