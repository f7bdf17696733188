//! The two halves of a launch on a tape: the kernel that logs what it destroys, and the gradient that reads the log.
//!
//! ```mlir
//! // the kernel                 // qd-record-forward             // qd-record-gradient
//! %a = qd.load %x[%i]           %a = qd.load %x[%i]              %a = qd.load %log[%at + %i]
//! %b = math.sin %a              qd.store %a, %log[%at + %i]      %db = qd.atomic exchange 0, %dx[%i]
//! qd.store %b, %x[%i]           %b = math.sin %a                 %da = %db * math.cos %a
//!                               qd.store %b, %x[%i]              qd.atomic add %da, %dx[%i]
//! ```
//!
//! The gradient runs on the arrays as the launch left them, and reads again what the launch did not overwrite. A value
//! is logged only if it is [`unrepeatable`] and a trial run of reverse mode asks for it. Both passes take the same steps
//! up to there, so they agree on the layout of the [`log`].

mod log;
mod unrepeatable;

use qd_dialect::{Access, Builder, Mapping, Op, Options, Pass, PassOption, PassResult, Update, Value, keys, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::Activity;
use super::prepare::PRECONDITIONS;
use super::shadows::{Shadows, has_shadows};
use super::variables::{enclosing_parallel, is_local};
use super::{hazards, reverse, shuffles, strip, updates};
use crate::analysis::alias::LOG_AFTER_TAPE;
use log::Log;
use unrepeatable::Changes;
pub use unrepeatable::altered_field;

const REPEATABLE: PassOption = PassOption {
    name: "repeatable",
    default: "false",
    summary: "Make loops serial whose results depend on the order of their atomics",
};

pub const FORWARD: Pass = Pass::with_options(
    "qd-record-forward",
    "Have each kernel log the values that its gradient cannot compute again",
    &[REPEATABLE],
    run_forward,
)
.requiring(PRECONDITIONS);

pub const GRADIENT: Pass = Pass::with_options(
    "qd-record-gradient",
    "Replace each kernel by the gradient that reads its log",
    &[REPEATABLE],
    run_gradient,
)
.requiring(PRECONDITIONS);

fn run_forward<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    for kernel in module.children_of_type() {
        if let Some(log) = plan(kernel, options)? {
            log.write();
        }
        shuffles::lower(kernel);
    }
    strip::run(module)
}

fn run_gradient<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    for kernel in module.children_of_type() {
        match plan(kernel, options)? {
            Some(log) => _ = reverse::replace_by_gradient(kernel, log.read())?,
            None => reverse::clear(kernel),
        }
    }
    strip::run(module)
}

/// Prepares a kernel, and lays out its log. `None` if no array takes part.
fn plan<'c>(kernel: qd::KernelOp<'c>, options: &Options<'_, 'c>) -> PassResult<'c, Option<Log<'c>>> {
    if options.get(&REPEATABLE)? {
        updates::fix_order(kernel)?;
    }
    if !has_shadows(kernel.module()) {
        return Ok(None);
    }
    reverse::prepare(kernel)?;
    settle_updates(kernel)?;
    let (changes, activity) = (Changes::of(kernel)?, Activity::of(kernel, &Shadows::of(kernel)?));
    changes.refuse_deactivation(kernel, &activity)?;
    let Trial { needed, logged, busy } = Trial::run(kernel, &changes.unrepeatable())?;
    let matters = |load: Op<'c>| needed.contains(&load) || activity.active.contains(&load.result(0));
    hazards::refuse_exchanges(kernel, |load| matters(load) && !hazards::may_be_apart(load))?;

    let mut listed = kernel.find_all::<qd::ParallelOp>();
    listed.retain(|&visit| {
        let has_records = || logged.iter().any(|value| value.is_inside(*visit));
        visit.cells().is_some() && busy.contains(&*visit) && (changes.alters_cells_of(visit) || has_records())
    });
    if let Some(visit) = listed.iter().find(|visit| visit.holds_simt()) {
        return Err(visit.failure("threads that work together cannot be recorded in a loop over sparse cells"));
    }
    let slot = kernel.module().get(keys::TAPE_SLOT);
    let slot =
        slot.ok_or_else(|| kernel.failure("a recorded kernel may need a log, and the module has no qd.tape_slot"))?;
    Ok(Some(Log::new(kernel, slot as usize + LOG_AFTER_TAPE, logged, &listed)))
}

/// Leaves only those updates of active memory whose adjoint does not depend on their order.
fn settle_updates(kernel: qd::KernelOp) -> PassResult {
    let active = Activity::of(kernel, &Shadows::of(kernel)?).active;
    let contended = updates::settle(kernel, &active, |update| match update.update() {
        _ if active.contains(&update.op.result(0)) => false,
        Some(Update::Mul) => !active.contains(&update.values()[0]),
        Some(Update::Min | Update::Max) => has_visible_extreme(kernel, update),
        _ => true,
    });
    // The winner of a `min` or a `max` is known by what the loop leaves, which later code may overwrite.
    for update in contended {
        if matches!(update.update(), Some(Update::Min | Update::Max)) && updates::has_fixed_place(update) {
            let parallel = enclosing_parallel(update.op).expect("it is contended");
            Builder::after(parallel).load(update.memory(), &update.indices());
        }
    }
    Ok(())
}

/// Whether the gradient can see what a contended `min` or `max` leaves: after its loop, or else after the launch.
fn has_visible_extreme<'c>(kernel: qd::KernelOp<'c>, update: Access<'c>) -> bool {
    let parallel = *enclosing_parallel(update.op).expect("it is contended");
    let is_alike = |other: Access<'c>| other.memory() != update.memory() || other.update() == update.update();
    let is_final = || {
        let later =
            parallel.following().into_iter().flat_map(|op| Access::of(op).into_iter().chain(Access::all_in(op)));
        !is_local(update.memory())
            && kernel.module().has(keys::DISJOINT)
            && later.filter(|other| other.writes()).all(is_alike)
    };
    Access::all_in(parallel).into_iter().all(is_alike) && (updates::has_fixed_place(update) || is_final())
}

/// What reverse mode asks of a kernel.
struct Trial<'c> {
    /// The accesses whose values it needs, from the log or from their arrays.
    needed: FxHashSet<Op<'c>>,
    /// In program order.
    logged: Vec<Value<'c>>,
    /// The ops that have an adjoint, or hold one that has.
    busy: FxHashSet<Op<'c>>,
}

impl<'c> Trial<'c> {
    /// Differentiates a copy, in which constants stand in for the unrepeatable values.
    fn run(kernel: qd::KernelOp<'c>, unrepeatable: &[Value<'c>]) -> PassResult<'c, Self> {
        let mut mapping = Mapping::default();
        let copy = mapping.clone_op(Builder::before(kernel), *kernel);
        let originals: FxHashMap<_, _> = copy.descendants().into_iter().zip(kernel.descendants()).collect();
        let stand_in = |&value: &Value<'c>| {
            let value = mapping.get(value);
            (value, Builder::before(value.definition().expect("a result")).int(value.ty(), 0))
        };
        let substitutes = unrepeatable.iter().map(stand_in).collect();
        let outcome = reverse::replace_by_gradient(copy.dyn_cast().expect("a kernel"), substitutes)?;
        outcome.gradient.erase();

        let mut logged = unrepeatable.to_vec();
        logged.retain(|&value| outcome.substituted.contains(&mapping.get(value)));
        let of_original = |ops: &FxHashSet<Op<'c>>| ops.iter().filter_map(|op| originals.get(op).copied()).collect();
        let mut needed: FxHashSet<_> = of_original(&outcome.reread);
        needed.extend(logged.iter().filter_map(|value| value.definition()));
        Ok(Self { needed, logged, busy: of_original(&outcome.busy) })
    }
}
