//! Forward mode: computes a tangent beside each varied value, and keeps those of an array in its partner.
//!
//! Tangents cross the boundaries of regions in variables, which `qd-promote-variables` makes values of.

use qd_dialect::{Access, Block, Builder, Op, Pass, PassResult, Update, Value};
use rustc_hash::FxHashMap;

use super::flow::Activity;
use super::{Partners, enclosing_parallel, hazards, prepare, rules};
use crate::common::is_written_at_own_indices;
use crate::common::links::{Link, links};
use crate::rounding::FAST_MATH;

pub const PASS: Pass = Pass::new("qd-forward-mode", "Compute a tangent beside each value", run);

fn run(module: Op) -> PassResult {
    prepare::each_kernel(module, |kernel, partners| {
        open_uncontended_updates(kernel);
        let activity = Activity::of(kernel, &partners);
        hazards::refuse_exchanges(kernel, |load| activity.varied.contains(&load.result(0)))?;
        let (tangents, variables) = Default::default();
        Forward { partners, activity, is_fast: module.has(FAST_MATH), tangents, variables }.visit(kernel.body(0), &[])
    })
}

/// Makes a load and a store of each real update whose tangent takes the old value, where no other iteration interferes.
fn open_uncontended_updates(kernel: Op) {
    let mut groups: FxHashMap<_, Vec<Access>> = FxHashMap::default();
    for write in Access::all_in(kernel).into_iter().filter(|access| access.writes() && access.memory().ty().is_float())
    {
        groups.entry((enclosing_parallel(write.op), write.memory())).or_default().push(write);
    }
    for ((parallel, memory), writes) in groups {
        if parallel.is_none_or(|parallel| memory.is_inside(parallel) || is_written_at_own_indices(&writes, parallel)) {
            let is_sum = |write: &Access| write.update() == Some(Update::Add) && !write.op.result(0).is_used();
            writes.into_iter().filter(|write| write.is_atomic() && !is_sum(write)).for_each(Access::make_plain);
        }
    }
}

struct Forward<'c> {
    partners: Partners<'c>,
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

    /// `outer` has the links of the op that holds the block.
    fn visit(&mut self, block: Block<'c>, outer: &[Link<'c>]) -> PassResult<'c> {
        let ops = block.statements();
        self.receive(Builder::before(block.terminator()).prepend_to(block), block.arguments());
        for op in ops {
            let b = Builder::after(op).fast(self.is_fast);
            if let Some(access) = Access::of(op) {
                self.access(b, access)?;
            } else if op.region_count() > 0 {
                let mut links = links(op);
                links.retain(|link| self.activity.varied.contains(&link.target));
                for link in &links {
                    self.variables.entry(link.target).or_insert_with(|| Builder::before(op).variable(link.target.ty()));
                }
                self.send(op, &links);
                op.blocks().try_for_each(|inner| self.visit(inner, &links))?;
                self.receive(b, op.results());
            } else if let Some(&result) = op.results().first().filter(|result| self.activity.varied.contains(result)) {
                let tangent = self.derive(b, op)?;
                self.tangents.extend(tangent.map(|tangent| (result, tangent)));
            }
        }
        self.send(block.terminator(), outer);
        Ok(())
    }

    fn send(&self, carrier: Op<'c>, links: &[Link<'c>]) {
        let b = Builder::before(carrier);
        for link in links.iter().filter(|link| link.carrier == carrier) {
            b.store(self.tangent(b, link.source), self.variables[&link.target], &[]);
        }
    }

    fn receive(&mut self, b: Builder<'c>, values: Vec<Value<'c>>) {
        for value in values {
            self.tangents.extend(self.variables.get(&value).map(|&variable| (value, b.load(variable, &[]))));
        }
    }

    fn derive(&self, b: Builder<'c>, op: Op<'c>) -> PassResult<'c, Option<Value<'c>>> {
        let ty = op.result(0).ty();
        if op.is("qd.local") {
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
        let Some(duals) = self.partners.get(b, memory).or(self.tangents.get(&memory).copied()) else { return Ok(()) };
        let Some(&value) = access.values().first() else {
            self.tangents.insert(op.result(0), b.load(duals, &indices));
            return Ok(());
        };
        let is_varied = self.tangents.contains_key(&value);
        match access.update().map(|update| (update, op.result(0).is_used())) {
            None => b.store(self.tangent(b, value), duals, &indices),
            Some((Update::Add, false)) if !is_varied => {}
            Some((Update::Mul, false)) if !is_varied => _ = b.atomic(Update::Mul, value, duals, &indices),
            Some((update @ (Update::Add | Update::Exchange), false)) => {
                b.atomic(update, self.tangent(b, value), duals, &indices);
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
