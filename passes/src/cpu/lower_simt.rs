//! Turns barriers and subgroup ops into calls to the runtime, which runs each thread of a block as a coroutine.
//!
//! Sites are numbered in program order. Of lanes that have diverged, the runtime lets those at the earliest site go on,
//! and so they meet again where they would on a GPU.

use qd_abi::blocks::{self, Blocks, Event};
use qd_dialect::{Access, Builder, Op, Pass, PassResult, Scope, Value};

use crate::common::{COUNTED, DEBUG, is_loop, shared_bytes, site_of};

pub const PASS: Pass = Pass::new("qd-lower-simt", "Run the threads of blocks as coroutines", run);

/// An attribute of a task and then of its dispatch: its [`Blocks`], as JSON.
pub const BLOCKS: &str = "qd.blocks";
/// An attribute of a `qd.shared`: where it is in the block's memory.
pub const OFFSET: &str = "qd.offset";

fn run(module: Op) -> PassResult {
    let loops: Vec<_> = module.find("qd.parallel").into_iter().filter(|parallel| parallel.holds_simt()).collect();
    let context = module.context();
    if !loops.is_empty() {
        let inputs = [32, 32, 64, 64].map(|bits| context.int(bits));
        Builder::at_end(module.body(0), module.location()).declare_function(blocks::EVENT, &inputs, &[context.int(64)]);
    }
    for parallel in loops {
        let task = parallel.parent().filter(|parent| parent.is("qd.task"));
        let task = task.ok_or_else(|| parallel.failure("a loop with blocks must be in a task"))?;
        let mut blocks = Blocks {
            threads: parallel.block_dim() as usize,
            subgroup: module.int_or(super::SUBGROUP, 32) as usize,
            shared_bytes: 0,
            checked: module.has(DEBUG),
            sites: Vec::new(),
        };
        lower_inside(parallel, &mut blocks);
        task.set_attr(BLOCKS, context.string(&serde_json::to_string(&blocks).expect("plain data")));
    }
    Ok(())
}

fn send<'c>(b: Builder<'c>, blocks: &mut Blocks, event: Event, operands: &[Value<'c>]) -> Value<'c> {
    let word = |at: usize| operands.get(at).map_or_else(|| b.i64(0), |&value| b.resize(value, 64, false));
    let arguments = [b.i32(event as i64), b.i32(blocks.sites.len() as i64), word(0), word(1)];
    blocks.sites.push(site_of(b.location()));
    b.call(blocks::EVENT, &arguments, &[b.context().int(64)]).result(0)
}

/// Returns whether the lanes of a subgroup meet anywhere inside the op.
fn lower_inside(outer: Op, blocks: &mut Blocks) -> bool {
    let mut lanes_meet = false;
    for op in outer.blocks().flat_map(|block| block.ops()) {
        let may_wait =
            op.is("scf.while") && !op.has(COUNTED) && Access::all_in(op).into_iter().any(is_visible_to_others);
        let meet_inside = lower_inside(op, blocks);
        if is_loop(op) && (meet_inside || may_wait) {
            let end = Builder::before(op.body(op.region_count() - 1).terminator());
            send(end, blocks, if meet_inside { Event::Converge } else { Event::Pause }, &[]);
        }
        lanes_meet |= meet_inside | lower(op, blocks);
    }
    lanes_meet
}

fn is_visible_to_others(access: Access) -> bool {
    access.memory().defined_by("qd.local").is_none()
}

/// Returns whether the lanes of a subgroup meet at the op.
fn lower(op: Op, blocks: &mut Blocks) -> bool {
    let b = Builder::before(op);
    let event = match op.name() {
        "qd.barrier" if op.scope() == Scope::Block => Event::BlockBarrier,
        "qd.barrier" => Event::SubgroupBarrier,
        "qd.shuffle" => Event::Shuffle,
        "qd.ballot" => Event::Ballot,
        "qd.thread_index" => {
            let mut index = send(b, blocks, Event::Index, &[]);
            for size in &[blocks.threads, blocks.subgroup][..2 - op.scope() as usize] {
                index = b.apply_int("arith.remui", index, *size as i64);
            }
            op.replace_with(&[b.resize(index, 32, false)]);
            return false;
        }
        "qd.shared" => {
            op.set_attr(OFFSET, b.context().i64_attr(blocks.shared_bytes as i64));
            blocks.shared_bytes += shared_bytes(op) as usize;
            return false;
        }
        _ => {
            if blocks.checked {
                report(op, blocks);
            }
            return false;
        }
    };
    let word = send(b, blocks, event, &op.operands());
    op.replace_with(
        &op.results().into_iter().map(|result| b.resize(word, result.ty().bits(), false)).collect::<Vec<_>>(),
    );
    event != Event::BlockBarrier
}

/// Tells the race detector of a fence or of an access to shared memory.
fn report(op: Op, blocks: &mut Blocks) {
    let b = Builder::before(op);
    if op.is("qd.fence") {
        send(b, blocks, Event::Fence, &[]);
    } else if let Some(access) = Access::of(op)
        && let Some(array) = access.memory().defined_by("qd.shared")
    {
        let ty = access.memory().ty();
        let offset = b.apply_int("arith.muli", b.resize(access.indices()[0], 64, true), ty.bytes());
        let position = b.apply_int("arith.addi", offset, array.int(OFFSET));
        let (event, value) = match access.values()[..] {
            _ if access.is_atomic() || op.is("qd.volatile_load") => (Event::Update, b.i64(0)),
            [value] => (Event::Write, b.convert("arith.bitcast", value, b.context().int(ty.bits()))),
            _ => (Event::Read, b.i64(0)),
        };
        send(b, blocks, event, &[value, position]);
    }
}
