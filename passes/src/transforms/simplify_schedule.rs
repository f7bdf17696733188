//! Removes the `qd.repeat` and `qd.concurrent` ops that the host has no part in.
//!
//! ```mlir
//! qd.repeat { serial code; qd.yield %c }      =>    scf.while { serial code; scf.condition(%c) } do { }
//! qd.concurrent { serial A }, { serial B }    =>    A  B
//! ```
//!
//! Without a parallel loop inside, either is ordinary serial code, and one task can run it. Running the branches of a
//! `qd.concurrent` in order is always right, so that is also done where they would share the compiler's own state.

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, Op, Options, Pass, PassOption, PassResult, TypedOp, keys, qd};

const SEQUENTIAL: PassOption =
    PassOption { name: "sequential", default: "false", summary: "Put the branches of every qd.concurrent in order" };

pub const PASS: Pass = Pass::with_options(
    "qd-simplify-schedule",
    "Inline repeats and concurrent branches that hold no tasks",
    &[SEQUENTIAL],
    run,
);

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let sequential = options.get(&SEQUENTIAL)? || module.has(keys::DETERMINISTIC);
    // Inner ones first, as these ops can be only in each other.
    for op in module.descendants().into_iter().rev().filter(|op| op.orders_tasks()) {
        let holds_tasks =
            op.descendants().iter().any(|inner| matches!(inner.kind(), QdParallel | QdTask | QdDispatch | QdLaunch));
        match op.typed() {
            TypedOp::QdRepeat(repeat) if !holds_tasks && repeat.flag().is_none() => make_while_loop(repeat),
            TypedOp::QdConcurrent(concurrent) if sequential || !holds_tasks || !gains_from_overlap(concurrent) => {
                let b = Builder::before(concurrent);
                concurrent.branches().into_iter().for_each(|branch| _ = b.splice(branch));
                concurrent.erase();
            }
            _ => {}
        }
    }
    Ok(())
}

fn make_while_loop(repeat: qd::RepeatOp) {
    Builder::before(repeat).while_loop(&[], &[], |b, _| (b.splice(repeat.body())[0], vec![]), |_, _| vec![]);
    repeat.erase();
}

fn gains_from_overlap(concurrent: qd::ConcurrentOp) -> bool {
    concurrent.branches().len() > 1 && !concurrent.descendants().into_iter().any(uses_hidden_state)
}

/// Whether an op is lowered to updates of memory that the user cannot see, and so cannot keep branches from sharing:
/// the kernel's random state, or the lists and snapshots of a sparse tree.
fn uses_hidden_state(op: Op) -> bool {
    match op.typed() {
        TypedOp::QdRandom(_) | TypedOp::QdDeactivate(_) | TypedOp::FuncCall(_) => true,
        TypedOp::QdParallel(parallel) => parallel.cells().is_some(),
        TypedOp::QdIsActive(test) => test.visits(),
        _ => false,
    }
}
