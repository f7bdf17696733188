//! Lowers the `qd` ops that remain to the LLVM dialect. It runs after `convert-scf-to-cf`, as some of them branch.
//!
//! ```mlir
//! func.func @k.0(%begin: i64, %end: i64) {         func.func @k.0(%arguments: !llvm.ptr, %begin: i64, %end: i64) {
//!   %a = qd.slot 3 : !qd.buffer<?xf32>       =>      %slot = llvm.getelementptr %arguments[3]
//!   %x = qd.load %a[%i]                              %a = llvm.load %slot invariant
//!                                                    %place = llvm.getelementptr %a[%i]
//!                                                    %x = llvm.load %place
//! ```
//!
//! Every function gains a first parameter, the argument block, and buffers become pointers. The `qd.kernel` goes, as it
//! is the host's program and not code.

mod frame;
mod gather;
mod groups;
mod interleave;
mod lanes;
mod reductions;
mod runtime;

use qd_abi::arguments;
use qd_dialect::{Access, Block, Builder, Invariant, MemoryKind, Op, OpKind, Pass, PassResult, TypedOp, keys, qd};

use crate::llvm::{self, access, address};
use crate::support::invariants::first_illegal;
use crate::support::{calls, schedule, target};
use frame::{argument_block, prologue, slot};
use runtime::Runtime;

pub const PASS: Pass =
    Pass::new("qd-to-llvm", "Lower the remaining qd ops to the LLVM dialect", run).requiring(&[CALLS_IN_FUNCTIONS]);

const CALLS_IN_FUNCTIONS: Invariant = Invariant {
    statement: "every call is in a function (qd-outline-tasks)",
    violation: |module| first_illegal(module, |op| op.is(OpKind::FuncCall) && !calls::is_in_function(op)),
};

fn run(module: Op) -> PassResult {
    let (pointer, cheap_masks) = (module.context().pointer(), target::cpu(module).cheap_masks);
    for kernel in module.children_of_type::<qd::KernelOp>() {
        if let Some(op) = schedule::top_level(*kernel).into_iter().find(|op| !op.is(OpKind::QdDispatch)) {
            return Err(op.failure("tasks must be outlined before they are lowered to LLVM"));
        }
        kernel.erase();
    }
    calls::add_parameter(module, pointer, argument_block);
    let mut runtime = Runtime::new(module);
    for function in calls::definitions(module) {
        if let Some(op) = function.descendants().into_iter().find(|op| op.region_count() > 0) {
            return Err(op.failure("loops and branches must be lowered before qd-to-llvm"));
        }
        lanes::lower(*function, cheap_masks);
        reductions::lower(*function);
        // Backwards, so that an access still sees the type of its buffer, and splitting a block moves few ops.
        for op in function.descendants().into_iter().rev() {
            lower(op, &mut runtime)?;
        }
        for value in function.blocks().flat_map(Block::arguments).filter(|value| value.ty().memory_kind().is_some()) {
            value.set_type(pointer);
        }
        function.remove(keys::EXCLUSIVE);
        function.set_signature(&function.return_types());
    }
    // Upstream's tools, such as `mlir-translate`, could not parse it.
    module.remove(keys::CPU);
    Ok(())
}

fn lower<'c>(op: Op<'c>, runtime: &mut Runtime<'c>) -> PassResult<'c> {
    let (b, context) = (Builder::before(op), op.context());
    let at_byte = |start, offset| vec![address(b, start, b.i64(offset), context.int(8))];
    let results = match op.typed() {
        TypedOp::QdSlot(read) => vec![slot(b, op, read.slot(), read.result().ty())],
        TypedOp::QdPrivateCopy(copy) => vec![slot(b, op, -1 - copy.number(), copy.result().ty())],
        TypedOp::QdScratch(scratch) => {
            at_byte(slot(b, op, arguments::SCRATCH as i64, context.pointer()), scratch.offset())
        }
        TypedOp::QdLocal(_) => vec![llvm::variable(prologue(op), op, 0)],
        TypedOp::QdShared(shared) if let Some(offset) = shared.offset() => {
            at_byte(runtime.call(b, qd_abi::blocks::SHARED, &[], &[context.pointer()]).result(0), offset)
        }
        TypedOp::QdFence(_) => b.op("llvm.fence").int("ordering", access::SEQUENTIAL).build().results(),
        TypedOp::QdClock(_) => runtime.call(b, qd_abi::control::CLOCK, &[], &op.result_types()).results(),
        TypedOp::QdPrint(_) | TypedOp::QdAssert(_) | TypedOp::QdPoll(_) => {
            runtime.build_call_for(op);
            Vec::new()
        }
        _ => match Access::of(op) {
            Some(access) if access.memory().ty().memory_kind() == Some(MemoryKind::Buffer) => access::lower(access),
            Some(_) => return Err(op.failure("layouts must be lowered before accesses are lowered to LLVM")),
            None if op.kind().dialect() == "qd" => {
                return Err(op.failure(format!("{} must be lowered earlier", op.name())));
            }
            None => return Ok(()),
        },
    };
    op.replace_with(&results);
    Ok(())
}
