//! Turns each task into a `gpu.func`, whose parameters are the slots that it reads.

use std::collections::BTreeSet;

use qd_abi::arguments;
use qd_abi::gpu::{Kernel, Task};
use qd_dialect::{Builder, Op, Pass, PassResult};

use super::{KERNEL, OFFSET, TASK, at_address, edit, from_bits, task_of, write};
use crate::common::shared_bytes;

pub const PASS: Pass = Pass::new("qd-outline-grids", "Turn tasks into functions of the gpu dialect", run);

fn run(module: Op) -> PassResult {
    let most = super::target(module).max_parameters as usize;
    for kernel in module.children("qd.kernel") {
        if let Some(op) = kernel.body(0).statements().into_iter().find(|op| !op.has(TASK)) {
            return Err(op.failure("loops must be spread before tasks are outlined"));
        }
        let b = Builder::before(kernel);
        let container = b.op("gpu.module").string("sym_name", "tasks").regions(1).build();
        let b = b.append_to(container.region(0).add_block(&[]));
        let name = kernel.str("sym_name").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        for (number, task) in kernel.children("qd.task").into_iter().enumerate() {
            outline(b.located(task.location()), task, format!("{name}_{number}"), most);
        }
        edit(module, KERNEL, |all: &mut Kernel| all.scratch_bytes = kernel.int_or("scratch_bytes", 0) as usize);
        kernel.erase();
    }
    module.set_attr("gpu.container_module", module.context().unit());
    Ok(())
}

fn outline<'c>(b: Builder<'c>, task: Op<'c>, name: String, most_parameters: usize) {
    let (context, word) = (b.context(), b.context().int(64));
    for op in task.find("qd.scratch") {
        let b = Builder::before(op);
        let address = b.apply_int("arith.addi", b.slot(arguments::SCRATCH, word), op.int("offset"));
        op.replace_with(&[at_address(b, address, op.result(0).ty().element())]);
    }
    let reads: Vec<_> = task.find("qd.slot");
    let slot_of = |op: &Op| op.int("slot") as usize;
    let parameters = Vec::from_iter(reads.iter().map(slot_of).collect::<BTreeSet<_>>());
    let indirect = parameters.len() > most_parameters;
    let inputs = vec![word; if indirect { 1 } else { parameters.len() }];

    let spread = task_of(task);
    let function = b
        .op("gpu.func")
        .string("sym_name", &name)
        .attr("function_type", context.function(&inputs, &[]).attr())
        .attr("known_block_size", context.i32s(&[spread.block_dim as i32, 1, 1]))
        .flag("gpu.kernel", true)
        .regions(1)
        .build();
    let body = function.region(0).add_block(&inputs);
    b.append_to(body).splice(task.body(0));
    b.append_to(body).emit("gpu.return", &[]);

    for op in reads {
        let (b, ty) = (Builder::before(op), op.result(0).ty());
        let position = parameters.partition_point(|&slot| slot < slot_of(&op));
        let bits = match indirect {
            true => b.load(at_address(b, body.argument(0), word), &[b.i32(position as i64)]),
            false => body.argument(position),
        };
        let value = if ty.memory_kind().is_some() { at_address(b, bits, ty.element()) } else { from_bits(b, bits, ty) };
        op.replace_with(&[value]);
    }
    let mut used = 0;
    for op in function.find("qd.shared") {
        op.set_attr(OFFSET, context.i64_attr(used));
        used += shared_bytes(op);
    }
    write(function, TASK, &Task { name, shared_bytes: used as u32, parameters, indirect, ..spread });
}
