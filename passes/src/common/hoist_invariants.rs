//! Moves harmless ops out of the outermost loop that their operands do not depend on.
//!
//! Unlike upstream's pass this also looks under branches, so that a place is known to be the same in every iteration
//! exactly when its memory and indices are defined outside the loop.

use qd_dialect::{Block, Builder, Op, Pass, PassResult, Value};
use rustc_hash::FxHashMap;

use super::is_loop;

pub const PASS: Pass = Pass { name: "qd-hoist-invariants", summary: "Move invariant arithmetic out of loops", run };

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
            if op.region_count() > 0 {
                self.loops.extend(is_loop(op).then_some(op));
                op.blocks().for_each(|inner| self.visit(inner));
                self.loops.truncate(depth);
            } else if depth > 0 && op.result_count() > 0 && op.is_speculatable() {
                depth = op.operands().iter().filter_map(|value| self.depths.get(value)).copied().max().unwrap_or(0);
                if let Some(&outermost) = self.loops.get(depth) {
                    Builder::before(outermost).take(op);
                }
            }
            self.record(op.results(), depth);
        }
    }

    fn record(&mut self, values: Vec<Value<'c>>, depth: usize) {
        if depth > 0 {
            self.depths.extend(values.into_iter().map(|value| (value, depth)));
        }
    }
}
