//! Arithmetic on offsets, which folds constants as it goes.
//!
//! An offset is as wide as its allocation needs, so it cannot overflow for an index that is in range. The ops say so to
//! LLVM with `nsw`.

use qd_dialect::OpKind::{ArithAddI, ArithDivUI, ArithMulI, ArithRemUI};
use qd_dialect::{Builder, Type, Value};

use crate::analysis::affine::{Affine, Linearised};
use crate::analysis::tree::Field;

#[derive(Clone, Copy)]
pub struct Offsets<'c> {
    pub b: Builder<'c>,
    pub ty: Type<'c>,
}

impl<'c> Offsets<'c> {
    /// With 64 bits if `wide`, and otherwise 32.
    pub fn new(b: Builder<'c>, wide: bool) -> Self {
        Self { b, ty: b.context().int(if wide { 64 } else { 32 }) }
    }

    pub fn narrow(b: Builder<'c>) -> Self {
        Self::new(b, false)
    }

    pub fn constant(self, value: i64) -> Value<'c> {
        self.b.int(self.ty, value)
    }

    /// An index of any width, at the width of these offsets.
    pub fn convert(self, index: Value<'c>) -> Value<'c> {
        index.as_int().map_or_else(|| self.b.resize(index, self.ty.bits(), true), |value| self.constant(value))
    }

    pub fn add(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        match (left.as_int(), right.as_int()) {
            (Some(left), Some(right)) => self.constant(left.wrapping_add(right)),
            (Some(0), _) => right,
            (_, Some(0)) => left,
            // As when a loop over a field has added the origin that an access takes away. This holds even if the first
            // sum wrapped, as the second wraps back.
            (_, Some(shift))
                if let Some((base, earlier)) = Affine::of_value(left).and_then(|affine| affine.as_shift())
                    && earlier.wrapping_add(shift) == 0 =>
            {
                base
            }
            _ => self.b.apply_nsw(ArithAddI, left, right),
        }
    }

    pub fn mul(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        match (left.as_int(), right.as_int()) {
            (Some(left), Some(right)) => self.constant(left.wrapping_mul(right)),
            (Some(0), _) | (_, Some(1)) => left,
            (_, Some(0)) => right,
            _ => self.b.apply_nsw(ArithMulI, left, right),
        }
    }

    /// The row-major position of `[outermost, indices...]`, where each of the `indices` has one of the `sizes`.
    pub fn linearise(self, outermost: Value<'c>, indices: &[Value<'c>], sizes: &[i64]) -> Value<'c> {
        let append = |outer, (&index, &size)| self.add(self.mul(outer, self.constant(size)), index);
        indices.iter().zip(sizes).fold(outermost, append)
    }

    /// `index / divisor % size`, for an index that is not negative. The outermost dimension needs no `size`.
    pub fn delinearise(self, index: Value<'c>, divisor: i64, size: Option<i64>) -> Value<'c> {
        // A loop over cells linearises its indices, and undoing that takes no division. In `outer × size + inner` the
        // inner index is below `size`, so the two parts are the quotient and the remainder.
        match Linearised::of(index) {
            Some(parts) if divisor % parts.size == 0 => self.delinearise(parts.outer, divisor / parts.size, size),
            Some(parts) if divisor == 1 && size == Some(parts.size) => parts.inner,
            _ => {
                let quotient = if divisor > 1 { self.b.apply_int(ArithDivUI, index, divisor) } else { index };
                size.map_or(quotient, |size| self.b.apply_int(ArithRemUI, quotient, size.max(1)))
            }
        }
    }

    /// Splits the [converted](Self::convert) indices of a scalar of a field into those of its element, which then count
    /// from zero, and the number of its component.
    pub fn split_indices(self, field: &Field, indices: &[Value<'c>]) -> (Vec<Value<'c>>, Value<'c>) {
        let from_zero = |(&index, &first): (&Value<'c>, &i64)| self.add(index, self.constant(-first));
        let element = indices.iter().zip(&field.origin).map(from_zero).collect();
        (element, self.linearise(self.constant(0), &indices[field.rank()..], field.element_shape()))
    }
}

/// The distance between neighbours, if offsets are evenly spaced. A component's number is then one more index.
pub fn even_spacing(offsets: impl IntoIterator<Item = i64>) -> Option<i64> {
    let offsets: Vec<_> = offsets.into_iter().collect();
    let mut gaps = offsets.windows(2).map(|pair| pair[1] - pair[0]);
    let first = gaps.next().unwrap_or(0);
    gaps.all(|gap| gap == first).then_some(first)
}
