//! What the passes require of a kernel, and the form that they bring it into first.

use qd_dialect::OpKind::{ArithAddI, QdConcurrent, QdDispatch, QdLaunch, QdParallel, QdTask};
use qd_dialect::{Access, Block, Builder, Invariant, Op, Options, PassOption, PassResult, TypedOp, Value, qd, scf};
use rustc_hash::FxHashMap;

use super::shadows::{Shadows, has_shadows};
use super::variables::enclosing_parallel;
use super::{shuffles, strip};
use crate::support::invariants::{EXITS_LOWERED, INLINED, ROUNDING_DECIDED, STRUCTURED, VIEWS_LOWERED, first_illegal};

/// Rounding is among them so that a derived kernel computes the original's values bit for bit, and branches as it does.
pub const PRECONDITIONS: &[Invariant] =
    &[STRUCTURED, VIEWS_LOWERED, EXITS_LOWERED, INLINED, ROUNDING_DECIDED, NOT_SPLIT, SEQUENTIAL];

const NOT_SPLIT: Invariant = Invariant {
    statement: "kernels are not yet split into tasks",
    violation: |module| {
        // A parallel loop gets results only once it is in a task.
        let is_reduction = |op: Op| op.is(QdParallel) && op.result_count() > 0;
        first_illegal(module, |op| matches!(op.kind(), QdTask | QdDispatch | QdLaunch) || is_reduction(op))
    },
};

/// Branches that only read one array would all update its shadow.
const SEQUENTIAL: Invariant = Invariant {
    statement: "concurrent branches are put in order (qd-simplify-schedule=sequential=true)",
    violation: |module| first_illegal(module, |op| op.is(QdConcurrent)),
};

pub const NESTED: PassOption = PassOption {
    name: "nested",
    default: "false",
    summary: "Keep the ops that steer differentiation, as the result is differentiated again",
};

/// Prepares each kernel and has `derive` change it in place, unless no array takes part.
pub fn each_kernel<'c>(
    module: Op<'c>,
    options: &Options<'_, 'c>,
    derive: impl Fn(qd::KernelOp<'c>, Shadows<'c>) -> PassResult<'c>,
) -> PassResult<'c> {
    if has_shadows(module) {
        for kernel in module.children_of_type() {
            prepare(kernel)?;
            derive(kernel, Shadows::of(kernel)?)?;
            shuffles::lower(kernel);
        }
    }
    if options.get(&NESTED)? { Ok(()) } else { strip::run(module) }
}

pub fn prepare(kernel: qd::KernelOp) -> PassResult {
    refuse_opaque_ops(kernel)?;
    shuffles::raise(kernel);
    hoist_gets(kernel);
    // Such an op stands for one array, however often it runs.
    for shared in kernel.find_all::<qd::SharedOp>().into_iter().rev() {
        let body = enclosing_parallel(*shared).map_or(kernel.body(), |parallel| parallel.body());
        if body != shared.block() {
            Builder::before(shared).prepend_to(body).take(shared);
        }
    }
    kernel.find_all().into_iter().for_each(detach_loads);
    Ok(())
}

/// Refuses the ops that move values where no derivative can follow.
fn refuse_opaque_ops(kernel: qd::KernelOp) -> PassResult {
    for op in kernel.descendants() {
        return Err(op.failure(match op.typed() {
            TypedOp::FuncCall(_) => "a recursive function cannot be differentiated; write it as a loop",
            TypedOp::ScfFor(counted) if counted.step().as_int() != Some(1) => {
                "a loop must count by one to be differentiated"
            }
            _ => continue,
        }));
    }
    Ok(())
}

/// Leaves one `qd.get` for each symbol, at the start, so that one value stands for each array.
fn hoist_gets(kernel: qd::KernelOp) {
    let mut hoisted = FxHashMap::default();
    for get in kernel.find_all::<qd::GetOp>() {
        let hoist = || qd::GetOp::create(Builder::at_start_of(kernel), get.result().ty(), get.symbol()).result();
        get.replace_with(&[*hoisted.entry(get.symbol()).or_insert_with(hoist)]);
    }
}

/// Turns a `qd.stop_grad` into a `qd.detach` after each read that it covers.
fn detach_loads(stop: qd::StopGradOp) {
    let is_covered = |access: &Access| {
        let mut outwards = access.op.self_and_ancestors().take_while(|op| op.parent().is_some());
        outwards.any(|op| op.block() == stop.block())
    };
    let accesses = stop.memory().uses().into_iter().filter_map(|(user, _)| Access::of(user));
    for access in accesses.filter(is_covered) {
        let Some(value) = access.op.results().pop().filter(|value| value.ty().is_float()) else { continue };
        let users = value.uses();
        let detached = qd::DetachOp::create(Builder::after(access.op), value.ty(), value).result();
        users.into_iter().for_each(|(user, position)| user.set_operand(position, detached));
    }
    stop.erase();
}

/// Moves all the work of an `scf.while` into its body, and counts its iterations in a new first value.
///
/// The loop then differs from an `scf.for` only in how it ends. It carries the count, whether it goes on, the values
/// that it carried before, and its results.
pub fn count_iterations<'c>(op: scf::WhileOp<'c>) {
    let b = Builder::before(op);
    let state = 2..2 + op.inits().len();
    let results: Vec<_> = op.result_types().into_iter().map(|ty| b.int(ty, 0)).collect();
    let initial = [&[b.i64(0), b.bool(true)], &op.inits()[..], &results].concat();
    let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
    let iteration = |b: Builder<'c>, carried: &[Value<'c>]| {
        let tested = inline_block(b, op.before(), &carried[state.clone()]);
        let (goes_on, passed) = (tested[0], &tested[1..]);
        let next = b.when(goes_on, &carried[state.clone()], |b| inline_block(b, op.after(), passed));
        [&[b.apply_int(ArithAddI, carried[0], 1), goes_on], &next[..], passed].concat()
    };
    let finals = b.while_loop(&initial, &types, |_, carried| (carried[1], carried.to_vec()), iteration);
    op.replace_with(&finals[state.end..]);
}

/// Moves a block's statements to the builder, and returns the operands of its terminator.
fn inline_block<'c>(b: Builder<'c>, block: Block<'c>, arguments: &[Value<'c>]) -> Vec<Value<'c>> {
    block.arguments().into_iter().zip(arguments).for_each(|(old, &new)| old.replace_uses(new));
    b.splice(block)
}
