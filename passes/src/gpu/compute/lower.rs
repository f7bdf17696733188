//! Lowers memory, fences and exits to the LLVM dialect. It runs after `convert-scf-to-cf`, as some of them branch.

use qd_dialect::{Access, Builder, Op, Pass, PassResult, Type, Value};

use crate::common::calls::at_start;
use crate::gpu::OFFSET;
use crate::llvm::{self, access, address, branch, generic, pointer_to};

/// The address spaces that both vendors number alike.
const GLOBAL: u32 = 1;
const SHARED: u32 = 3;

/// The block's shared memory, whose size the launch gives. A kernel's name ends in a digit, so none has this one.
const SHARED_MEMORY: &str = "shared_memory";

pub struct Vendor {
    pub stack_space: u32,
    /// LLVM's name for each [`Scope`](qd_dialect::Scope).
    pub scopes: [&'static str; 3],
    /// Attributes that let an atomic be one instruction.
    pub atomic_hints: &'static [&'static str],
}

pub fn run<'c>(module: Op<'c>, vendor: &Vendor) -> PassResult<'c> {
    let context = module.context();
    // The vendors' approximate forms hold over a part of their domains only: `pow` of a negative number would be NaN.
    crate::support::rounding::make_strict(module);
    for container in module.children("gpu.module") {
        if !container.find("qd.shared").is_empty() {
            declare_shared_memory(at_start(container));
        }
        for function in container.children("gpu.func") {
            let ops = function.descendants();
            if let Some(op) = ops.iter().find(|op| op.region_count() > 0) {
                return Err(op.failure("loops and branches must be lowered before memory is"));
            }
            // Accesses go first, as they need the types of their buffers, and backwards, so that a split moves few ops.
            for access in Access::all_in(function).into_iter().rev() {
                access.op.replace_with(&access::lower(access));
            }
            for op in function.descendants().into_iter().rev() {
                lower(op, function, vendor)?;
            }
            for op in function.find("llvm.atomicrmw") {
                op.set_attr("ordering", context.i64_attr(access::MONOTONIC));
                op.set_attr("syncscope", context.string(vendor.scopes[2]));
                vendor.atomic_hints.iter().for_each(|hint| op.set_attr(hint, context.unit()));
            }
            for op in function.find("llvm.cmpxchg") {
                op.set_attr("success_ordering", context.i64_attr(access::MONOTONIC));
                op.set_attr("failure_ordering", context.i64_attr(access::MONOTONIC));
                op.set_attr("syncscope", context.string(vendor.scopes[2]));
            }
        }
    }
    Ok(())
}

fn declare_shared_memory(b: Builder) {
    let context = b.context();
    b.op("llvm.mlir.global")
        .string("sym_name", SHARED_MEMORY)
        .attr("global_type", context.parse_type("!llvm.array<0 x i8>").attr())
        .attr("linkage", context.parse_attr("#llvm.linkage<external>"))
        .attr("addr_space", context.int(32).int_attr(SHARED.into()))
        .int("alignment", 16)
        .regions(1)
        .build();
}

fn lower<'c>(op: Op<'c>, function: Op<'c>, vendor: &Vendor) -> PassResult<'c> {
    let (b, context) = (Builder::before(op), op.context());
    let results = match op.name() {
        "qd.at_address" => {
            vec![generic(b, b.op("llvm.inttoptr").operands(&op.operands()).value(pointer_to(b, GLOBAL)))]
        }
        "qd.local" => vec![llvm::variable(at_start(function), op, vendor.stack_space)],
        "qd.shared" => {
            let start = b.op("llvm.mlir.addressof").attr("global_name", context.symbol(SHARED_MEMORY));
            vec![address(b, generic(b, start.value(pointer_to(b, SHARED))), b.i32(op.int(OFFSET)), context.int(8))]
        }
        "qd.fence" => fence(b, vendor.scopes[op.scope() as usize]).results(),
        "qd.exit" => {
            // The rest stays reachable until LLVM has it, as conversions pass over blocks that are not.
            let b = Builder::at_end(op.block(), op.location());
            let (rest, end) = (op.split_block(), function.region(0).add_block(&[]));
            b.append_to(end).emit("gpu.return", &[]);
            branch(b, b.bool(true), [(end, &[]), (rest, &[])]).results()
        }
        // The library's square root is only an estimate.
        "math.sqrt" => intrinsic(b, "llvm.sqrt", &op.operands(), &op.result_types()).results(),
        // This needs no library.
        "math.fma" => intrinsic(b, "llvm.fma", &op.operands(), &op.result_types()).results(),
        name if name.starts_with("qd.") => return Err(op.failure(format!("{name} must be lowered earlier"))),
        _ => return Ok(()),
    };
    op.replace_with(&results);
    Ok(())
}

pub fn fence<'c>(b: Builder<'c>, scope: &str) -> Op<'c> {
    b.op("llvm.fence").int("ordering", access::SEQUENTIAL).string("syncscope", scope).build()
}

/// A call of an intrinsic that has no op.
pub fn intrinsic<'c>(b: Builder<'c>, name: &str, operands: &[Value<'c>], results: &[Type<'c>]) -> Op<'c> {
    b.op("llvm.call_intrinsic")
        .string("intrin", name)
        .operands(operands)
        .attr("operandSegmentSizes", b.context().i32s(&[operands.len() as i32, 0]))
        .attr("op_bundle_sizes", b.context().i32s(&[]))
        .results(results)
        .build()
}

pub const UNWRAP: Pass =
    Pass::new("qd-unwrap-kernels", "Move the functions of the gpu.module to the top level", unwrap);

fn unwrap(module: Op) -> PassResult {
    for container in module.children("gpu.module") {
        container.body(0).ops().into_iter().for_each(|op| Builder::before(container).take(op));
        container.erase();
    }
    Ok(())
}
