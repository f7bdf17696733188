//! The allocation of a tree, addressed in bytes.

use qd_abi::arguments::NARROW_ELEMENTS;
use qd_abi::sparse::WORD;
use qd_dialect::{Builder, MemoryKind, Type, Update, Value};

use crate::common::Offset;

/// A byte offset as a sum, so that it can be had in any unit without a division.
#[derive(Clone, Default)]
pub struct Position<'c> {
    bytes: i64,
    terms: Vec<(Value<'c>, i64)>,
}

impl<'c> Position<'c> {
    pub fn at(bytes: i64) -> Self {
        Self { bytes, terms: Vec::new() }
    }

    pub fn plus(&self, bytes: i64) -> Self {
        Self { bytes: self.bytes + bytes, terms: self.terms.clone() }
    }

    pub fn step(&self, count: Value<'c>, stride: i64) -> Self {
        Self { bytes: self.bytes, terms: [&self.terms[..], &[(count, stride)]].concat() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tree {
    pub slot: usize,
    pub bytes: i64,
}

impl Tree {
    /// The buffer and the offset of a scalar.
    pub fn locate<'c>(self, b: Builder<'c>, position: &Position<'c>, ty: Type<'c>) -> (Value<'c>, Value<'c>) {
        let (unit, ty) = (ty.bytes(), if ty.bits() == 1 { b.context().int(8) } else { ty });
        let offset = Offset::new(b, (self.bytes / unit) as u64 > NARROW_ELEMENTS);
        let add = |sum, &(count, stride): &(Value<'c>, i64)| {
            offset.add(sum, offset.mul(offset.convert(count), offset.constant(stride / unit)))
        };
        let sum = position.terms.iter().fold(offset.constant(position.bytes / unit), add);
        (b.slot(self.slot, ty.memory(MemoryKind::Buffer, &[Type::DYNAMIC])), sum)
    }

    pub fn word<'c>(self, b: Builder<'c>, position: &Position<'c>) -> Word<'c> {
        let (buffer, offset) = self.locate(b, position, b.context().int(8 * WORD as u32));
        Word { buffer, offset }
    }

    /// Writes zeros over some bytes, as words if they are whole words.
    pub fn clear<'c>(self, b: Builder<'c>, start: &Position<'c>, bytes: i64) {
        let is_aligned = start.terms.iter().map(|term| term.1).chain([start.bytes, bytes]).all(|part| part % WORD == 0);
        let ty = b.context().int(if is_aligned { 32 } else { 8 });
        repeat(b, b.i32(0), b.i64(bytes / ty.bytes()), |b, step| {
            let (buffer, offset) = self.locate(b, &start.step(step, ty.bytes()), ty);
            b.store(b.int(ty, 0), buffer, &[offset]);
        });
    }
}

#[derive(Clone, Copy)]
pub struct Word<'c> {
    buffer: Value<'c>,
    offset: Value<'c>,
}

impl<'c> Word<'c> {
    pub fn load(self, b: Builder<'c>) -> Value<'c> {
        b.load(self.buffer, &[self.offset])
    }

    /// A load that sees what other iterations have done.
    pub fn watch(self, b: Builder<'c>) -> Value<'c> {
        b.op("qd.volatile_load").operands(&[self.buffer, self.offset]).value(self.buffer.ty().element())
    }

    pub fn store(self, b: Builder<'c>, value: Value<'c>) {
        b.store(value, self.buffer, &[self.offset]);
    }

    pub fn update(self, b: Builder<'c>, update: Update, value: Value<'c>) -> Value<'c> {
        b.atomic(update, value, self.buffer, &[self.offset])
    }

    pub fn compare_swap(self, b: Builder<'c>, expected: Value<'c>, value: Value<'c>) -> Value<'c> {
        b.op("qd.compare_swap").operands(&[expected, value, self.buffer, self.offset]).value(value.ty())
    }
}

pub fn repeat<'c>(b: Builder<'c>, first: Value<'c>, end: Value<'c>, body: impl FnOnce(Builder<'c>, Value<'c>)) {
    let (first, one) = (b.resize(first, end.ty().bits(), true), b.int(end.ty(), 1));
    b.for_loop([first, end, one], &[], |b, index, _| {
        body(b, index);
        vec![]
    });
}

pub fn only_if<'c>(b: Builder<'c>, condition: Value<'c>, then: impl FnOnce(Builder<'c>)) {
    b.when(condition, &[], |b| {
        then(b);
        vec![]
    });
}

/// A `qd.parallel` from zero on each dimension.
pub fn in_parallel<'c>(
    b: Builder<'c>,
    ends: &[Value<'c>],
    body: impl FnOnce(Builder<'c>, &[Value<'c>]),
) -> qd_dialect::Op<'c> {
    let zeros: Vec<_> = ends.iter().map(|end| b.int(end.ty(), 0)).collect();
    let op = b.open_parallel(&zeros, ends, &[]);
    body(b.append_to(op.body(0)), &op.body(0).arguments());
    b.append_to(op.body(0)).emit("qd.yield", &[]);
    op
}
