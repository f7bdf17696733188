//! The allocation of a tree, addressed in bytes.

use qd_abi::arguments::NARROW_ELEMENTS;
use qd_abi::sparse::WORD;
use qd_dialect::{Builder, Type, Update, Value, qd};

use super::flags::buffer_of;
use super::offsets::Offsets;
use crate::analysis::tree::Tree;

/// A byte offset as a sum, so that it can be had in any unit without a division.
#[derive(Clone, Default)]
pub struct Position<'c> {
    bytes: i64,
    /// Each is a count, and its stride in bytes.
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

impl Tree {
    /// The buffer and the offset of a scalar.
    pub fn locate<'c>(self, b: Builder<'c>, position: &Position<'c>, ty: Type<'c>) -> (Value<'c>, Value<'c>) {
        let unit = ty.bytes();
        let offsets = Offsets::new(b, (self.bytes / unit) as u64 > NARROW_ELEMENTS);
        let mut sum = offsets.constant(position.bytes / unit);
        for &(count, stride) in &position.terms {
            sum = offsets.add(sum, offsets.mul(offsets.convert(count), offsets.constant(stride / unit)));
        }
        (b.slot(self.slot, buffer_of(ty, Type::DYNAMIC)), sum)
    }

    pub fn word<'c>(self, b: Builder<'c>, position: &Position<'c>) -> Word<'c> {
        let (buffer, offset) = self.locate(b, position, b.context().int(8 * WORD as u32));
        Word { buffer, offset }
    }

    /// Writes zeros over some bytes, as words if they are whole words.
    pub fn clear<'c>(self, b: Builder<'c>, start: &Position<'c>, bytes: i64) {
        let is_aligned = start.terms.iter().map(|term| term.1).chain([start.bytes, bytes]).all(|part| part % WORD == 0);
        let ty = b.context().int(if is_aligned { 32 } else { 8 });
        for_range(b, b.i32(0), b.i64(bytes / ty.bytes()), |b, step| {
            let (buffer, offset) = self.locate(b, &start.step(step, ty.bytes()), ty);
            b.store(b.int(ty, 0), buffer, &[offset]);
        });
    }
}

/// Where a mask, a table or a pool has one of its 32-bit words.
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
    pub fn volatile_load(self, b: Builder<'c>) -> Value<'c> {
        b.volatile_load(self.buffer, &[self.offset])
    }

    pub fn store(self, b: Builder<'c>, value: Value<'c>) {
        b.store(value, self.buffer, &[self.offset]);
    }

    pub fn update(self, b: Builder<'c>, update: Update, value: Value<'c>) -> Value<'c> {
        b.atomic(update, value, self.buffer, &[self.offset])
    }

    pub fn compare_swap(self, b: Builder<'c>, expected: Value<'c>, value: Value<'c>) -> Value<'c> {
        qd::CompareSwapOp::create(b, value.ty(), expected, value, self.buffer, &[self.offset]).result()
    }
}

/// An `scf.for` that counts by one, at the width of `end`.
pub fn for_range<'c>(b: Builder<'c>, first: Value<'c>, end: Value<'c>, body: impl FnOnce(Builder<'c>, Value<'c>)) {
    let (first, one) = (b.resize(first, end.ty().bits(), true), b.int(end.ty(), 1));
    b.for_loop([first, end, one], &[], |b, index, _| {
        body(b, index);
        vec![]
    });
}
