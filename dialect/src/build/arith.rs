//! Arithmetic, on scalars and vectors alike. Integers are signed unless a method says otherwise.

use crate::builder::Builder;
use crate::ods::OpKind::{self, *};
use crate::ods::arith::{self, CmpFPredicate, CmpIPredicate};
use crate::ods::qd::Update;
use crate::sys::{Attr, Type, Value};

/// A comparison, whatever the type of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl<'c> Builder<'c> {
    pub fn constant(self, ty: Type<'c>, value: Attr<'c>) -> Value<'c> {
        arith::ConstantOp::create(self, ty, value).result()
    }

    /// A whole number of any integer or float type.
    pub fn int(self, ty: Type<'c>, value: i64) -> Value<'c> {
        if ty.is_float() { self.float(ty, value as f64) } else { self.constant(ty, ty.int_attr(value)) }
    }

    pub fn float(self, ty: Type<'c>, value: f64) -> Value<'c> {
        self.constant(ty, ty.float_attr(value))
    }

    pub fn i32(self, value: i64) -> Value<'c> {
        self.int(self.context().int(32), value)
    }

    pub fn i64(self, value: i64) -> Value<'c> {
        self.int(self.context().int(64), value)
    }

    pub fn bool(self, value: bool) -> Value<'c> {
        self.int(self.context().int(1), value.into())
    }

    /// An `arith` or `math` op whose result has the type of its first operand.
    pub fn apply(self, kind: OpKind, operands: &[Value<'c>]) -> Value<'c> {
        let ty = operands[0].ty();
        self.create(kind).operands(operands).attr("fastmath", self.fast_math.filter(|_| ty.is_float())).value(ty)
    }

    /// Applies an op to a value and a constant of its type.
    pub fn apply_int(self, kind: OpKind, value: Value<'c>, constant: i64) -> Value<'c> {
        self.apply(kind, &[value, self.int(value.ty(), constant)])
    }

    /// An integer `arith` op that is known not to overflow as a signed number.
    pub fn apply_nsw(self, kind: OpKind, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let flags = self.context().no_signed_wrap();
        self.create(kind).operands(&[left, right]).attr("overflowFlags", flags).value(left.ty())
    }

    fn either(self, on_ints: OpKind, on_floats: OpKind, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply(if left.ty().is_float() { on_floats } else { on_ints }, &[left, right])
    }

    pub fn add(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either(ArithAddI, ArithAddF, left, right)
    }

    pub fn sub(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either(ArithSubI, ArithSubF, left, right)
    }

    pub fn mul(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either(ArithMulI, ArithMulF, left, right)
    }

    pub fn min(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either(ArithMinSI, ArithMinNumF, left, right)
    }

    pub fn max(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either(ArithMaxSI, ArithMaxNumF, left, right)
    }

    pub fn and(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply(ArithAndI, &[left, right])
    }

    pub fn or(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply(ArithOrI, &[left, right])
    }

    pub fn xor(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply(ArithXOrI, &[left, right])
    }

    /// Flips every bit.
    pub fn invert(self, value: Value<'c>) -> Value<'c> {
        self.apply_int(ArithXOrI, value, -1)
    }

    /// Compares as Python does: only `Ne` holds for a NaN.
    pub fn compare(self, how: Compare, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        if !left.ty().is_float() {
            use CmpIPredicate::*;
            return self.compare_ints([Eq, Ne, Slt, Sle, Sgt, Sge][how as usize], left, right);
        }
        use CmpFPredicate::*;
        let predicate = [Oeq, Une, Olt, Ole, Ogt, Oge][how as usize];
        arith::CmpFOp::create(self, self.flags_like(left), predicate, left, right).result()
    }

    pub fn compare_int(self, how: Compare, value: Value<'c>, constant: i64) -> Value<'c> {
        self.compare(how, value, self.int(value.ty(), constant))
    }

    pub fn compare_unsigned(self, how: Compare, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        use CmpIPredicate::*;
        self.compare_ints([Eq, Ne, Ult, Ule, Ugt, Uge][how as usize], left, right)
    }

    fn compare_ints(self, predicate: CmpIPredicate, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        arith::CmpIOp::create(self, self.flags_like(left), predicate, left, right).result()
    }

    fn flags_like(self, value: Value<'c>) -> Type<'c> {
        value.ty().with_element(self.context().int(1))
    }

    pub fn select(self, condition: Value<'c>, then: Value<'c>, otherwise: Value<'c>) -> Value<'c> {
        arith::SelectOp::create(self, then.ty(), condition, then, otherwise).result()
    }

    /// A conversion to another element type.
    pub fn convert(self, kind: OpKind, value: Value<'c>, element: Type<'c>) -> Value<'c> {
        self.create(kind).operands(&[value]).value(value.ty().with_element(element))
    }

    /// The same bits as another element type.
    pub fn bitcast(self, value: Value<'c>, element: Type<'c>) -> Value<'c> {
        self.convert(ArithBitcast, value, element)
    }

    /// The bits of any scalar, in the low part of an integer of this width.
    pub fn to_bits(self, value: Value<'c>, bits: u32) -> Value<'c> {
        let own = self.context().int(value.ty().bits());
        self.resize(if value.ty() == own { value } else { self.bitcast(value, own) }, bits, false)
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    pub fn of_bits(self, bits: Value<'c>, ty: Type<'c>) -> Value<'c> {
        let own = self.resize(bits, ty.bits(), false);
        if ty.is_float() { self.bitcast(own, ty) } else { own }
    }

    /// Extends or truncates an integer.
    pub fn resize(self, value: Value<'c>, bits: u32, signed: bool) -> Value<'c> {
        let kind = match bits.cmp(&value.ty().bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Less => ArithTruncI,
            std::cmp::Ordering::Greater if signed => ArithExtSI,
            std::cmp::Ordering::Greater => ArithExtUI,
        };
        self.convert(kind, value, self.context().int(bits))
    }

    /// What an update leaves in a place that held `old`.
    pub fn update(self, update: Update, old: Value<'c>, value: Value<'c>) -> Value<'c> {
        match update {
            Update::Add => self.add(old, value),
            Update::Mul => self.mul(old, value),
            Update::Min => self.min(old, value),
            Update::Max => self.max(old, value),
            Update::UnsignedMin => self.apply(ArithMinUI, &[old, value]),
            Update::UnsignedMax => self.apply(ArithMaxUI, &[old, value]),
            Update::And => self.and(old, value),
            Update::Or => self.or(old, value),
            Update::Xor => self.xor(old, value),
            Update::Exchange => value,
        }
    }

    /// The value with which an update changes nothing.
    pub fn identity(self, update: Update, ty: Type<'c>) -> Value<'c> {
        let lowest = -1 << (ty.bits() - 1);
        match update {
            Update::Add if ty.is_float() => self.float(ty, -0.0),
            Update::Min | Update::Max if ty.is_float() => self.float(ty, f64::NAN),
            Update::Add | Update::UnsignedMax | Update::Or | Update::Xor => self.int(ty, 0),
            Update::Mul => self.int(ty, 1),
            Update::Min => self.int(ty, !lowest),
            Update::Max => self.int(ty, lowest),
            Update::UnsignedMin | Update::And => self.int(ty, -1),
            Update::Exchange => panic!("an exchange has no identity"),
        }
    }
}
