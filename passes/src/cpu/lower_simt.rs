//! Turns barriers and subgroup ops into calls to the runtime, which runs each thread of a block as a coroutine.
//!
//! ```mlir
//! qd.task {                          qd.task blocks <threads = 128, shared_bytes = 512, sites = [...]> {
//!   qd.parallel ... {                  qd.parallel ... {
//!     %tile = qd.shared          =>      %tile = qd.shared at 0
//!     qd.barrier block                   func.call @qd_thread_event(%block_barrier, %site, ...)
//! ```
//!
//! Sites are numbered in program order. Of lanes that have diverged, the runtime lets those at the earliest site go on,
//! and so they meet again where they would on a GPU.

use qd_abi::blocks::{self, Event};
use qd_dialect::OpKind::*;
use qd_dialect::{Access, Builder, Invariant, Op, Pass, PassResult, Scope, TypedOp, Value, keys, qd};

use crate::support::checks::site_of;
use crate::support::invariants::{EXITS_LOWERED, LAYOUTS_LOWERED, first_illegal};
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-lower-simt", "Run the threads of blocks as coroutines", run)
    .requiring(&[EXITS_LOWERED, LAYOUTS_LOWERED]);

pub const SIMT_LOWERED: Invariant = Invariant {
    statement: "threads work together only through the runtime (qd-lower-simt)",
    violation: |module| {
        first_illegal(module, |op| op.is_simt() && op.dyn_cast().and_then(qd::SharedOp::offset).is_none())
    },
};

fn run(module: Op) -> PassResult {
    let mut loops: Vec<qd::ParallelOp> = module.find_all();
    loops.retain(|parallel| parallel.holds_simt());
    let context = module.context();
    if !loops.is_empty() {
        let inputs = [32, 32, 64, 64].map(|bits| context.int(bits));
        Builder::at_end(module.body(0), module.location()).declare_function(blocks::EVENT, &inputs, &[context.int(64)]);
    }
    for parallel in loops {
        let task = parallel.parent().and_then(Op::dyn_cast::<qd::TaskOp>);
        let task = task.ok_or_else(|| parallel.failure("a loop with blocks must be in a task"))?;
        let mut blocks = qd::BlocksAttr {
            threads: parallel.threads_per_block(),
            subgroup: target::cpu(module).subgroup,
            shared_bytes: 0,
            checked: module.has(keys::DEBUG),
            sites: Vec::new(),
        };
        lower_inside(*parallel, &mut blocks);
        task.set_blocks(Some(&blocks));
    }
    Ok(())
}

/// Calls the runtime from a new site, and returns its answer.
fn send<'c>(b: Builder<'c>, blocks: &mut qd::BlocksAttr, event: Event, operands: &[Value<'c>]) -> Value<'c> {
    let word = |at: usize| operands.get(at).map_or_else(|| b.i64(0), |&value| b.resize(value, 64, false));
    let arguments = [b.i32(event as i64), b.i32(blocks.sites.len() as i64), word(0), word(1)];
    blocks.sites.push(site_of(b.location()));
    b.call(blocks::EVENT, &arguments, &[b.context().int(64)]).result(0)
}

/// Returns whether the lanes of a subgroup meet anywhere inside the op.
fn lower_inside(outer: Op, blocks: &mut qd::BlocksAttr) -> bool {
    let mut lanes_meet = false;
    for op in outer.blocks().flat_map(|block| block.ops()) {
        let may_wait = may_wait_for_another_thread(op);
        let meet_inside = lower_inside(op, blocks);
        if op.is_loop() && (meet_inside || may_wait) {
            let end = Builder::before(op.loop_body().terminator());
            send(end, blocks, if meet_inside { Event::Converge } else { Event::Pause }, &[]);
        }
        lanes_meet |= meet_inside | lower(op, blocks);
    }
    lanes_meet
}

/// Whether it is a loop that could spin on memory. A coroutine must then yield, or the thread it waits for never runs.
fn may_wait_for_another_thread(op: Op) -> bool {
    let is_visible_to_others = |access: Access| !access.memory().comes_from(QdLocal);
    op.is(ScfWhile) && !op.has(keys::COUNTED) && Access::all_in(op).into_iter().any(is_visible_to_others)
}

/// Returns whether the lanes of a subgroup meet at the op.
fn lower(op: Op, blocks: &mut qd::BlocksAttr) -> bool {
    let b = Builder::before(op);
    let event = match op.typed() {
        TypedOp::QdBarrier(barrier) if barrier.scope() == Scope::Block => Event::BlockBarrier,
        TypedOp::QdBarrier(_) => Event::SubgroupBarrier,
        TypedOp::QdShuffle(_) => Event::Shuffle,
        TypedOp::QdBallot(_) => Event::Ballot,
        TypedOp::QdThreadIndex(index) => {
            op.replace_with(&[thread_index(b, blocks, index.scope())]);
            return false;
        }
        TypedOp::QdShared(shared) => {
            shared.set_offset(Some(blocks.shared_bytes));
            blocks.shared_bytes += shared.bytes();
            return false;
        }
        _ => {
            if blocks.checked {
                tell_race_detector(op, blocks);
            }
            return false;
        }
    };
    let answer = send(b, blocks, event, &op.operands());
    op.replace_with(&op.result_types().into_iter().map(|ty| b.resize(answer, ty.bits(), false)).collect::<Vec<_>>());
    event != Event::BlockBarrier
}

fn thread_index<'c>(b: Builder<'c>, blocks: &mut qd::BlocksAttr, scope: Scope) -> Value<'c> {
    let in_loop = send(b, blocks, Event::Index, &[]);
    let in_block = || b.apply_int(ArithRemUI, in_loop, blocks.threads);
    let index = match scope {
        Scope::Device => in_loop,
        Scope::Block => in_block(),
        Scope::Subgroup => b.apply_int(ArithRemUI, in_block(), blocks.subgroup),
    };
    b.resize(index, 32, false)
}

/// Reports a fence, or an access to shared memory.
fn tell_race_detector(op: Op, blocks: &mut qd::BlocksAttr) {
    let b = Builder::before(op);
    if op.is(QdFence) {
        send(b, blocks, Event::Fence, &[]);
    } else if let Some(access) = Access::of(op)
        && let Some(start) = access.memory().defining_op().and_then(qd::SharedOp::offset)
    {
        let ty = access.memory().ty();
        let offset = b.apply_int(ArithMulI, b.resize(access.indices()[0], 64, true), ty.bytes());
        let position = b.apply_int(ArithAddI, offset, start);
        let (event, value) = match access.values()[..] {
            _ if access.is_atomic() || op.is(QdVolatileLoad) => (Event::Update, b.i64(0)),
            [value] => (Event::Write, b.bitcast(value, b.context().int(ty.bits()))),
            _ => (Event::Read, b.i64(0)),
        };
        send(b, blocks, event, &[value, position]);
    }
}
