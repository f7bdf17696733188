//! Variables and accesses.

use super::Builder;
use crate::{Attr, MemoryKind, Type, Update, Value};

impl<'c> Builder<'c> {
    /// A new variable that holds one zero.
    pub fn variable(self, ty: Type<'c>) -> Value<'c> {
        self.local(ty.memory(MemoryKind::Local, &[]))
    }

    /// New memory of this type, which holds zeros.
    pub fn local(self, memory: Type<'c>) -> Value<'c> {
        self.op("qd.local").value(memory)
    }

    /// A parameter or a field.
    pub fn get(self, symbol: Attr<'c>, ty: Type<'c>) -> Value<'c> {
        self.op("qd.get").attr("symbol", symbol).value(ty)
    }

    pub fn extent(self, array: Value<'c>, axis: usize) -> Value<'c> {
        self.op("qd.extent").operands(&[array]).int("axis", axis as i64).value(self.context().int(32))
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
