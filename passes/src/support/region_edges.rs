//! How values cross the boundaries of the regions of `scf` ops.
//!
//! `RegionBranchOpInterface` has the same edges, but leaves out those that constant bounds rule out. The passes that
//! use these rebuild the ops, and so need every edge that the op's form has.

use qd_dialect::{Op, TypedOp, Value};

/// An operand of an `scf` op or of one of its terminators, and the block argument or result that it becomes.
#[derive(Clone, Copy)]
pub struct Edge<'c> {
    /// The op that has `source` as an operand.
    pub carrier: Op<'c>,
    pub source: Value<'c>,
    pub target: Value<'c>,
}

pub fn region_edges<'c>(op: Op<'c>) -> Vec<Edge<'c>> {
    let mut edges = Vec::new();
    let mut connect = |carrier: Op<'c>, sources: &[Value<'c>], targets: &[Value<'c>]| {
        edges.extend(sources.iter().zip(targets).map(|(&source, &target)| Edge { carrier, source, target }));
    };
    match op.typed() {
        TypedOp::ScfIf(_) => {
            for end in op.blocks().map(|block| block.terminator()) {
                connect(end, &end.operands(), &op.results());
            }
        }
        TypedOp::ScfFor(counted) => {
            let end = counted.body().terminator();
            for targets in [counted.iter_args(), op.results()] {
                connect(op, &counted.init_args(), &targets);
                connect(end, &end.operands(), &targets);
            }
        }
        TypedOp::ScfWhile(conditional) => {
            let (test, end) = (conditional.condition_op(), conditional.after().terminator());
            connect(op, &conditional.inits(), &conditional.before().arguments());
            connect(end, &end.operands(), &conditional.before().arguments());
            connect(*test, &test.args(), &conditional.after().arguments());
            connect(*test, &test.args(), &op.results());
        }
        _ => {}
    }
    edges
}
