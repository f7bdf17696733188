//! Variables and accesses.

use super::Builder;
use crate::{MemoryKind, Type, Update, Value};

impl<'c> Builder<'c> {
    /// A new variable that holds one zero.
    pub fn variable(self, ty: Type<'c>) -> Value<'c> {
        self.op("qd.local").value(ty.memory(MemoryKind::Local, &[]))
    }

    pub fn slot(self, slot: usize, ty: Type<'c>) -> Value<'c> {
        self.op("qd.slot").int("slot", slot as i64).value(ty)
    }

    pub fn scratch(self, offset: i64, ty: Type<'c>) -> Value<'c> {
        self.op("qd.scratch").int("offset", offset).value(ty)
    }

    pub fn load(self, memory: Value<'c>, indices: &[Value<'c>]) -> Value<'c> {
        self.op("qd.load").operands(&[memory]).operands(indices).value(memory.ty().element())
    }

    pub fn store(self, value: Value<'c>, memory: Value<'c>, indices: &[Value<'c>]) {
        self.op("qd.store").operands(&[value, memory]).operands(indices).build();
    }

    pub fn atomic(self, update: Update, value: Value<'c>, memory: Value<'c>, indices: &[Value<'c>]) -> Value<'c> {
        self.op("qd.atomic")
            .attr("update", self.context().int(32).int_attr(update as i64))
            .flag("fast", self.is_fast() && value.ty().is_float())
            .operands(&[value, memory])
            .operands(indices)
            .value(value.ty())
    }
}
