//! What the runtime must know to launch a kernel, read from the `qd.kernel` that the stage `gpu` leaves.

use qd_abi::gpu::record::Message;
use qd_abi::gpu::{Grid, Kernel, Operation, Step, Task};
use qd_dialect::{Invariant, Op, keys, qd};

use crate::support::invariants::first_illegal;
use crate::support::{checks, schedule, target};

/// The runtime relies on this and on [`LAUNCHES_VALID`], and IR that a developer has edited may break either.
pub const HOST_STEPS_VALID: Invariant = Invariant {
    statement: "each host step has a width up to 64, and the right number of operands from earlier slots",
    violation: |module| first_illegal(module, |op| op.dyn_cast().is_some_and(|kernel| !has_valid_steps(kernel))),
};

pub const LAUNCHES_VALID: Invariant = Invariant {
    statement: "each launch has blocks that the device allows, and names only slots that exist",
    violation: |module| first_illegal(module, |op| op.dyn_cast().is_some_and(|launch| !is_valid(launch))),
};

fn has_valid_steps(kernel: qd::KernelOp) -> bool {
    let first = kernel.first_computed_slot().unwrap_or(0);
    let is_valid = |(step, own_slot): (qd::HostStepAttr, i64)| {
        (1..=64).contains(&step.bits)
            && step.operands.len() == operand_count(step.operation)
            && step.operands.iter().all(|slot| (0..own_slot).contains(slot))
    };
    u32::try_from(first).is_ok() && kernel.host_steps().into_iter().flatten().zip(first..).all(is_valid)
}

fn operand_count(operation: qd::HostOperation) -> usize {
    use qd::HostOperation::*;
    match operation {
        Constant | Overlap => 0,
        Signed | Unsigned | Reciprocal => 1,
        Add | Sub | Mul | Div | Min | Max | UnsignedMin | UnsignedMax | ShiftRight | And | Or | Xor => 2,
        Less | Differs | Product => 2,
        Select => 3,
    }
}

fn is_valid(launch: qd::LaunchOp) -> bool {
    let Some(kernel) = launch.parent_of_type::<qd::KernelOp>() else { return false };
    let computed = kernel.host_steps().map_or(0, |steps| steps.len() as i64);
    let (slots, grid) = (0..kernel.first_computed_slot().unwrap_or(0) + computed, launch.grid());
    let reads_count = !matches!(grid.size, qd::GridSize::Single | qd::GridSize::Resident);
    (1..=target::gpu(*launch).limits.block_dim.into()).contains(&grid.block_dim)
        && launch.slots().iter().all(|slot| slots.contains(slot))
        && (!reads_count || slots.contains(&grid.count_slot))
}

/// All of a kernel but its code.
pub fn read_interface(kernel: qd::KernelOp) -> Kernel {
    Kernel {
        objects: Vec::new(),
        tasks: kernel.find_all().into_iter().map(task).collect(),
        schedule: schedule::read(kernel),
        scratch_bytes: kernel.scratch_bytes() as usize,
        workspace_bytes: kernel.workspace_bytes() as usize,
        depends_on_overlap: kernel.depends_on_overlap(),
        slots: kernel.first_computed_slot().unwrap_or(0) as usize,
        steps: kernel.host_steps().into_iter().flatten().map(step).collect(),
        messages: kernel.messages().into_iter().flatten().map(message).collect(),
    }
}

/// Erases each `qd.kernel`. A back end does so when it takes apart the `gpu.module` that their launches name.
///
/// The target goes too, as upstream's tools cannot parse an attribute of our dialect.
pub fn erase_host_program(module: Op) {
    module.remove(keys::GPU);
    module.remove(keys::CPU);
    module.children_of_type::<qd::KernelOp>().into_iter().for_each(|kernel| kernel.erase());
}

fn positions(slots: Vec<i64>) -> Vec<usize> {
    slots.into_iter().map(|slot| slot as usize).collect()
}

fn task(launch: qd::LaunchOp) -> Task {
    let grid = launch.grid();
    let count = grid.count_slot as usize;
    Task {
        name: launch.function().to_owned(),
        block_dim: grid.block_dim as u32,
        shared_bytes: launch.shared_bytes() as u32,
        parameters: positions(launch.slots()),
        indirect: launch.indirect(),
        grid: match grid.size {
            qd::GridSize::Single => Grid::Single,
            qd::GridSize::Each => Grid::Each(count),
            qd::GridSize::Exact => Grid::Exact(count),
            qd::GridSize::Bounded => Grid::Bounded(count),
            qd::GridSize::Resident => Grid::Resident,
        },
    }
}

fn step(step: qd::HostStepAttr) -> Step {
    use qd::HostOperation as Host;
    let operation = match step.operation {
        Host::Constant => Operation::Constant(step.value),
        Host::Overlap => Operation::Overlap,
        Host::Signed => Operation::Signed,
        Host::Unsigned => Operation::Unsigned,
        Host::Add => Operation::Add,
        Host::Sub => Operation::Sub,
        Host::Mul => Operation::Mul,
        Host::Div => Operation::Div,
        Host::Min => Operation::Min,
        Host::Max => Operation::Max,
        Host::UnsignedMin => Operation::UnsignedMin,
        Host::UnsignedMax => Operation::UnsignedMax,
        Host::ShiftRight => Operation::ShiftRight,
        Host::And => Operation::And,
        Host::Or => Operation::Or,
        Host::Xor => Operation::Xor,
        Host::Less => Operation::Less,
        Host::Differs => Operation::Differs,
        Host::Select => Operation::Select,
        Host::Product => Operation::Product,
        Host::Reciprocal => Operation::Reciprocal,
    };
    Step { operation, bits: step.bits as u32, operands: positions(step.operands) }
}

fn message(message: qd::MessageAttr) -> Message {
    let text = match message.site {
        Some(site) => checks::report(&message.text, site),
        None => message.text,
    };
    Message { text, values: message.values as usize }
}
