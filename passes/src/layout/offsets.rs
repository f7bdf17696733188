//! Arithmetic on offsets. It cannot overflow for an index that is in range, and says so to LLVM.

use qd_dialect::{Builder, Type, Value};

use crate::analysis::affine::Linearised;

pub struct Offset<'c> {
    pub b: Builder<'c>,
    pub ty: Type<'c>,
}

impl<'c> Offset<'c> {
    pub fn new(b: Builder<'c>, wide: bool) -> Self {
        Self { b, ty: b.context().int(if wide { 64 } else { 32 }) }
    }

    pub fn constant(&self, value: i64) -> Value<'c> {
        self.b.int(self.ty, value)
    }

    pub fn convert(&self, index: Value<'c>) -> Value<'c> {
        index.as_int().map_or_else(|| self.b.resize(index, self.ty.bits(), true), |value| self.constant(value))
    }

    pub fn add(&self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        match (left.as_int(), right.as_int()) {
            (Some(left), Some(right)) => self.constant(left.wrapping_add(right)),
            (Some(0), _) => right,
            (_, Some(0)) => left,
            (_, Some(shift))
                if let Some(sum) = left.defined_by("arith.addi")
                    && sum.operand(1).as_int() == Some(-shift) =>
            {
                sum.operand(0)
            }
            _ => self.b.apply_nsw("arith.addi", left, right),
        }
    }

    pub fn mul(&self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        match (left.as_int(), right.as_int()) {
            (Some(left), Some(right)) => self.constant(left.wrapping_mul(right)),
            (Some(0), _) | (_, Some(1)) => left,
            (_, Some(0)) => right,
            _ => self.b.apply_nsw("arith.muli", left, right),
        }
    }

    /// Appends the digits `indices`, in the radices `sizes`, to the number `leading`.
    pub fn row_major(&self, leading: Value<'c>, indices: &[Value<'c>], sizes: &[i64]) -> Value<'c> {
        let append = |number, (&index, &size)| self.add(self.mul(number, self.constant(size)), index);
        indices.iter().zip(sizes).fold(leading, append)
    }

    /// `index / weight % radix`. Where a loop built the index from its digits, this takes it apart again.
    pub fn digit(&self, index: Value<'c>, weight: i64, radix: Option<i64>) -> Value<'c> {
        match Linearised::of(index).map(|parts| (parts.outer, parts.size, parts.inner)) {
            Some((rest, size, _)) if weight % size == 0 => self.digit(rest, weight / size, radix),
            Some((_, size, digit)) if weight == 1 && radix == Some(size) => digit,
            _ => {
                let index = if weight > 1 { self.b.apply_int("arith.divui", index, weight) } else { index };
                radix.map_or(index, |radix| self.b.apply_int("arith.remui", index, radix.max(1)))
            }
        }
    }
}
