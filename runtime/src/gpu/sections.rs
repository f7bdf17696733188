//! Finds the branches of a schedule that can go to streams of their own.

use qd_abi::gpu::Kernel;
use qd_abi::schedule::Step;

/// The tasks of each branch of a [`Step::Concurrent`]. No branch is empty.
pub type Branches = Vec<Vec<usize>>;

/// None of them under the profiler, which needs each task on its own.
pub fn all_in(kernel: &Kernel) -> Vec<Branches> {
    let mut found = Vec::new();
    if kernel.schedule.origins.is_empty() {
        collect(&kernel.schedule.steps, &|task| kernel.tasks[task].indirect, &mut found);
    }
    found
}

/// The host has a part in a repeat, and tasks that take their parameters from a table share that table.
fn collect(steps: &[Step], needs_table: &impl Fn(usize) -> bool, found: &mut Vec<Branches>) {
    let plain_task = |step: &Step| match *step {
        Step::Task(task) if !needs_table(task) => Some(task),
        _ => None,
    };
    for step in steps {
        match step {
            Step::Task(_) => {}
            Step::Repeat { body, .. } => collect(body, needs_table, found),
            Step::Concurrent(branches) => {
                let with_work = branches.iter().filter(|branch| !branch.is_empty());
                let tasks: Option<Branches> = with_work.map(|branch| branch.iter().map(plain_task).collect()).collect();
                found.extend(tasks.filter(|branches| branches.len() > 1));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Step::{Concurrent, Repeat, Task};

    #[test]
    fn branches_overlap_unless_the_host_has_a_part_in_one() {
        let repeat = |body| Repeat { body, flag: 0, rounds_per_test: 1 };
        let steps = [
            repeat(vec![Concurrent(vec![vec![Task(0), Task(1)], vec![], vec![Task(2)]])]),
            Concurrent(vec![vec![Task(3)], vec![repeat(vec![Task(4)])]]),
            Concurrent(vec![vec![Task(5)], vec![Task(6)]]),
            Concurrent(vec![vec![Task(7)], vec![]]),
        ];
        let mut found = Vec::new();
        collect(&steps, &|task| task == 6, &mut found);
        assert_eq!(found, [[vec![0, 1], vec![2]]]);
    }
}
