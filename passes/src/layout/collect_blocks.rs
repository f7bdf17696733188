//! After each top-level statement that deactivates, adds the loops that clear the retired blocks and free them.
//!
//! Until then another iteration may still be using a block. Each step can be repeated, so a launch that is cut short
//! leaves its blocks for the next.

use std::collections::BTreeMap;

use qd_abi::layout::Node;
use qd_abi::sparse::{List, WORD};
use qd_dialect::{Builder, Op, Pass, PassResult};

use super::memory::{Tree, in_parallel};
use super::paths::{self, block};
use crate::common::{calls, schedule};

pub const PASS: Pass = Pass::new("qd-collect-blocks", "Free the blocks of deactivated cells", run);

/// By slot and by the offset of the pool, which puts parents first.
type Pools<'p> = BTreeMap<(usize, i64), (Tree, &'p Node)>;

fn run(module: Op) -> PassResult {
    let all = module.find("qd.deactivate");
    let fields = if all.is_empty() { return Ok(()) } else { paths::fields(module) };
    for statement in module.children("qd.kernel").into_iter().flat_map(schedule::top_level) {
        let calls = statement.is("func.call") || !statement.find("func.call").is_empty();
        let reaches = |op: &&Op| {
            **op == statement || op.is_inside(statement) || (calls && calls::enclosing_function(**op).is_some())
        };
        let mut pools = Pools::new();
        for op in all.iter().filter(reaches) {
            let field = op.operand(0).symbol().and_then(|symbol| fields.get(symbol));
            let path = &field.ok_or_else(|| op.failure("a field must come straight from a qd.get"))?.components[0];
            path.nodes.last().into_iter().for_each(|node| gather(path.tree, node, &mut pools));
        }
        let b = Builder::after(statement);
        pools.into_values().for_each(|(tree, node)| collect(b, tree, node));
    }
    Ok(())
}

fn gather<'p>(tree: Tree, node: &'p Node, pools: &mut Pools<'p>) {
    if node.has_pool() {
        pools.insert((tree.slot, node.pool.offset), (tree, node));
    }
    node.children.iter().for_each(|child| gather(tree, child, pools));
}

fn collect(b: Builder, tree: Tree, node: &Node) {
    let [free, retired] = [List::Free, List::Retired].map(|list| tree.counter(b, node, list));
    let (count, first) = (retired.load(b), b.apply_int("arith.maxsi", free.load(b), 0));
    let total = b.add(first, count);
    in_parallel(b, &[count], |b, row| {
        let number = tree.listed(b, node, List::Retired, row[0]).load(b);
        // The free list is popped from its end, so this hands blocks out in the order that they had.
        tree.listed(b, node, List::Free, b.sub(b.sub(total, b.i32(1)), row[0])).store(b, number);
        tree.retire_inside(b, node, &block(node, number), node.chunk());
    });
    let words = node.block_bytes() / WORD;
    in_parallel(b, &[count, if words > i32::MAX.into() { b.i64(words) } else { b.i32(words) }], |b, at| {
        let number = tree.listed(b, node, List::Retired, at[0]).load(b);
        tree.word(b, &block(node, number).step(at[1], WORD)).store(b, b.i32(0));
    });
    free.store(b, total);
    retired.store(b, b.i32(0));
}
