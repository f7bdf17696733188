//! Taking blocks from a pool and giving them back, as IR.
//!
//! No thread depends on another's progress. The first to want a block marks the table entry, and the others give it a
//! moment to fill that in, so that a crowd does not take a block each. If the moment passes they fill it in themselves,
//! which also mends an entry whose launch was cut short.
//!
//! They look with an atomic, which no cache of a GPU answers. And no thread ends inside that loop: the lanes of a
//! subgroup would no longer run in step, and one that waits could hold up one that has an entry to fill in.

use qd_abi::control::NO_THREAD;
use qd_abi::layout::Node;
use qd_abi::message::check_message;
use qd_abi::sparse::{List, WORD};
use qd_dialect::OpKind::ArithSubI;
use qd_dialect::{Builder, Compare, Update, Value, qd};

use super::memory::{Position, Word, for_range};
use crate::analysis::tree::Tree;

/// What a table entry holds while a thread is finding a block for it. An empty entry holds zero.
const CLAIMED: i64 = -1;

/// How often a thread looks at a claimed entry before it takes a block of its own.
///
/// It is an estimate. Any number is right: too few waste blocks until the next collection, and too many waste time.
const PATIENCE: i64 = 1 << 12;

/// Ends the launch unless a condition holds.
pub fn require<'c>(b: Builder<'c>, holds: Value<'c>, title: &str, detail: &str) {
    qd::AssertOp::create(b, holds, &check_message(title, detail, []), &[b.i64(NO_THREAD)]);
}

impl Tree {
    /// The word with the length of a list.
    pub fn counter<'c>(self, b: Builder<'c>, node: &Node, list: List) -> Word<'c> {
        self.word(b, &Position::at(node.pool.counter(list)))
    }

    /// The word at a position of the free or the retired list.
    pub fn listed<'c>(self, b: Builder<'c>, node: &Node, list: List, position: Value<'c>) -> Word<'c> {
        self.word(b, &Position::at(node.pool.list(list)).step(position, WORD))
    }

    /// The block that a table entry names, which is given one if it has none.
    pub fn ensure<'c>(self, b: Builder<'c>, node: &Node, entry: Word<'c>) -> Value<'c> {
        let seen = entry.volatile_load(b);
        let fill = |b: Builder<'c>| {
            let (block, capacity) = (self.claim_or_await(b, node, entry), node.pool.capacity);
            let detail = format!(
                "all {capacity} blocks of {} bytes are in use; deactivate some, or raise device_memory_GB in qd.init",
                node.block_bytes()
            );
            require(b, b.compare_int(Compare::Le, block, capacity), "A sparse node has run out of memory", &detail);
            vec![block]
        };
        b.when(b.compare_int(Compare::Le, seen, 0), &[seen], fill)[0]
    }

    /// Loops until this thread or another has filled an entry in. Returns what [`Self::install`] does.
    fn claim_or_await<'c>(self, b: Builder<'c>, node: &Node, entry: Word<'c>) -> Value<'c> {
        let zero = b.i32(0);
        let attempt = |b: Builder<'c>, carried: &[Value<'c>]| {
            let (seen, patience) = (entry.compare_swap(b, zero, b.i32(CLAIMED)), carried[0]);
            let is_overdue = b.and(b.compare(Compare::Lt, seen, zero), b.compare(Compare::Le, patience, zero));
            let is_our_turn = b.or(b.compare(Compare::Eq, seen, zero), is_overdue);
            let block = b.when(is_our_turn, &[seen], |b| vec![self.install(b, node, entry)])[0];
            (b.compare(Compare::Le, block, zero), vec![b.apply_int(ArithSubI, patience, 1), block])
        };
        b.while_loop(&[b.i32(PATIENCE)], &[zero.ty(); 2], attempt, |_, carried| vec![carried[0]])[1]
    }

    /// Puts a new block in a claimed entry, and returns what the entry holds afterwards.
    /// If the pool has none, it drops the claim and returns a number beyond the capacity.
    fn install<'c>(self, b: Builder<'c>, node: &Node, entry: Word<'c>) -> Value<'c> {
        let (block, claimed) = (self.take(b, node), b.i32(CLAIMED));
        let exists = b.compare_int(Compare::Le, block, node.pool.capacity);
        let old = entry.compare_swap(b, claimed, b.select(exists, block, b.i32(0)));
        let is_late = b.compare(Compare::Ne, old, claimed);
        b.if_then(b.and(is_late, exists), |b| self.push_retired(b, node, block));
        b.select(is_late, old, block)
    }

    /// A block from the free list, or else one that has never been used.
    ///
    /// The free list only shrinks during a task, so one counter pops it. It may go below zero.
    fn take<'c>(self, b: Builder<'c>, node: &Node) -> Value<'c> {
        let one = b.i32(1);
        let last = b.sub(self.counter(b, node, List::Free).update(b, Update::Add, b.i32(-1)), one);
        let reused = b.when(b.compare_int(Compare::Ge, last, 0), &[b.i32(0)], |b| {
            vec![self.listed(b, node, List::Free, last).load(b)]
        });
        b.when(b.compare_int(Compare::Lt, last, 0), &reused, |b| {
            vec![b.add(self.word(b, &Position::at(node.pool.carved())).update(b, Update::Add, one), one)]
        })[0]
    }

    fn push_retired<'c>(self, b: Builder<'c>, node: &Node, block: Value<'c>) {
        let position = self.counter(b, node, List::Retired).update(b, Update::Add, b.i32(1));
        self.listed(b, node, List::Retired, position).store(b, block);
    }

    /// Empties a table entry. Its block is cleared and freed when the task is over.
    pub fn retire<'c>(self, b: Builder<'c>, node: &Node, entry: Word<'c>) {
        b.if_then(b.compare_int(Compare::Gt, entry.volatile_load(b), 0), |b| {
            let block = entry.update(b, Update::Exchange, b.i32(0));
            b.if_then(b.compare_int(Compare::Gt, block, 0), |b| self.push_retired(b, node, block));
        });
    }

    /// Retires the blocks of the first `count` entries in the table of a node that starts at `start`.
    pub fn retire_table<'c>(self, b: Builder<'c>, node: &Node, start: &Position<'c>, count: Value<'c>) {
        for_range(b, b.i32(0), count, |b, entry| {
            self.retire(b, node, self.word(b, &start.plus(node.table().0).step(entry, WORD)));
        });
    }

    /// Retires the blocks that `count` cells of a node lead to directly.
    pub fn retire_inside<'c>(self, b: Builder<'c>, node: &Node, first: &Position<'c>, count: i64) {
        for child in node.children.iter().filter(|child| child.any(&Node::has_pool)) {
            for_range(b, b.i32(0), b.i64(count), |b, cell| {
                let start = first.step(cell, node.cell).plus(child.offset);
                if child.has_pool() {
                    self.retire_table(b, child, &start, b.i32(child.table().1));
                } else {
                    self.retire_inside(b, child, &start, child.cells());
                }
            });
        }
    }
}
