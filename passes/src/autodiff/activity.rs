//! Activity analysis: which values carry a derivative.
//!
//! It is reachability in the graph of what flows into what, whatever the order of the ops. So it may count a value as
//! active that is not, which only costs time, but never the reverse.

use qd_dialect::{Access, Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use super::rules;
use super::shadows::Shadows;
use super::variables::is_local;
use crate::support::region_edges::region_edges;

/// Sets of real values. A memory counts as one value.
pub struct Activity<'c> {
    /// Those that depend on an array that takes part.
    pub varied: FxHashSet<Value<'c>>,
    /// Those of the varied that such an array depends on in turn.
    pub active: FxHashSet<Value<'c>>,
    /// Those that may be infinite or NaN, or have such a derivative, although the kernel's inputs are finite.
    pub singular: FxHashSet<Value<'c>>,
}

impl<'c> Activity<'c> {
    pub fn of(kernel: qd::KernelOp<'c>, shadows: &Shadows<'c>) -> Self {
        let Flow { edges, poles } = Flow::of(kernel, shadows);
        let varied = reach(edges.iter().copied(), shadows.arrays());
        let mut active = reach(edges.iter().map(|&(from, to)| (to, from)), shadows.arrays());
        active.retain(|value| varied.contains(value));
        // What is loaded from an array counts as an input, even if the kernel has stored it.
        let singular = reach(edges.into_iter().filter(|&(_, to)| !shadows.takes_part(to)), poles);
        Self { varied, active, singular }
    }
}

struct Flow<'c> {
    /// From each real value to those whose derivative depends on its own.
    edges: Vec<(Value<'c>, Value<'c>)>,
    /// The results of the ops that have a pole.
    poles: Vec<Value<'c>>,
}

impl<'c> Flow<'c> {
    fn of(kernel: qd::KernelOp<'c>, shadows: &Shadows<'c>) -> Self {
        let (mut edges, mut poles) = (Vec::new(), Vec::new());
        for op in kernel.descendants() {
            if let Some(access) = Access::of(op) {
                let memory = access.memory();
                if is_local(memory) || shadows.takes_part(memory) {
                    edges.extend(access.values().into_iter().map(|value| (value, memory)));
                    edges.extend(op.results().into_iter().map(|result| (memory, result)));
                }
            } else if op.region_count() > 0 {
                edges.extend(region_edges(op).into_iter().map(|edge| (edge.source, edge.target)));
            } else if !rules::is_flat(op) {
                for result in op.results() {
                    edges.extend(rules::differentiable_operands(op).map(|(_, operand)| (operand, result)));
                    poles.extend(rules::has_pole(op).then_some(result));
                }
            }
        }
        edges.retain(|(from, to)| from.ty().is_float() && to.ty().is_float());
        Self { edges, poles }
    }
}

/// The `pending` values, and all to which edges lead from them.
pub fn reach<'c>(
    edges: impl Iterator<Item = (Value<'c>, Value<'c>)>,
    mut pending: Vec<Value<'c>>,
) -> FxHashSet<Value<'c>> {
    let mut successors: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    edges.for_each(|(from, to)| successors.entry(from).or_default().push(to));
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        reached.insert(value);
        pending.extend(successors.remove(&value).unwrap_or_default());
    }
    reached
}
