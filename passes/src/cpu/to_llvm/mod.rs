//! Lowers the `qd` ops that remain to the LLVM dialect. It runs after `convert-scf-to-cf`, as some of them branch.
//!
//! Every function gains a first parameter, the argument block, and buffers become pointers.

mod groups;
mod host;
mod lanes;

use qd_abi::arguments;
use qd_dialect::{Access, Block, Builder, MemoryKind, Op, Pass, PassResult, Type, Value};

use super::lower_simt::OFFSET;
use crate::common::calls;
use crate::llvm::{self, access, address, branch};
pub use groups::is_interleaved;
use host::Host;

pub const PASS: Pass = Pass::new("qd-to-llvm", "Lower the remaining qd ops to the LLVM dialect", run);

fn run(module: Op) -> PassResult {
    let pointer = module.context().pointer();
    for kernel in module.children("qd.kernel") {
        if let Some(op) = kernel.body(0).statements().into_iter().find(|op| !op.is("qd.dispatch")) {
            return Err(op.failure("tasks must be outlined before they are lowered to LLVM"));
        }
        kernel.erase();
    }
    calls::add_parameter(module, pointer, argument_block);
    let mut host = Host::new(module);
    for function in crate::common::routines(module) {
        if let Some(op) = function.descendants().into_iter().find(|op| op.region_count() > 0) {
            return Err(op.failure("loops and branches must be lowered before qd-to-llvm"));
        }
        lanes::lower(function, module.has(super::CHEAP_MASKS));
        // Backwards, so that an access still sees the type of its buffer, and splitting a block moves few ops.
        for op in function.descendants().into_iter().rev() {
            lower(op, &mut host)?;
        }
        for value in function.blocks().flat_map(Block::arguments).filter(|value| value.ty().memory_kind().is_some()) {
            value.set_type(pointer);
        }
        function.set_signature(&function.type_attr("function_type").results());
    }
    Ok(())
}

fn lower<'c>(op: Op<'c>, host: &mut Host<'c>) -> PassResult<'c> {
    let b = Builder::before(op);
    let results = match op.name() {
        "qd.slot" => vec![slot(b, op, op.int("slot") as usize, op.result(0).ty())],
        "qd.scratch" => {
            let start = slot(b, op, arguments::SCRATCH, b.context().pointer());
            vec![address(b, start, b.i64(op.int("offset")), b.context().int(8))]
        }
        "qd.local" => vec![llvm::variable(calls::at_start(function_of(op)), op, 0)],
        "qd.shared" if op.has(OFFSET) => {
            let start = host.call(b, qd_abi::blocks::SHARED, &[], &[b.context().pointer()]).result(0);
            vec![address(b, start, b.i64(op.int(OFFSET)), b.context().int(8))]
        }
        "qd.fence" => b.op("llvm.fence").int("ordering", access::SEQUENTIAL).build().results(),
        "qd.print" | "qd.assert" | "qd.poll" => {
            host.lower(op);
            return Ok(());
        }
        name => match Access::of(op) {
            Some(access) if access.memory().ty().memory_kind() == Some(MemoryKind::Buffer) => access::lower(access),
            Some(_) => return Err(op.failure("layouts must be lowered before accesses are lowered to LLVM")),
            None if name.starts_with("qd.") => return Err(op.failure(format!("{name} must be lowered earlier"))),
            None => return Ok(()),
        },
    };
    op.replace_with(&results);
    Ok(())
}

fn function_of(op: Op) -> Op {
    calls::enclosing_function(op).expect("an op outside any function")
}

fn argument_block(op: Op) -> Value {
    function_of(op).body(0).argument(0)
}

fn slot<'c>(b: Builder<'c>, user: Op<'c>, slot: usize, ty: Type<'c>) -> Value<'c> {
    let place = address(b, argument_block(user), b.i32(slot as i64), b.context().int(64));
    let ty = if ty.memory_kind().is_some() { b.context().pointer() } else { ty };
    b.op("llvm.load").operands(&[place]).flag("invariant", true).value(ty)
}

/// Room on the stack, reserved once when the function starts.
fn allocate<'c>(user: Op<'c>, element: Type<'c>, count: i64) -> Value<'c> {
    llvm::allocate(calls::at_start(function_of(user)), element, count, 0)
}
