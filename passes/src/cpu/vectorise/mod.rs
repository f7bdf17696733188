//! Runs neighbouring iterations of a loop in the lanes of vectors.
//!
//! ```mlir
//! qd.parallel (%i) = (%a) to (%b) {        scf.for %step = ... {
//!   %x = qd.load %in[%i]                     %x = qd.masked_load %in[%i] stride 1 if %all : vector<8xf32>
//!   %positive = arith.cmpf ogt, %x, %0  =>   %positive = arith.cmpf ogt, %x, %zeros
//!   scf.if %positive {                       qd.masked_store %x, %out[%i] stride 1 if %positive
//!     qd.store %x, %out[%i]                }
//!   }                                      ... // the iterations that are left over
//! }
//! ```
//!
//! Running each op for several iterations before the next op is one of the orders that a `qd.parallel` allows. For a
//! serial loop it gives the same result if the iterations share no memory, which `qd.independent` says, and all that the
//! loop carries is reductions. Only atomics, and loops that wait, need more care.
//!
//! [`candidate`] and [`legality`] say which loops can run in lanes, [`choose`] which of them do, and [`plan`] how.
//! [`queue`] first makes short inner loops long. [`strip_mine`] and [`widen`] build the vector code. A remark at each loop says what was decided.

mod candidate;
mod choose;
mod control;
pub mod legality;
mod memory;
mod plan;
mod queue;
mod scatters;
mod strip_mine;
mod widen;

use qd_dialect::{Access, Op, Options, Pass, PassOption, PassResult, qd};
use rustc_hash::FxHashMap;

use super::cost;
use crate::analysis::reduction::Reordering;
use crate::analysis::shapes::{Shape, Shapes};
use crate::support::target;
use choose::{Choice, Chooser};
use queue::Queue;

const MIN_GAIN: PassOption = PassOption {
    name: "min-gain",
    default: "1.5",
    summary: "How many times as fast vector code must be estimated to be. The margin covers the model's error.",
};

pub const PASS: Pass = Pass::with_options(
    "qd-vectorise",
    "Vectorise across the iterations of parallel and independent loops",
    &[MIN_GAIN],
    run,
);

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let (cpu, min_gain) = (target::cpu(module), options.get(&MIN_GAIN)?);
    if !target::vectorises(module) {
        return Ok(());
    }
    let loops = module.find_all::<qd::ParallelOp>().into_iter();
    loops
        .filter(|parallel| cost::is_exclusive(**parallel) && legality::check(**parallel).is_ok())
        .for_each(relax_distinct_atomics);

    let chooser = Chooser { cpu: &cpu, min_gain, reordering: Reordering::of(module) };
    let best = chooser.block(module.body(0));
    let mut remarks: Vec<_> =
        best.declined.into_iter().map(|(op, reason)| (op, format!("not vectorised: {reason}"))).collect();
    remarks.extend(
        best.choices.iter().map(|choice| (choice.candidate.op, format!("vectorised with {} lanes", choice.plan.lanes))),
    );
    let remarks: FxHashMap<_, _> = remarks.into_iter().collect();
    for op in module.descendants().into_iter().filter(|op| remarks.contains_key(op)) {
        op.remark(&remarks[&op]);
    }
    // Last first, as a choice holds values, such as its bounds, that may be results of an earlier loop.
    best.choices.into_iter().rev().for_each(|choice| carry_out(choice, &chooser));
    Ok(())
}

fn carry_out<'c>(mut choice: Choice<'c>, chooser: &Chooser<'_, 'c>) {
    if let Some(drain) = Queue::plan(&choice, &chooser.reordering).map(|queue| queue.build()) {
        drain.remark("its short ranges are queued, and then run together");
        chooser.op_with_regions(drain).choices.iter().rev().for_each(strip_mine::vectorise);
        // Only long ranges are left to it.
        choice.plan.least_trips = None;
    }
    strip_mine::vectorise(&choice);
}

/// With no other worker about, an update needs no care if each lane has a place of its own.
fn relax_distinct_atomics(parallel: qd::ParallelOp) {
    let [index] = parallel.indices()[..] else { return };
    let shapes = Shapes::along(index);
    let is_distinct = |access| matches!(shapes.address(access), Shape::Linear(stride) if stride != 0);
    let mut updates = Access::all_in(parallel);
    updates.retain(|&access| access.is_atomic() && is_distinct(access));
    updates.into_iter().for_each(Access::make_plain);
}
