//! Turns each task into a `gpu.func`, whose parameters are the slots that it reads, and a `qd.launch` of that.
//!
//! ```mlir
//!                                           gpu.module @tasks {
//! qd.kernel @k {                              gpu.func @k_0(%slot: i64) kernel {
//!   qd.task grid #grid {                        %a = qd.at_address %slot
//!     %a = qd.slot 3 : !qd.buffer<?xf32>  =>    %tile = qd.shared at 0
//!     %tile = qd.shared                       }
//!   }                                       }
//! }                                         qd.kernel @k { qd.launch "k_0" in @tasks grid #grid slots [3] shared 256 }
//! ```
//!
//! A task is isolated from above, so slots and scratch memory are all that it takes from outside.

use std::collections::BTreeSet;

use qd_abi::arguments;
use qd_dialect::OpKind::ArithAddI;
use qd_dialect::{Block, Builder, Op, Pass, PassResult, qd};

use super::build::at_address;
use super::invariants::{GRIDS_DECIDED, MESSAGES_RECORDED, NO_CALLS, TASKS_IN_PLACE};
use crate::support::invariants::{LAYOUTS_LOWERED, TASKS_SPLIT};
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-outline-gpu-kernels", "Turn each task into a gpu.func and a qd.launch", run)
    .requiring(&[TASKS_SPLIT, TASKS_IN_PLACE, LAYOUTS_LOWERED, GRIDS_DECIDED, NO_CALLS, MESSAGES_RECORDED])
    .creating("gpu")
    .formerly("qd-outline-grids");

fn run(module: Op) -> PassResult {
    let kernels: Vec<qd::KernelOp> = module.children_of_type();
    let Some(&first) = kernels.first() else { return Ok(()) };
    let container = Container::before(first);
    for kernel in kernels {
        // PTX allows few other characters in a name.
        let prefix = kernel.sym_name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        for (number, task) in kernel.find_all().into_iter().enumerate() {
            container.outline(task, &format!("{prefix}_{number}"));
        }
    }
    module.set_attr("gpu.container_module", module.context().unit());
    Ok(())
}

/// The `gpu.module` that gets the functions.
struct Container<'c> {
    name: String,
    body: Block<'c>,
    max_parameters: usize,
}

impl<'c> Container<'c> {
    fn before(kernel: qd::KernelOp<'c>) -> Self {
        let symbols: Vec<_> = kernel.block().ops().into_iter().filter_map(|op| op.attr("sym_name")?.as_str()).collect();
        // A kernel may itself be called `tasks`.
        let mut name = String::from("tasks");
        while symbols.contains(&name.as_str()) {
            name.push('_');
        }
        let op = Builder::before(kernel).op("gpu.module").string("sym_name", &name).regions(1).build();
        Self { name, body: op.region(0).add_block(&[]), max_parameters: target::gpu(*kernel).max_parameters as usize }
    }

    fn outline(&self, task: qd::TaskOp<'c>, name: &str) {
        let grid = task.grid().expect("a precondition");
        task.find_all().into_iter().for_each(lower_scratch);
        let slots = Vec::from_iter(task.find_all().into_iter().map(qd::SlotOp::slot).collect::<BTreeSet<_>>());
        let indirect = slots.len() > self.max_parameters;

        let function = self.move_into_function(task, name, if indirect { 1 } else { slots.len() }, grid.block_dim);
        for read in function.find_all::<qd::SlotOp>() {
            let position = slots.partition_point(|&slot| slot < read.slot());
            lower_slot(read, function.body(0), position, indirect);
        }
        let shared_bytes = place_shared_arrays(function);

        qd::LaunchOp::create(Builder::before(task), &self.name, name, &grid, &slots)
            .set_shared_bytes((shared_bytes > 0).then_some(shared_bytes))
            .set_indirect(indirect);
        task.erase();
    }

    fn move_into_function(&self, task: qd::TaskOp<'c>, name: &str, parameters: usize, block_dim: i64) -> Op<'c> {
        let (b, context) = (Builder::at_end(self.body, task.location()), task.context());
        let inputs = vec![context.int(64); parameters];
        let function = b
            .op("gpu.func")
            .string("sym_name", name)
            .attr("function_type", context.function(&inputs, &[]).attr())
            .attr("known_block_size", context.i32s(&[block_dim as i32, 1, 1]))
            .flag("gpu.kernel", true)
            .regions(1)
            .build();
        let b = b.append_to(function.region(0).add_block(&inputs));
        b.splice(task.body());
        b.emit("gpu.return", &[]);
        function
    }
}

/// The address of the scratch memory is in a slot, and so becomes a parameter like any other.
fn lower_scratch(scratch: qd::ScratchOp) {
    let b = Builder::before(scratch);
    let address = b.apply_int(ArithAddI, b.slot(arguments::SCRATCH, b.context().int(64)), scratch.offset());
    scratch.replace_with(&[at_address(b, address, scratch.result().ty().element())]);
}

/// Reads the parameter at `position` or, if they are `indirect`, that entry of the table that the only one points to.
fn lower_slot<'c>(read: qd::SlotOp<'c>, entry: Block<'c>, position: usize, indirect: bool) {
    let (b, ty) = (Builder::before(read), read.result().ty());
    let bits = if indirect {
        b.load(at_address(b, entry.argument(0), b.context().int(64)), &[b.i32(position as i64)])
    } else {
        entry.argument(position)
    };
    let value = if ty.memory_kind().is_some() { at_address(b, bits, ty.element()) } else { b.of_bits(bits, ty) };
    read.replace_with(&[value]);
}

/// Puts the arrays one after another, and returns the bytes that they take.
fn place_shared_arrays(function: Op) -> i64 {
    let mut used = 0;
    for array in function.find_all::<qd::SharedOp>() {
        used += array.set_offset(Some(used)).bytes();
    }
    used
}
