//! Lets each worker thread add to a copy of its own, where a parallel loop scatters sums.
//!
//! ```mlir
//! qd.task {                                  qd.task attributes {copies = [#qd.copy<slot = 3, bytes = 1024, ...>]} {
//!   %grid = qd.get @grid                =>     %grid = qd.get @grid copy 0
//!   qd.parallel (%p) ... {                     qd.parallel (%p) ... {
//!     qd.atomic add %mass, %grid[%cell]          qd.atomic add %mass, %grid[%cell]    // later made plain
//! ```
//!
//! The task must do nothing with such a memory but add to it, and not look at the old values. Then no iteration can tell
//! whether the others' terms have arrived, and they can wait in the copies until the task ends. At each launch the runtime
//! decides whether the copies are worth merging. If not, one worker runs the task on the originals.

use qd_dialect::OpKind::{FuncCall, QdVolatileLoad};
use qd_dialect::{Access, Op, Pass, PassResult, Update, Value, qd};

use super::cost;
use crate::analysis::alias::{Alias, alias};
use crate::analysis::tree::{Field, Fields};
use crate::support::invariants::{EXITS_LOWERED, VIEWS_LOWERED};
use crate::support::overlap::assume_disjoint;
use crate::support::target;

pub const PASS: Pass =
    Pass::new("qd-privatise-scatters", "Give each worker thread its own copy of what a loop adds to", run)
        .requiring(&[VIEWS_LOWERED, EXITS_LOWERED]);

/// Copies of fields up to this size are sure to be cheap, as they stay in a last-level cache.
const SMALL_BYTES: i64 = 8 << 20;
/// With such copies, atomics need only slow a loop by this factor. It is a guess at what merging costs in the worst case.
const LEAST_SLOWDOWN: f64 = 1.5;

fn run(module: Op) -> PassResult {
    let workers = target::cpu(module).workers;
    if workers < 2 {
        return Ok(());
    }
    let fields = Fields::read(module)?;
    for task in module.find_all::<qd::TaskOp>() {
        let Some(parallel) = task.children_of_type::<qd::ParallelOp>().pop() else { continue };
        let targets = scatter_targets(task);
        let Some(copies) = targets.iter().map(|&get| describe(get, &fields)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        // Copies that turn out too large leave the task to one worker, which must then still beat the atomics.
        let is_small = copies.iter().all(|copy| copy.bytes > 0)
            && copies.iter().map(|copy| copy.bytes).sum::<i64>() <= SMALL_BYTES;
        let least = if is_small { LEAST_SLOWDOWN } else { workers as f64 };
        let pays = || cost::slowdown_by_atomics(parallel).is_some_and(|slowdown| slowdown > least);
        if !copies.is_empty() && pays() && are_only_added_to(task, &targets) {
            parallel.remark("each thread adds to a copy of its own");
            targets.iter().zip(0..).for_each(|(get, number)| _ = get.set_copy(Some(number)));
            task.set_copies(Some(&copies));
        }
    }
    Ok(())
}

fn is_blind_addition(access: Access) -> bool {
    access.update() == Some(Update::Add) && !access.op.result(0).is_used()
}

/// The memories of a task's atomics. None unless every one can be copied, as all atomics of the task will become plain.
fn scatter_targets(task: qd::TaskOp) -> Vec<qd::GetOp> {
    let mut targets = Vec::new();
    for atomic in Access::all_in(task).into_iter().filter(|access| access.is_atomic()) {
        let Some(get) = atomic.memory().defining_op::<qd::GetOp>() else { return Vec::new() };
        if !targets.contains(&get) {
            targets.push(get);
        }
    }
    // A callee's accesses are out of sight, and a thread that waits for another could not see its copy.
    if task.contains(FuncCall) || task.contains(QdVolatileLoad) || task.holds_simt() { Vec::new() } else { targets }
}

fn are_only_added_to<'c>(task: qd::TaskOp<'c>, targets: &[qd::GetOp<'c>]) -> bool {
    let is_own_use = |memory: Value<'c>| {
        memory
            .uses()
            .into_iter()
            .all(|(user, _)| Access::of(user).map_or(user.dyn_cast::<qd::ExtentOp>().is_some(), is_blind_addition))
    };
    if !targets.iter().all(|get| is_own_use(get.result())) {
        return false;
    }
    let memories: Vec<_> = Access::all_in(task).into_iter().map(Access::memory).collect();
    let worst = |get: &qd::GetOp<'c>| {
        memories.iter().filter(|&&other| other != get.result()).map(|&other| alias(get.result(), other)).max()
    };
    match targets.iter().filter_map(worst).max().unwrap_or(Alias::Never) {
        Alias::Never => true,
        Alias::IfArgumentsOverlap => assume_disjoint(*task),
        Alias::Possibly => false,
    }
}

/// Where a packed array or a dense field is, if the runtime can add up its scalars.
fn describe(get: qd::GetOp, fields: &Fields) -> Option<qd::CopyAttr> {
    let ty = get.result().ty();
    let (slot, offset, bytes) = match fields.get(get.symbol()) {
        Some(field) => {
            byte_range(field, ty.bytes()).map(|(first, end)| (field.tree().slot as i64, first, end - first))?
        }
        None => {
            let params = get.module().children_of_type::<qd::ParamOp>();
            (params.into_iter().find(|param| param.sym_name() == get.symbol() && !param.strided())?.slot(), 0, 0)
        }
    };
    (ty.bits() >= 32).then(|| qd::CopyAttr { slot, offset, bytes, bits: ty.bits().into(), is_float: ty.is_float() })
}

/// The first byte of a field in its tree, and the one past its last. Other fields may lie between.
fn byte_range(field: &Field, scalar_bytes: i64) -> Option<(i64, i64)> {
    let (mut first, mut end) = (i64::MAX, 0);
    for path in &field.components {
        let placement = path.placement()?;
        let reach: i64 = placement.dimensions.iter().map(|dimension| (dimension.size - 1) * dimension.stride).sum();
        (first, end) = (first.min(placement.offset), end.max(placement.offset + reach + scalar_bytes));
    }
    (first < end && !field.shape.contains(&0)).then_some((first, end))
}
