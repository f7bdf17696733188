//! The top level of a kernel: its own statements, and those in the `qd.repeat` and `qd.concurrent` ops among them.

use qd_abi::schedule::{Origin, Schedule, Step};
use qd_dialect::{Block, Op, OpKind, TypedOp, keys, qd};

/// The top-level statements of a kernel in program order, without the ops that only order them.
pub fn top_level<'c>(owner: Op<'c>) -> Vec<Op<'c>> {
    let expand = |op: Op<'c>| if op.orders_tasks() { top_level(op) } else { vec![op] };
    owner.blocks().flat_map(Block::statements).flat_map(expand).collect()
}

pub fn is_top_level(op: Op) -> bool {
    op.ancestors().find(|outer| !outer.orders_tasks()).is_some_and(|owner| owner.is(OpKind::QdKernel))
}

/// What the host is told about a kernel that is split into tasks. They are numbered as [`top_level`] lists them.
pub fn read(kernel: qd::KernelOp) -> Schedule {
    let module = kernel.module();
    let origins = match module.get(keys::PROFILE) {
        Some(name) => top_level(*kernel).into_iter().map(|task| origin(&name, task)).collect(),
        None => Vec::new(),
    };
    Schedule { is_graph: module.has(keys::GRAPH), steps: steps(kernel.body(), &mut 0), origins }
}

fn origin(kernel: &str, task: Op) -> Origin {
    let (file, line) = task.location().frames().pop().map_or(("", 0), |frame| (frame.file, frame.line));
    Origin { kernel: kernel.to_owned(), file: file.to_owned(), line }
}

fn steps(block: Block, tasks_so_far: &mut usize) -> Vec<Step> {
    let step = |op: Op| match op.typed() {
        TypedOp::QdRepeat(repeat) => {
            let word = repeat.flag().expect("a repeat of tasks has a flag") as usize / 8;
            let rounds_per_test = repeat.rounds_per_test().unwrap_or(1) as usize;
            Step::Repeat { body: steps(repeat.body(), tasks_so_far), flag: word, rounds_per_test }
        }
        TypedOp::QdConcurrent(concurrent) => {
            Step::Concurrent(concurrent.branches().into_iter().map(|branch| steps(branch, tasks_so_far)).collect())
        }
        _ => {
            *tasks_so_far += 1;
            Step::Task(*tasks_so_far - 1)
        }
    };
    block.statements().into_iter().map(step).collect()
}
