//! Moves harmless ops out of the outermost loop that their operands do not depend on.
//!
//! ```mlir
//! scf.for %i = ... {                        %twice = arith.addi %n, %n
//!   scf.if %wanted {                        scf.for %i = ... {
//!     %twice = arith.addi %n, %n      =>      scf.if %wanted {
//!     qd.store %twice, %a[%i]                   qd.store %twice, %a[%i]
//! ```
//!
//! Unlike upstream's pass this also looks under branches. Later passes rely on that: a place is the same in every
//! iteration exactly when its memory and indices are defined outside the loop. It is sound as a speculatable op has no
//! effect and cannot trap, whatever its operands are.

use qd_dialect::{Block, Builder, Op, OpKind, Pass, PassResult, Value};
use rustc_hash::FxHashMap;

pub const PASS: Pass = Pass::new("qd-hoist-invariants", "Move invariant arithmetic out of loops", run);

fn run(module: Op) -> PassResult {
    Hoister::default().visit(module.body(0));
    Ok(())
}

#[derive(Default)]
struct Hoister<'c> {
    /// The loops around the block being visited, outermost first.
    loops: Vec<Op<'c>>,
    /// The number of loops around each value that is inside any.
    depths: FxHashMap<Value<'c>, usize>,
}

impl<'c> Hoister<'c> {
    fn visit(&mut self, block: Block<'c>) {
        self.record(block.arguments(), self.loops.len());
        for op in block.ops() {
            let mut depth = self.loops.len();
            if op.is(OpKind::QdTask) {
                // A task is isolated from above, so nothing may leave it for a `qd.repeat` around it.
                Self::default().visit(op.body(0));
            } else if op.region_count() > 0 {
                self.loops.extend(op.is_loop().then_some(op));
                op.blocks().for_each(|inner| self.visit(inner));
                self.loops.truncate(depth);
            } else if depth > 0 && op.result_count() > 0 && op.is_speculatable() {
                depth = self.hoist(op);
            }
            self.record(op.results(), depth);
        }
    }

    /// Moves an op to the depth of its deepest operand, and returns that.
    fn hoist(&self, op: Op<'c>) -> usize {
        let depth = op.operands().iter().filter_map(|value| self.depths.get(value)).copied().max().unwrap_or(0);
        if let Some(&outermost) = self.loops.get(depth) {
            Builder::before(outermost).take(op);
        }
        depth
    }

    fn record(&mut self, values: Vec<Value<'c>>, depth: usize) {
        if depth > 0 {
            self.depths.extend(values.into_iter().map(|value| (value, depth)));
        }
    }
}
