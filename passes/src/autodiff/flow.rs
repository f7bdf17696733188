//! Which values carry a derivative.

use qd_dialect::{Access, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Partners, is_local, rules};
use crate::common::links::links;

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
    pub fn of(kernel: Op<'c>, partners: &Partners<'c>) -> Self {
        let (mut edges, mut poles) = (Vec::new(), Vec::new());
        for op in kernel.descendants() {
            if let Some(access) = Access::of(op) {
                let memory = access.memory();
                if is_local(memory) || partners.0.contains_key(&memory) {
                    edges.extend(access.values().into_iter().map(|value| (value, memory)));
                    edges.extend(op.results().into_iter().map(|result| (memory, result)));
                }
            } else if op.region_count() > 0 {
                edges.extend(links(op).into_iter().map(|link| (link.source, link.target)));
            } else if !rules::is_flat(op) {
                for result in op.results() {
                    edges.extend(op.operands().into_iter().map(|operand| (operand, result)));
                    poles.extend(rules::has_pole(op).then_some(result));
                }
            }
        }
        edges.retain(|(from, to)| from.ty().is_float() && to.ty().is_float());
        let arrays: Vec<_> = partners.0.keys().copied().collect();
        let varied = reach(edges.iter().copied(), arrays.clone());
        let mut active = reach(edges.iter().map(|&(from, to)| (to, from)), arrays);
        active.retain(|value| varied.contains(value));
        let singular = reach(edges.into_iter().filter(|(_, to)| !partners.0.contains_key(to)), poles);
        Self { varied, active, singular }
    }
}

fn reach<'c>(edges: impl Iterator<Item = (Value<'c>, Value<'c>)>, mut pending: Vec<Value<'c>>) -> FxHashSet<Value<'c>> {
    let mut successors: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    edges.for_each(|(from, to)| successors.entry(from).or_default().push(to));
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        reached.insert(value);
        pending.extend(successors.remove(&value).unwrap_or_default());
    }
    reached
}
