//! Makes the rounds after the last one of a `qd.repeat` do nothing, so that the host need not wait after each.
//!
//! ```mlir
//!                                       qd.task { qd.store 1 to scratch 8 }
//! qd.repeat while scratch 8 {           qd.repeat while scratch 8 attributes {rounds_per_test = 4} {
//!   qd.task { A }                 =>      qd.task { scf.if scratch 8 == 0 { qd.exit } A }
//!   qd.task { B }                         qd.task { scf.if scratch 8 == 0 { qd.exit } B }
//! }                                     }
//! ```
//!
//! The number is the module's `qd.rounds_per_wait`. Only the last task of the body stores the flag, and it has one
//! thread. So all threads of a task see the same flag, and none is left waiting at a barrier.

use qd_dialect::OpKind::{QdAssert, QdPrint, QdRepeat};
use qd_dialect::qd::GridSize;
use qd_dialect::{Builder, Op, Pass, PassResult, Value, keys, qd};

use super::build::{buffer_of, is_zero};
use super::invariants::{GRIDS_DECIDED, TASKS_IN_PLACE};
use crate::support::invariants::TASKS_SPLIT;

pub const PASS: Pass =
    Pass::new("qd-guard-repeats", "Skip the tasks of a repeat that has ended, so that rounds can be queued ahead", run)
        .requiring(&[TASKS_SPLIT, TASKS_IN_PLACE, GRIDS_DECIDED]);

fn run(module: Op) -> PassResult {
    let Some(rounds) = module.get(keys::ROUNDS_PER_WAIT).filter(|&rounds| rounds > 1) else { return Ok(()) };
    // The profiler would count the empty rounds.
    if module.has(keys::PROFILE) {
        return Ok(());
    }
    for kernel in module.children_of_type::<qd::KernelOp>() {
        // For a kernel with messages the host clears the flag after each test, which ends the loop if a check has failed.
        if kernel.contains(QdAssert) || kernel.contains(QdPrint) || kernel.messages().is_some() {
            continue;
        }
        for repeat in kernel.find_all().into_iter().filter(|&repeat| can_guard(repeat)) {
            guard(repeat);
            repeat.set_rounds_per_test(Some(rounds));
        }
    }
    Ok(())
}

/// A repeat that holds another waits in each of its rounds anyway.
fn can_guard(repeat: qd::RepeatOp) -> bool {
    let is_innermost = !repeat.descendants().into_iter().any(|op| op.is(QdRepeat));
    let last_task = repeat.body().statements().pop().and_then(Op::dyn_cast::<qd::TaskOp>);
    let serial_end = last_task.filter(|task| task.grid().is_some_and(|grid| grid.size == GridSize::Single));
    let mut uses = repeat.find_all::<qd::ScratchOp>().into_iter().filter(|word| Some(word.offset()) == repeat.flag());
    is_innermost && serial_end.is_some_and(|end| uses.all(|word| word.is_inside(*end)))
}

fn guard<'c>(repeat: qd::RepeatOp<'c>) {
    let offset = repeat.flag().expect("a repeat of tasks has a flag");
    let flag = |b: Builder<'c>| -> Value<'c> { b.scratch(offset, buffer_of(b.context().int(32))) };

    let entry = qd::TaskOp::create(Builder::before(repeat));
    entry.set_grid(Some(&qd::GridAttr { size: GridSize::Single, ..qd::GridAttr::default() }));
    let b = Builder::before(repeat).append_to(entry.body());
    b.store(b.i32(1), flag(b), &[b.i32(0)]);
    qd::YieldOp::create(b, &[]);

    for task in repeat.find_all::<qd::TaskOp>() {
        let b = Builder::at_start_of(task);
        b.if_then(is_zero(b, b.load(flag(b), &[b.i32(0)])), |b| _ = qd::ExitOp::create(b));
    }
}
