//! A second value beside some of a kernel's, such as a tangent.
//!
//! Companions cross the boundaries of regions in variables, which `qd-promote-variables` makes values of.

use qd_dialect::{Block, Builder, Op, PassResult, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::support::region_edges::{Edge, region_edges};

/// The companion of each value that has one so far. That of a table is a second table.
pub type Companions<'c> = FxHashMap<Value<'c>, Value<'c>>;

/// What a pass computes beside the ops of a kernel.
pub trait Rules<'c> {
    /// The values that are to have companions.
    fn chosen(&self) -> &FxHashSet<Value<'c>>;

    /// What serves as the companion of a value that has none.
    fn default(&self, b: Builder<'c>, value: Value<'c>) -> Value<'c>;

    /// Builds what goes with an op that has no regions, and returns the companion of its result.
    fn visit(&self, op: Op<'c>, companions: &Companions<'c>) -> PassResult<'c, Option<Value<'c>>>;

    fn companion(&self, b: Builder<'c>, value: Value<'c>, companions: &Companions<'c>) -> Value<'c> {
        companions.get(&value).copied().unwrap_or_else(|| self.default(b, value))
    }
}

pub fn accompany<'c>(body: Block<'c>, rules: &impl Rules<'c>) -> PassResult<'c> {
    Walk { rules, companions: Companions::default(), variables: FxHashMap::default() }.visit_block(body, &[])
}

struct Walk<'r, 'c, R> {
    rules: &'r R,
    companions: Companions<'c>,
    /// For a block argument or the result of an `scf` op, the variable in which its companion arrives.
    variables: FxHashMap<Value<'c>, Value<'c>>,
}

impl<'c, R: Rules<'c>> Walk<'_, 'c, R> {
    /// `outer` has the edges of the op that holds the block.
    fn visit_block(&mut self, block: Block<'c>, outer: &[Edge<'c>]) -> PassResult<'c> {
        let ops = block.statements();
        self.receive(Builder::before(block.terminator()).prepend_to(block), block.arguments());
        for op in ops {
            if op.region_count() > 0 {
                self.visit_regions(op)?;
            } else if let Some(companion) = self.rules.visit(op, &self.companions)? {
                self.companions.insert(op.result(0), companion);
            }
        }
        self.send(block.terminator(), outer);
        Ok(())
    }

    fn visit_regions(&mut self, op: Op<'c>) -> PassResult<'c> {
        let mut edges = region_edges(op);
        edges.retain(|edge| self.rules.chosen().contains(&edge.target));
        for edge in &edges {
            self.variables.entry(edge.target).or_insert_with(|| Builder::before(op).variable(edge.target.ty()));
        }
        self.send(op, &edges);
        op.blocks().try_for_each(|block| self.visit_block(block, &edges))?;
        self.receive(Builder::after(op), op.results());
        Ok(())
    }

    /// Stores the companion of each operand that an op passes along one of these edges.
    fn send(&self, carrier: Op<'c>, edges: &[Edge<'c>]) {
        let b = Builder::before(carrier);
        for edge in edges.iter().filter(|edge| edge.carrier == carrier) {
            b.store(self.rules.companion(b, edge.source, &self.companions), self.variables[&edge.target], &[]);
        }
    }

    /// Loads the companions that have been sent to these block arguments or results.
    fn receive(&mut self, b: Builder<'c>, values: Vec<Value<'c>>) {
        for value in values {
            self.companions.extend(self.variables.get(&value).map(|&variable| (value, b.load(variable, &[]))));
        }
    }
}
