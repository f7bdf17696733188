//! Turns each task into functions that a thread pool can call.
//!
//! ```mlir
//! qd.kernel @k {                            func.func @k.0.count() -> i64 { return %n }
//!   qd.task {                               func.func @k.0(%begin: i64, %end: i64) {
//!     qd.parallel (%i) = (%c0) to (%n)  =>    qd.parallel (%i) = (%begin) to (%end) ...
//!   }                                       }
//! }                                         qd.kernel @k { qd.dispatch @k.0 count @k.0.count cost 3 }
//! ```
//!
//! Every worker thread runs the ops around the loop too. The contract of `qd.task` makes that harmless.

mod space;

use qd_dialect::{Builder, Op, Pass, PassResult, func, keys, qd};

use super::cost;
use crate::support::invariants::EXITS_LOWERED;
use crate::support::target;
use space::IterationSpace;

pub const PASS: Pass =
    Pass::new("qd-outline-tasks", "Turn tasks into functions over ranges", run).requiring(&[EXITS_LOWERED]);

fn run(module: Op) -> PassResult {
    for kernel in module.children_of_type::<qd::KernelOp>() {
        for (number, task) in kernel.find_all().into_iter().enumerate() {
            outline(task, &format!("{}.{number}", kernel.sym_name()), Builder::before(kernel));
        }
    }
    Ok(())
}

fn outline<'c>(task: qd::TaskOp<'c>, name: &str, outside: Builder<'c>) {
    let (word, outside) = (task.context().int(64), outside.located(task.location()));
    let parallel = task.children_of_type::<qd::ParallelOp>().pop();
    let space = parallel.map(|parallel| IterationSpace::of(parallel, task));
    let count_name = format!("{name}.count");
    let mut cost = cost::bound(parallel.map_or(task.body(), qd::ParallelOp::body));
    if let Some(space) = &space {
        space.define_count(outside.function(&count_name, &[], &[word], true));
        cost = cost.map(|cost| cost.saturating_mul(space.inner_iterations));
    }
    let exclusive = task.copies().is_some() || parallel.is_some_and(is_faster_alone);

    let function = outside.function(name, &[word, word], &[], true);
    function.set_flag(keys::EXCLUSIVE, exclusive);
    let inside = outside.append_to(function.entry());
    inside.splice(task.body());
    func::ReturnOp::create(inside, &[]);
    if let Some(space) = &space {
        space.restrict(function.entry().argument(0), function.entry().argument(1));
    }

    qd::DispatchOp::create(Builder::before(task), name)
        .set_count(space.map(|_| &count_name[..]))
        .set_cost(cost.map(|cost| cost.try_into().unwrap_or(i64::MAX)))
        .set_disjoint(task.disjoint())
        .set_exclusive(exclusive)
        .set_copies(task.copies().as_deref())
        .set_blocks(task.blocks().as_ref());
    task.erase();
}

/// Whether one worker with plain updates would beat all of them with atomics, as it does when scattering to a grid.
fn is_faster_alone(parallel: qd::ParallelOp) -> bool {
    let workers = target::cpu(*parallel).workers;
    workers > 0 && cost::slowdown_by_atomics(parallel).is_some_and(|slowdown| slowdown > workers as f64)
}
