//! Takes parallel loops out of the branches around them, so that each can become a task.
//!
//! ```mlir
//! scf.if %go_on {                          %x = scf.if %go_on { yield serial code } else { yield 0 }
//!   %x = serial code                =>     %end = select %go_on, %n, %zero
//!   qd.parallel (%i) = (%zero) to (%n)     qd.parallel (%i) = (%zero) to (%end)
//! }
//! ```
//!
//! The front end puts what follows an early `return` under such a branch. The pass runs after inlining, which shows the
//! loops of funcs.

use qd_dialect::OpKind::{QdLocal, QdParallel, QdShared, ScfIf};
use qd_dialect::{Block, Builder, Op, Pass, PassResult, Value, qd, scf};
use rustc_hash::FxHashSet;

use crate::support::invariants::EXITS_LOWERED;
use crate::support::schedule::top_level;

pub const PASS: Pass =
    Pass::new("qd-unnest-parallel", "Take parallel loops out of top-level branches", run).requiring(&[EXITS_LOWERED]);

fn run(module: Op) -> PassResult {
    for kernel in module.children_of_type::<qd::KernelOp>() {
        for branch in top_level(*kernel).into_iter().filter(|&op| leads_to_parallel(op)) {
            dissolve(branch, Builder::before(branch).bool(true));
        }
    }
    Ok(())
}

/// Whether it is a branch with nothing but further branches between it and a parallel loop.
fn leads_to_parallel(op: Op) -> bool {
    op.is(ScfIf) && op.blocks().flat_map(Block::ops).any(|inner| inner.is(QdParallel) || leads_to_parallel(inner))
}

/// Replaces a branch by the statements of both its sides. `is_reached` says whether the branch itself would have run.
fn dissolve<'c>(branch: Op<'c>, is_reached: Value<'c>) {
    let (b, condition) = (Builder::before(branch), branch.operand(0));
    for (side, is_taken) in branch.blocks().zip([condition, b.invert(condition)]) {
        let (runs, statements) = (b.and(is_reached, is_taken), side.statements());
        statements.iter().for_each(|&op| b.take(op));
        guard(statements, runs);
    }
    let yielded = |side: usize, position: usize| branch.body(side).terminator().operand(position);
    let choose = |position| b.select(condition, yielded(0, position), yielded(1, position));
    branch.replace_with(&(0..branch.result_count()).map(choose).collect::<Vec<_>>());
}

/// Makes statements take effect only if a condition holds, and leaves their parallel loops where they are.
fn guard<'c>(statements: Vec<Op<'c>>, runs: Value<'c>) {
    let mut serial = SerialRun::default();
    for op in statements {
        if let Some(parallel) = op.dyn_cast::<qd::ParallelOp>() {
            std::mem::take(&mut serial).enclose(runs);
            guard_loop(parallel, runs);
        } else if leads_to_parallel(op) {
            std::mem::take(&mut serial).enclose(runs);
            dissolve(op, runs);
        } else {
            serial.add(op);
        }
    }
    serial.enclose(runs);
}

fn guard_loop<'c>(parallel: qd::ParallelOp<'c>, runs: Value<'c>) {
    if parallel.cells().is_some() {
        // The bounds of a loop over the cells of a field have to stay the field's.
        let statements = parallel.body().statements();
        Builder::at_start_of(parallel).if_then(runs, |b| statements.into_iter().for_each(|op| b.take(op)));
    } else {
        let (lower, upper) = (parallel.lower(), parallel.upper());
        parallel.set_operand(lower.len(), Builder::before(parallel).select(runs, upper[0], lower[0]));
    }
}

/// Consecutive statements that go under one branch.
#[derive(Default)]
struct SerialRun<'c> {
    ops: Vec<Op<'c>>,
    results: FxHashSet<Value<'c>>,
}

impl<'c> SerialRun<'c> {
    /// What is harmless stays outside: memory cannot be the result of a branch, and bounds that depend on parameters
    /// alone should go on doing so.
    fn add(&mut self, op: Op<'c>) {
        let is_harmless = matches!(op.kind(), QdLocal | QdShared) || (op.region_count() == 0 && op.is_speculatable());
        if !is_harmless || op.operands().iter().any(|operand| self.results.contains(operand)) {
            self.results.extend(op.results());
            self.ops.push(op);
        } else if let Some(&first) = self.ops.first() {
            Builder::before(first).take(op);
        }
    }

    /// A value that is used after the run is zero if the run is skipped.
    fn enclose(self, runs: Value<'c>) {
        let Some(&first) = self.ops.first() else { return };
        let b = Builder::before(first);
        let branch = b.open_if(runs, &[]);
        let (then, otherwise) = (b.append_to(branch.body(0)), b.append_to(branch.body(1)));
        self.ops.iter().for_each(|&op| then.take(op));

        let later_uses = |value: Value<'c>| {
            let uses: Vec<_> = value.uses().into_iter().filter(|(user, _)| !user.is_inside(*branch)).collect();
            (!uses.is_empty()).then_some((value, uses))
        };
        let (values, uses): (Vec<_>, Vec<_>) =
            self.ops.iter().flat_map(|op| op.results()).filter_map(later_uses).unzip();
        let types: Vec<_> = values.iter().map(|value| value.ty()).collect();
        scf::YieldOp::create(then, &values);
        scf::YieldOp::create(otherwise, &types.iter().map(|&ty| otherwise.int(ty, 0)).collect::<Vec<_>>());
        for (result, uses) in branch.extend(&[], &types).results().into_iter().zip(uses) {
            uses.into_iter().for_each(|(user, position)| user.set_operand(position, result));
        }
    }
}
