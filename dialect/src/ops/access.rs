//! One view of the ops that touch a scalar in memory.

use crate::build::Compare;
use crate::builder::Builder;
use crate::ods::OpKind::*;
use crate::ods::qd::{self, Update};
use crate::sys::{Op, Value};

/// A `qd.load`, `qd.volatile_load`, `qd.store`, `qd.atomic` or `qd.compare_swap`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Access<'c> {
    pub op: Op<'c>,
    /// The position of the memory among the operands. Values come before it and indices after.
    position: usize,
}

impl<'c> Access<'c> {
    pub fn of(op: Op<'c>) -> Option<Self> {
        let position = match op.kind() {
            QdLoad | QdVolatileLoad => 0,
            QdStore | QdAtomic => 1,
            QdCompareSwap => 2,
            _ => return None,
        };
        Some(Self { op, position })
    }

    /// Every access inside an op, in program order.
    pub fn all_in(op: impl Into<Op<'c>>) -> Vec<Self> {
        op.into().descendants().into_iter().filter_map(Self::of).collect()
    }

    pub fn memory(self) -> Value<'c> {
        self.op.operand(self.position)
    }

    pub fn indices(self) -> Vec<Value<'c>> {
        self.op.operands().split_off(self.position + 1)
    }

    /// The operands that are data: what is stored, combined or compared.
    pub fn values(self) -> Vec<Value<'c>> {
        (0..self.position).map(|position| self.op.operand(position)).collect()
    }

    pub fn writes(self) -> bool {
        self.position > 0
    }

    /// Whether it reads and writes in one step.
    pub fn is_atomic(self) -> bool {
        self.writes() && self.op.result_count() > 0
    }

    /// The update of a `qd.atomic`.
    pub fn update(self) -> Option<Update> {
        self.op.dyn_cast().map(qd::AtomicOp::update)
    }

    /// Points the access at another place.
    pub fn redirect(self, memory: Value<'c>, indices: &[Value<'c>]) {
        self.op.set_operands(&[&self.values()[..], &[memory], indices].concat());
    }

    /// Builds, before the op, what it leaves in a place that held `old`.
    pub fn outcome(self, old: Value<'c>) -> Value<'c> {
        let b = Builder::before(self.op);
        match (self.update(), &self.values()[..]) {
            (Some(update), &[value]) => {
                b.fast(self.op.dyn_cast().is_some_and(qd::AtomicOp::fast)).update(update, old, value)
            }
            (None, &[expected, value]) => b.select(b.compare(Compare::Eq, old, expected), value, old),
            (None, &[value]) => value,
            _ => old,
        }
    }

    /// Replaces an atomic access by a load and a store.
    pub fn make_plain(self) {
        let (b, memory, indices) = (Builder::before(self.op), self.memory(), self.indices());
        let old = b.load(memory, &indices);
        b.store(self.outcome(old), memory, &indices);
        self.op.replace_with(&[old]);
    }
}
