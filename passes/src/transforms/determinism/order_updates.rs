//! Makes the updates of a parallel loop take effect in the order of its indices, and gives its sums a fixed tree.
//!
//! ```mlir
//! qd.task {                                   qd.repeat {                            // for each batch
//!   %sum = qd.parallel (%i) ... {               qd.task { qd.parallel (%i) ... {
//!     %cell, %x, %term = work(%i)                 qd.store work(%i), %log[%i] } }
//!     qd.atomic add %x, %grid[%cell]    =>      qd.task { scf.for %i ... {
//!     qd.yield %term                              %grid[%cell from %log] += %x from %log } }
//!   }                                           qd.task { a level of the tree over the terms } ...
//!   merge %sum                                  qd.task { add to %sum; after the last batch, merge it }
//! }                                           }
//! ```
//!
//! This is loop fission, so apart from reductions it gives the results of a serial loop, wherever the cut falls. A loop
//! stays as it is if no order shows in it: if it has only integer updates of one kind for each place, with unused results.
//!
//! | Module | Its part |
//! | --- | --- |
//! | [`ordered_part`](super::ordered_part) | Where the cut falls |
//! | [`log`](super::log) | The two halves, and what passes between them |
//! | [`batches`] | The iterations that share the log |
//! | [`totals`](super::totals) | The tree |
//! | [`buckets`](super::buckets) | On a GPU, applying updates on many threads |

use qd_dialect::{Access, Builder, Op, Options, Pass, PassOption, PassResult, Value, keys, qd};

use super::batches::{self, Batch, Cut};
use super::buckets::{Buckets, Updates};
use super::fusion::{can_fuse, run_iteration};
use super::log::{Log, Needs};
use super::ordered_part::OrderedPart;
use super::tasks::{State, Tasks};
use super::totals::Level;
use super::workspace::Workspace;
use crate::analysis::tree::Fields;
use crate::support::invariants::{EXITS_LOWERED, TASKS_SPLIT, VIEWS_LOWERED};
use crate::transforms::{order_loops, relax_atomics};

const LOG_BYTES: PassOption = PassOption {
    name: "log-bytes",
    default: "0",
    summary: "About how much memory a batch takes, or 0 for what suits the loop and the target",
};

pub const PASS: Pass = Pass::with_options(
    "qd-order-updates",
    "In a deterministic module, apply atomics in index order and sum in a fixed tree",
    &[LOG_BYTES],
    run,
)
.requiring(&[VIEWS_LOWERED, EXITS_LOWERED, TASKS_SPLIT]);

/// On a CPU the log should stay in the second-level caches.
const LOG_BYTES_ON_CPU: i64 = 1 << 20;
/// On a GPU a batch should fill the device. It is an estimate.
const LOG_BYTES_ON_GPU: i64 = 64 << 20;
/// Batches shape the tree of a reduction, so every target must have the same. A change to this changes the bits of sums.
const LOG_BYTES_WITH_REDUCTIONS: i64 = 4 << 20;
/// However much an iteration logs, a batch has enough of them for threads and vectors.
const LEAST_BATCH: i64 = 64;

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    if !module.has(keys::DETERMINISTIC) {
        return Ok(());
    }
    let (fields, log_bytes) = (Fields::read(module)?, options.get(&LOG_BYTES)?);
    for kernel in module.children_of_type::<qd::KernelOp>() {
        let mut state = None;
        for mut parallel in kernel.find_all::<qd::ParallelOp>() {
            let mut part = OrderedPart::of(parallel, &fields)?;
            if part.is_empty() && !parallel.result_types().into_iter().any(|ty| ty.is_float()) {
                continue;
            }
            if parallel.holds_simt() && parallel.indices().len() > 1 {
                parallel = batches::collapse(parallel);
                part = OrderedPart::of(parallel, &fields)?;
            }
            let state = *state.get_or_insert_with(|| State::reserve(kernel));
            let mut workspace = Workspace { end: kernel.scratch_bytes() };
            split(&part, state, log_bytes, &mut workspace);
            kernel.set_workspace_bytes(Some(kernel.workspace_bytes().max(workspace.end - kernel.scratch_bytes())));
        }
    }
    // This has waited, so that one thread gets the trees that many would.
    order_loops::order(module);
    relax_atomics::run(module)
}

fn split<'c>(part: &OrderedPart<'c>, state: State<'c>, log_bytes: i64, workspace: &mut Workspace) {
    let (parallel, needs, updates) = (part.parallel, Needs::of(part), Updates::of(part));
    let cut = Cut::new(parallel, batch_size(parallel, &needs, updates.as_ref(), log_bytes), state.cursor);
    let (log, tasks) = (needs.lay_out(cut.capacity, workspace), Tasks::after(parallel, cut, state));
    report(part);

    match updates.filter(|_| parallel.module().has(keys::GPU)) {
        Some(updates) => apply_in_buckets(&tasks, &log, &updates.lay_out(cut.capacity, workspace)),
        None if part.is_empty() => {}
        None => apply_on_one_thread(&tasks, &log),
    }
    let mut level = Level::of_terms(parallel, log.terms.clone(), cut.capacity);
    let is_fused = !level.is_last() && can_fuse(part, cut);
    if is_fused {
        level = reduce_while_running(&tasks, &level, workspace);
    }
    while !level.is_last() {
        level = tasks.add(|b, batch, _| level.reduce(b, batch.count, workspace));
    }
    if parallel.result_count() > 0 || cut.axes > 0 {
        end_batch(&tasks, &level, state, workspace);
    }
    if is_fused { tasks.original.erase() } else { keep_parallel_part(parallel, &log, cut) }
}

/// The most iterations in a batch. With reductions, nothing of the target may go into it.
fn batch_size(parallel: qd::ParallelOp, needs: &Needs, updates: Option<&Updates>, log_bytes: i64) -> i64 {
    let (is_gpu, has_reductions) = (parallel.module().has(keys::GPU), parallel.result_count() > 0);
    let log_bytes = match log_bytes {
        0 if has_reductions => LOG_BYTES_WITH_REDUCTIONS,
        0 if is_gpu => LOG_BYTES_ON_GPU,
        0 => LOG_BYTES_ON_CPU,
        given => given,
    };
    let in_buckets = updates.filter(|_| is_gpu || has_reductions).map_or(0, Updates::bytes_per_iteration);
    let iterations = log_bytes / (needs.bytes_per_iteration() + in_buckets).max(1);
    let multiple = if parallel.holds_simt() { parallel.threads_per_block() } else { LEAST_BATCH };
    (iterations / multiple).max(1) * multiple
}

fn apply_on_one_thread<'c>(tasks: &Tasks<'c>, log: &Log<'_, 'c>) {
    tasks.add(|b, batch, mapping| {
        b.for_loop([b.i32(0), batch.count, b.i32(1)], &[], |b, position, _| {
            log.replay(b, batch, position, mapping);
            Vec::new()
        });
    });
}

fn apply_in_buckets<'c>(tasks: &Tasks<'c>, log: &Log<'_, 'c>, buckets: &Buckets<'c>) {
    tasks.add(|b, batch, _| buckets.clear(b, batch.count));
    tasks.add(|b, batch, mapping| {
        buckets.fill(b, batch.count, mapping, |b, position, mapping| log.replay(b, batch, position, mapping));
    });
    tasks.add(|b, batch, mapping| buckets.apply(b, batch.count, mapping));
}

fn reduce_while_running<'c>(tasks: &Tasks<'c>, terms: &Level<'c>, workspace: &mut Workspace) -> Level<'c> {
    tasks.add(|b, batch, mapping| {
        terms.reduce_from(b, batch.count, workspace, |b, row, column| {
            run_iteration(b, tasks.parallel, batch.indices_at(b, row), column, mapping)
        })
    })
}

/// Adds the task that goes on to the next batch or, after the last, merges the loop's results.
fn end_batch<'c>(tasks: &Tasks<'c>, level: &Level<'c>, state: State<'c>, workspace: &mut Workspace) {
    let parallel = tasks.parallel;
    tasks.add(|b, batch, mapping| {
        let totals = if parallel.result_count() > 0 { level.finish(b, batch.count) } else { Vec::new() };
        mapping.insert_all(&parallel.results(), &add_to_earlier_batches(b, parallel, batch, totals, workspace));
        let is_last = batch.advance(b);
        state.goes_on.store(b, b.resize(b.invert(is_last), 32, false), &[]);
        b.if_then(is_last, |b| merging_ops(parallel).into_iter().for_each(|op| _ = mapping.clone_op(b, op)));
    });
}

fn add_to_earlier_batches<'c>(
    b: Builder<'c>,
    parallel: qd::ParallelOp<'c>,
    batch: &Batch<'c>,
    totals: Vec<Value<'c>>,
    workspace: &mut Workspace,
) -> Vec<Value<'c>> {
    let is_first = batch.is_first(b);
    let add = |((update, ty), total)| {
        let running = workspace.table(ty, &[]);
        let total = b.select(is_first, total, b.update(update, running.load(b, &[]), total));
        running.store(b, total, &[]);
        total
    };
    parallel.reductions().into_iter().zip(totals).map(add).collect()
}

/// The ops of a task after its loop.
fn merging_ops(parallel: qd::ParallelOp) -> Vec<Op> {
    parallel.following().into_iter().filter(|&op| op != parallel.block().terminator()).collect()
}

fn report(part: &OrderedPart) {
    if let Some(inner) = part.ops().find(|op| op.is_loop()) {
        inner.remark("to be deterministic, all of this inner loop runs on one thread");
    } else if part.ops().any(|op| Access::of(op).is_some()) {
        part.parallel.remark("to be deterministic, its updates are logged and then applied in order");
    }
}

fn keep_parallel_part<'c>(parallel: qd::ParallelOp<'c>, log: &Log<'_, 'c>, cut: Cut<'c>) {
    merging_ops(parallel).into_iter().rev().for_each(Op::erase);
    let b = Builder::before(parallel);
    log.write(cut.batch(b, parallel.dimensions()).restrict(parallel));
    let without_results = b.copy(*parallel.set_updates(None), &parallel.operands(), &[]);
    let body = without_results.region(0).add_block(&[]);
    for index in parallel.indices() {
        let copy = body.add_argument(index.ty());
        copy.set_argument_location(index.location());
        index.replace_uses(copy);
    }
    qd::YieldOp::create(b.append_to(body), &b.append_to(body).splice(parallel.body()));
    parallel.erase();
}
