//! Loops of tasks, and what else the host is told about the tasks of a kernel.
//!
//! An `scf.while` at the top level of a kernel may have parallel loops in its first region, and further such loops. It
//! is an ordinary loop to every pass until `qd-split-tasks`, which leaves its tasks in line for the host to repeat.

use qd_abi::schedule::{Origin, Schedule, Step};
use qd_dialect::Op;

/// An attribute of the module: the first task, the last task and the word of scratch memory of each [`Step::Repeat`].
pub const REPEATS: &str = "qd.repeats";

/// An attribute of the module: the name under which the profiler is to list its tasks.
pub const PROFILE: &str = "qd.profile";

/// An attribute of the module: see [`Schedule::is_graph`].
pub const GRAPH: &str = "qd.graph";

pub fn is_loop_of_tasks(op: Op) -> bool {
    op.is("scf.while") && op.body(0).ops().into_iter().any(|inner| inner.is("qd.parallel") || is_loop_of_tasks(inner))
}

/// The statements of a kernel, or of a loop of tasks, with each loop of tasks replaced by its own.
pub fn top_level(owner: Op) -> Vec<Op> {
    let expand = |op| if is_loop_of_tasks(op) { top_level(op) } else { vec![op] };
    owner.body(0).statements().into_iter().flat_map(expand).collect()
}

/// The tree of `count` tasks in order, with loops that nest and of which no two have the same last task.
fn nest(count: usize, repeats: &[[i64; 3]]) -> Vec<Step> {
    // Each step so far, with its first task.
    let mut steps: Vec<(i64, Step)> = Vec::new();
    for task in 0..count as i64 {
        steps.push((task, Step::Task(task as usize)));
        if let Some(&[first, _, flag]) = repeats.iter().find(|[_, last, _]| *last == task) {
            let start = steps.partition_point(|(start, _)| *start < first);
            let body = steps.drain(start..).map(|(_, step)| step).collect();
            steps.push((first, Step::Repeat { body, flag: flag as usize }));
        }
    }
    steps.into_iter().map(|(_, step)| step).collect()
}

/// `tasks` has the op that each task has become.
pub fn read(module: Op, tasks: &[Op]) -> Schedule {
    let numbers = module.attr(REPEATS).and_then(|attr| attr.as_ints()).unwrap_or_default();
    let origin = |task: &Op| {
        let place = task.location().frames().pop();
        let (file, line) = place.map_or(("", 0), |place| (place.file, place.line));
        Origin { kernel: module.str(PROFILE).to_owned(), file: file.to_owned(), line }
    };
    Schedule {
        is_graph: module.has(GRAPH),
        steps: nest(tasks.len(), numbers.as_chunks().0),
        origins: tasks.iter().filter(|_| module.has(PROFILE)).map(origin).collect(),
    }
}
