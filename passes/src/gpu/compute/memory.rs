//! Lowers memory, fences and exits to the LLVM dialect, for either vendor.
//!
//! ```mlir
//! %a = qd.at_address %address                  %a = llvm.addrspacecast (llvm.inttoptr %address : !llvm.ptr<1>)
//! %tile = qd.shared at 64                =>    %tile = llvm.getelementptr @shared_memory[64]
//! %old = qd.atomic add %x, %a[%i]              %old = llvm.atomicrmw fadd ... syncscope("device") monotonic
//! ```
//!
//! It runs after `convert-scf-to-cf`, as an exit and an atomic multiplication become branches.

use qd_dialect::OpKind::QdShared;
use qd_dialect::{Access, Builder, Invariant, Op, Pass, PassResult, Scope, Type, TypedOp, Value};

use crate::gpu::invariants::{SHARED_MEMORY_PLACED, TARGET_TAKES_AMDGCN, TARGET_TAKES_PTX};
use crate::llvm::{self, access, address, branch, generic};
use crate::support::invariants::{LAYOUTS_LOWERED, TASKS_OUTLINED, first_illegal};
use crate::support::rounding;

pub const TO_NVVM: Pass =
    Pass::new("qd-memory-to-nvvm", "Lower memory, fences and exits to the LLVM dialect, for CUDA", |module| {
        run(module, &NVIDIA)
    })
    .requiring(&[TARGET_TAKES_PTX, LAYOUTS_LOWERED, TASKS_OUTLINED, SHARED_MEMORY_PLACED, REGIONS_LOWERED])
    .creating("nvvm");

pub const TO_ROCDL: Pass =
    Pass::new("qd-memory-to-rocdl", "Lower memory, fences and exits to the LLVM dialect, for AMD", |module| {
        run(module, &AMD)
    })
    .requiring(&[TARGET_TAKES_AMDGCN, LAYOUTS_LOWERED, TASKS_OUTLINED, SHARED_MEMORY_PLACED, REGIONS_LOWERED])
    .creating("rocdl");

const REGIONS_LOWERED: Invariant = Invariant {
    statement: "loops and conditionals are branches (convert-scf-to-cf)",
    violation: |module| {
        let first_with_region = |function| first_illegal(function, |op| op.region_count() > 0);
        module.find_foreign("gpu.func").into_iter().find_map(first_with_region)
    },
};

/// The address spaces that both vendors number alike.
const GLOBAL: u32 = 1;
const SHARED: u32 = 3;

/// The block's shared memory, whose size the launch gives. A kernel's name ends in a digit, so none has this one.
const SHARED_MEMORY: &str = "shared_memory";

pub struct Vendor {
    stack_space: u32,
    /// LLVM's name for each [`Scope`].
    scopes: [&'static str; 3],
    /// Attributes that let an atomic be one instruction.
    atomic_hints: &'static [&'static str],
    /// The intrinsic that reads a clock of 64 bits.
    clock: &'static str,
}

const NVIDIA: Vendor =
    Vendor { stack_space: 0, scopes: ["block", "block", "device"], atomic_hints: &[], clock: "llvm.readcyclecounter" };

pub const AMD: Vendor = Vendor {
    stack_space: 5,
    scopes: ["wavefront", "workgroup", "agent"],
    atomic_hints: &["rocdl.no_fine_grained_memory", "rocdl.no_remote_memory", "rocdl.ignore_denormal_mode"],
    // On RDNA the counter of cycles has only 20 bits.
    clock: "llvm.readsteadycounter",
};

impl Vendor {
    pub fn fence<'c>(&self, b: Builder<'c>, scope: Scope) -> Op<'c> {
        b.op("llvm.fence").int("ordering", access::SEQUENTIAL).string("syncscope", self.scopes[scope as usize]).build()
    }

    /// On a GPU an atomic orders no other access, as kernels have fences for that, and the host does not watch it.
    fn relax_atomics(&self, function: Op) {
        let context = function.context();
        let (relaxed, device) =
            (context.i64_attr(access::MONOTONIC), context.string(self.scopes[Scope::Device as usize]));
        for op in function.find_foreign("llvm.atomicrmw") {
            op.set_attr("ordering", relaxed);
            op.set_attr("syncscope", device);
            self.atomic_hints.iter().for_each(|hint| op.set_attr(hint, context.unit()));
        }
        for op in function.find_foreign("llvm.cmpxchg") {
            op.set_attr("success_ordering", relaxed);
            op.set_attr("failure_ordering", relaxed);
            op.set_attr("syncscope", device);
        }
    }
}

fn run<'c>(module: Op<'c>, vendor: &Vendor) -> PassResult<'c> {
    // The vendors' approximate forms hold over a part of their domains only: `pow` of a negative number would be NaN.
    rounding::make_strict(module);
    for container in module.find_foreign("gpu.module").into_iter().filter(|container| container.contains(QdShared)) {
        declare_shared_memory(Builder::at_start_of(container));
    }
    for function in module.find_foreign("gpu.func") {
        // Accesses go first, as they need the types of their buffers, and backwards, so that a split moves few ops.
        for access in Access::all_in(function).into_iter().rev() {
            access.op.replace_with(&access::lower(access));
        }
        for op in function.descendants().into_iter().rev() {
            lower(op, function, vendor)?;
        }
        vendor.relax_atomics(function);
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
    let results = match op.typed() {
        TypedOp::QdAtAddress(buffer) => {
            vec![generic(b, b.op("llvm.inttoptr").operands(&[buffer.address()]).value(context.pointer_in(GLOBAL)))]
        }
        TypedOp::QdLocal(_) => vec![llvm::variable(Builder::at_start_of(function), op, vendor.stack_space)],
        TypedOp::QdShared(array) => {
            let start = b.op("llvm.mlir.addressof").attr("global_name", context.symbol(SHARED_MEMORY));
            let start = generic(b, start.value(context.pointer_in(SHARED)));
            vec![address(b, start, b.i32(array.offset().expect("a precondition")), context.int(8))]
        }
        TypedOp::QdFence(fence) => vendor.fence(b, fence.scope()).results(),
        TypedOp::QdClock(_) => intrinsic(b, vendor.clock, &[], &op.result_types()).results(),
        TypedOp::QdExit(_) => exit(op, function).results(),
        // The library's square root is only an estimate.
        TypedOp::MathSqrt(_) => intrinsic(b, "llvm.sqrt", &op.operands(), &op.result_types()).results(),
        // This needs no library.
        TypedOp::MathFma(_) => intrinsic(b, "llvm.fma", &op.operands(), &op.result_types()).results(),
        _ if op.kind().dialect() == "qd" => return Err(op.failure(format!("{} must be lowered earlier", op.name()))),
        _ => return Ok(()),
    };
    op.replace_with(&results);
    Ok(())
}

/// Branches to a return. What follows stays reachable until LLVM has it, as conversions pass over blocks that are not.
fn exit<'c>(op: Op<'c>, function: Op<'c>) -> Op<'c> {
    let b = Builder::at_end(op.block(), op.location());
    let (rest, end) = (op.split_block(), function.region(0).add_block(&[]));
    b.append_to(end).emit("gpu.return", &[]);
    branch(b, b.bool(true), [(end, &[]), (rest, &[])])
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
