//! Forward mode: computes a tangent beside each varied value, and keeps those of an array in its shadow.
//!
//! ```mlir
//! qd.param @x ... shadow @dx
//! qd.param @y ... shadow @dy
//! %a = qd.load %x[%i]              %a = qd.load %x[%i]       %da = qd.load %dx[%i]
//! %b = math.sin %a           =>    %b = math.sin %a          %db = %da * math.cos %a
//! qd.store %b, %y[%i]              qd.store %b, %y[%i]       qd.store %db, %dy[%i]
//! ```
//!
//! Control flow stays as it is, so any loop works, a `qd.repeat` too. Tangents cross the boundaries of regions in
//! variables, which `qd-promote-variables` makes values of.

use qd_dialect::OpKind::QdLocal;
use qd_dialect::{Access, Block, Builder, Op, Pass, PassResult, Update, Value, keys, qd};
use rustc_hash::FxHashMap;

use super::activity::Activity;
use super::prepare::{self, PRECONDITIONS};
use super::shadows::Shadows;
use super::variables::enclosing_parallel;
use super::{hazards, rules};
use crate::analysis::alias::iterations_use_distinct_indices;
use crate::support::region_edges::{Edge, region_edges};

pub const PASS: Pass =
    Pass::new("qd-forward-mode", "Compute a tangent beside each value that has one", run).requiring(PRECONDITIONS);

fn run(module: Op) -> PassResult {
    prepare::each_kernel(module, |kernel, shadows| {
        open_uncontended_updates(kernel);
        let activity = Activity::of(kernel, &shadows);
        // A value and its tangent are two writes, so another iteration could read one old and one new.
        hazards::refuse_exchanges(kernel, |load| activity.varied.contains(&load.result(0)))?;
        let (tangents, variables, is_fast) = (FxHashMap::default(), FxHashMap::default(), module.has(keys::FAST_MATH));
        Forward { shadows, activity, is_fast, tangents, variables }.visit_block(kernel.body(), &[])
    })
}

/// Makes a load and a store of each real update whose tangent takes the old value, where no other iteration interferes.
fn open_uncontended_updates(kernel: qd::KernelOp) {
    let mut groups: FxHashMap<_, Vec<Access>> = FxHashMap::default();
    for write in Access::all_in(kernel) {
        if write.writes() && write.memory().ty().is_float() {
            groups.entry((enclosing_parallel(write.op), write.memory())).or_default().push(write);
        }
    }
    for ((parallel, memory), writes) in groups {
        let is_uncontended = parallel
            .is_none_or(|parallel| memory.is_inside(*parallel) || iterations_use_distinct_indices(&writes, parallel));
        if is_uncontended {
            let is_sum = |write: &Access| write.update() == Some(Update::Add) && !write.op.result(0).is_used();
            writes.into_iter().filter(|write| write.is_atomic() && !is_sum(write)).for_each(Access::make_plain);
        }
    }
}

struct Forward<'c> {
    shadows: Shadows<'c>,
    activity: Activity<'c>,
    is_fast: bool,
    /// The tangent of a table is a second table.
    tangents: FxHashMap<Value<'c>, Value<'c>>,
    /// For a block argument or the result of an `scf` op, the variable in which its tangent arrives.
    variables: FxHashMap<Value<'c>, Value<'c>>,
}

impl<'c> Forward<'c> {
    fn tangent(&self, b: Builder<'c>, value: Value<'c>) -> Value<'c> {
        self.tangents.get(&value).copied().unwrap_or_else(|| b.int(value.ty(), 0))
    }

    /// `outer` has the edges of the op that holds the block.
    fn visit_block(&mut self, block: Block<'c>, outer: &[Edge<'c>]) -> PassResult<'c> {
        let ops = block.statements();
        self.receive(Builder::before(block.terminator()).prepend_to(block), block.arguments());
        for op in ops {
            let b = Builder::after(op).fast(self.is_fast);
            if let Some(access) = Access::of(op) {
                self.access(b, access)?;
            } else if op.region_count() > 0 {
                self.visit_regions(b, op)?;
            } else if let Some(&result) = op.results().first().filter(|result| self.activity.varied.contains(result)) {
                let tangent = self.derive(b, op)?;
                self.tangents.extend(tangent.map(|tangent| (result, tangent)));
            }
        }
        self.send(block.terminator(), outer);
        Ok(())
    }

    fn visit_regions(&mut self, after: Builder<'c>, op: Op<'c>) -> PassResult<'c> {
        let mut edges = region_edges(op);
        edges.retain(|edge| self.activity.varied.contains(&edge.target));
        for edge in &edges {
            self.variables.entry(edge.target).or_insert_with(|| Builder::before(op).variable(edge.target.ty()));
        }
        self.send(op, &edges);
        op.blocks().try_for_each(|block| self.visit_block(block, &edges))?;
        self.receive(after, op.results());
        Ok(())
    }

    /// Stores the tangent of each operand that an op passes along one of these edges.
    fn send(&self, carrier: Op<'c>, edges: &[Edge<'c>]) {
        let b = Builder::before(carrier);
        for edge in edges.iter().filter(|edge| edge.carrier == carrier) {
            b.store(self.tangent(b, edge.source), self.variables[&edge.target], &[]);
        }
    }

    /// Loads the tangents that have been sent to these block arguments or results.
    fn receive(&mut self, b: Builder<'c>, values: Vec<Value<'c>>) {
        for value in values {
            self.tangents.extend(self.variables.get(&value).map(|&variable| (value, b.load(variable, &[]))));
        }
    }

    /// The tangent of an op's result: the sum of the chain rule's terms, or `None` if there are none.
    fn derive(&self, b: Builder<'c>, op: Op<'c>) -> PassResult<'c, Option<Value<'c>>> {
        let ty = op.result(0).ty();
        if op.is(QdLocal) {
            return Ok(Some(b.local(ty)));
        }
        let mut sum = None;
        for (position, operand) in op.operands().into_iter().enumerate() {
            if let Some(&tangent) = self.tangents.get(&operand) {
                let term = rules::chain(b, &self.activity, (op, position), tangent, ty)?;
                sum = Some(sum.map_or(term, |sum| b.add(sum, term)));
            }
        }
        Ok(sum)
    }

    fn access(&mut self, b: Builder<'c>, access: Access<'c>) -> PassResult<'c> {
        let (op, memory, indices) = (access.op, access.memory(), access.indices());
        let Some(shadow) = self.shadows.get(b, memory).or(self.tangents.get(&memory).copied()) else { return Ok(()) };
        let Some(&value) = access.values().first() else {
            self.tangents.insert(op.result(0), b.load(shadow, &indices));
            return Ok(());
        };
        let is_varied = self.tangents.contains_key(&value);
        // The value and the tangent are two atomics, which iterations may reach in different orders.
        match access.update().map(|update| (update, op.result(0).is_used())) {
            None => b.store(self.tangent(b, value), shadow, &indices),
            Some((Update::Add, false)) if !is_varied => {}
            Some((Update::Mul, false)) if !is_varied => _ = b.atomic(Update::Mul, value, shadow, &indices),
            Some((update @ (Update::Add | Update::Exchange), false)) => {
                b.atomic(update, self.tangent(b, value), shadow, &indices);
            }
            _ => {
                return Err(op.failure(
                    "the tangent of this update depends on the order in which iterations reach it; \
                     make the loop serial with qd.loop_config(serialize=True)",
                ));
            }
        }
        Ok(())
    }
}
