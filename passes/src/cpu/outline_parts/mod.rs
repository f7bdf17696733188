//! Moves runs of ops out of a large task into functions of their own, its parts, so that no function is large.
//!
//! ```mlir
//! func.func @k.0(%begin: i64, %end: i64) {        func.func @k.0.part.0(%frame: !llvm.ptr) {
//!   %x = ...                                        %x = ...
//!   // thousands of ops                     =>      llvm.store %x, %frame
//!   use %x                                        }
//! }                                               func.func @k.0(%begin: i64, %end: i64) {
//!                                                   %frame = llvm.alloca
//!                                                   func.call @k.0.part.0(%frame)
//!                                                   %x = llvm.load %frame
//!                                                   use %x
//!                                                 }
//! ```
//!
//! LLVM's instruction selection, schedulers and register allocator take more than linear time in the size of a block or
//! a function. With parts of a bounded size the whole is linear. Each part is also compiled on any thread, and cached.
//!
//! Inner blocks are cut first, and only if they are too large themselves. So a loop that fits in a part stays whole.

mod frame;

use qd_dialect::{Block, Builder, Op, OpKind, Options, Pass, PassOption, PassResult, Value, func, qd};
use rustc_hash::FxHashSet;

use crate::support::invariants::{PARALLEL_LOOPS_LOWERED, TASKS_OUTLINED};
use crate::support::{calls, target};
use frame::{Part, is_rematerialised};

/// Each instruction of a function this large takes LLVM about half as long again as one of a small function does.
/// Smaller parts would cut the loops of large simulators, such as the material point method's.
const LIMIT: PassOption =
    PassOption { name: "limit", default: "2000", summary: "About how many instructions a function may have" };

/// A call, and the poll that follows it.
const CALL_SIZE: usize = 6;

pub const PASS: Pass = Pass::with_options("qd-outline-parts", "Cut large tasks into several functions", &[LIMIT], run)
    .requiring(&[TASKS_OUTLINED, PARALLEL_LOOPS_LOWERED]);

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let (functions, limit) = (calls::functions(module), options.get(&LIMIT)?);
    let vector_bits = (target::cpu(module).vector_bits as usize).max(128);
    let dispatches = module.children_of_type::<qd::KernelOp>().into_iter().flat_map(|kernel| kernel.find_all());
    for task in dispatches.filter_map(|dispatch: qd::DispatchOp| functions.get(dispatch.run()).copied()) {
        let mut cutter = Cutter { task, limit, vector_bits, parts: Vec::new() };
        cutter.cut(task.entry());
        if !cutter.parts.is_empty() {
            frame::connect(task, &cutter.parts)?;
        }
    }
    Ok(())
}

/// Moves ops into parts. They still use each other's values afterwards, until [`frame::connect`] has run.
struct Cutter<'c> {
    task: func::FuncOp<'c>,
    limit: usize,
    vector_bits: usize,
    /// Each comes before the part that calls it.
    parts: Vec<Part<'c>>,
}

impl<'c> Cutter<'c> {
    /// Returns the size of what is left of the block.
    fn cut(&mut self, block: Block<'c>) -> usize {
        let (mut run, mut run_size, mut left) = (Vec::new(), 0, 0);
        for op in block.statements() {
            let size = self.own_size(op) + op.blocks().map(|inner| self.cut(inner)).sum::<usize>();
            // A short run is not worth a call, and goes with the next op however large that is.
            if run_size + size > self.limit && run_size > self.limit / 4 {
                self.outline(&std::mem::take(&mut run), op);
                (run_size, left) = (0, left + CALL_SIZE);
            }
            run.push(op);
            run_size += size;
        }
        // The last run stays, unless it would let a nest of blocks grow without bound.
        if run_size > self.limit + self.limit / 2 && block != self.task.entry() {
            self.outline(&run, block.terminator());
            return left + CALL_SIZE;
        }
        left + run_size
    }

    /// About how many instructions an op becomes, without those in its regions.
    fn own_size(&self, op: Op<'c>) -> usize {
        let registers =
            |value: Value| (value.ty().lanes().unwrap_or(1) * value.ty().bits() as usize).div_ceil(self.vector_bits);
        let numbers = op.operands().into_iter().chain(op.results()).filter(|value| value.ty().lanes().is_some());
        let widest = numbers.map(registers).max().unwrap_or(1);
        match op.kind() {
            _ if is_rematerialised(op) => 0,
            // A branch or a call, and an address, a conversion and a store for each value of the message.
            OpKind::QdPrint | OpKind::QdAssert => 8 + 3 * op.operand_count(),
            _ if op.region_count() > 0 => 4 + op.result_count() * widest,
            // An address too.
            _ if !op.is_pure() => 2 * widest,
            _ => widest,
        }
    }

    /// Replaces consecutive ops, which end before `next`, by a call.
    fn outline(&mut self, run: &[Op<'c>], next: Op<'c>) {
        let name = calls::name_of_part(self.task.sym_name(), self.parts.len());
        let outside = Builder::before(self.task).located(run[0].location());
        let function = outside.function(&name, &[next.context().pointer()], &[], true);
        let (inside, members) = (outside.append_to(function.entry()), run.iter().copied().collect());
        let moved: Vec<_> = run.iter().copied().filter(|&op| !outlives(op, &members)).collect();
        moved.into_iter().for_each(|op| inside.take(op));
        func::ReturnOp::create(inside, &[]);
        self.parts
            .push(Part { function, call: Builder::before(next).located(outside.location()).call(&name, &[], &[]) });
    }
}

/// Whether an op of a run allocates memory that may be used after the run. It must stay in the caller's frame.
fn outlives<'c>(op: Op<'c>, run: &FxHashSet<Op<'c>>) -> bool {
    let is_within = |user: Op<'c>| {
        let passes_it_on = user.results().iter().any(|result| result.ty().memory_kind().is_some());
        !passes_it_on && user.self_and_ancestors().any(|holder| run.contains(&holder))
    };
    op.is(OpKind::QdLocal) && !op.result(0).uses().into_iter().all(|(user, _)| is_within(user))
}
