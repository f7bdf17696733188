//! After each top-level statement that deactivates, adds the loops that clear the retired blocks and free them.
//!
//! ```mlir
//! qd.parallel ... {                    qd.parallel ... { qd.deactivate %node[%i] }
//!   qd.deactivate %node[%i]      =>    qd.parallel (%block) { put it on the free list; retire the blocks under it }
//! }                                    qd.parallel (%block, %word) { store 0 }
//!                                      update the two counters; and all this again for each pool under the node
//! ```
//!
//! Until the statement ends, another iteration may still be using a block. The counters change last, and each step
//! before that can be repeated, so a launch that is cut short leaves its blocks for the next.

use std::collections::BTreeMap;

use qd_abi::layout::Node;
use qd_abi::sparse::{List, WORD};
use qd_dialect::OpKind::{ArithMaxSI, FuncCall, QdDeactivate};
use qd_dialect::{Builder, Invariant, Op, Pass, PassResult, qd};

use super::reference::Reference;
use super::walk::block_start;
use crate::analysis::tree::{Fields, Tree};
use crate::support::invariants::first_illegal;
use crate::support::parallel_loops::in_parallel;
use crate::support::{calls, schedule};

pub const PASS: Pass = Pass::new("qd-collect-blocks", "Add the loops that free the blocks of deactivated cells", run)
    .requiring(&[DEACTIVATIONS_NOT_IN_TASKS]);

const DEACTIVATIONS_NOT_IN_TASKS: Invariant = Invariant {
    statement: "kernels that deactivate are not yet split into tasks",
    violation: |module| first_illegal(module, |op| op.is(QdDeactivate) && op.parent_of_type::<qd::TaskOp>().is_some()),
};

/// By the slot of the tree and the offset of the pool. That puts parents first, which retire their children's blocks.
type Pools<'f> = BTreeMap<(usize, i64), (Tree, &'f Node)>;

fn run(module: Op) -> PassResult {
    let deactivations = module.find_all::<qd::DeactivateOp>();
    if deactivations.is_empty() {
        return Ok(());
    }
    let fields = Fields::read(module)?;
    let kernels = module.children_of_type::<qd::KernelOp>().into_iter();
    for statement in kernels.flat_map(|kernel| schedule::top_level(*kernel)) {
        let mut pools = Pools::new();
        for op in reachable_from(statement, &deactivations) {
            let path = &Reference::Cell(op).field(&fields)?.components[0];
            if let Some(node) = path.nodes.last() {
                gather_pools(path.tree, node, &mut pools);
            }
        }
        let b = Builder::after(statement);
        pools.into_values().for_each(|(tree, node)| collect(b, tree, node));
    }
    Ok(())
}

/// The deactivations that a statement may run. A call is taken to reach every function.
fn reachable_from<'c>(statement: Op<'c>, deactivations: &[qd::DeactivateOp<'c>]) -> Vec<Op<'c>> {
    let has_calls = statement.is(FuncCall) || statement.contains(FuncCall);
    let may_run = |&op: &Op<'c>| op == statement || op.is_inside(statement) || (has_calls && calls::is_in_function(op));
    deactivations.iter().map(|op| **op).filter(may_run).collect()
}

fn gather_pools<'f>(tree: Tree, node: &'f Node, pools: &mut Pools<'f>) {
    if node.has_pool() {
        pools.insert((tree.slot, node.pool.offset), (tree, node));
    }
    node.children.iter().for_each(|child| gather_pools(tree, child, pools));
}

fn collect(b: Builder, tree: Tree, node: &Node) {
    let [free, retired] = [List::Free, List::Retired].map(|list| tree.counter(b, node, list));
    let retired_count = retired.load(b);
    // The counter has gone below zero if blocks were wanted when the list was empty.
    let free_count = b.apply_int(ArithMaxSI, free.load(b), 0);
    let total = b.add(free_count, retired_count);
    in_parallel(b, &[retired_count], |b, at| {
        let block = tree.listed(b, node, List::Retired, at[0]).load(b);
        // The free list is popped from its end, so this hands blocks out in the order that they had.
        tree.listed(b, node, List::Free, b.sub(b.sub(total, b.i32(1)), at[0])).store(b, block);
        tree.retire_inside(b, node, &block_start(node, block), node.chunk());
    });
    let words = node.block_bytes() / WORD;
    let words = if words > i32::MAX.into() { b.i64(words) } else { b.i32(words) };
    in_parallel(b, &[retired_count, words], |b, at| {
        let block = tree.listed(b, node, List::Retired, at[0]).load(b);
        tree.word(b, &block_start(node, block).step(at[1], WORD)).store(b, b.i32(0));
    });
    free.store(b, total);
    retired.store(b, b.i32(0));
}
