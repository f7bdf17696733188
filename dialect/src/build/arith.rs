//! Arithmetic, on scalars and vectors alike. Integers are signed unless a method says otherwise.

use super::Builder;
use crate::{Attr, Type, Update, Value};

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
        self.op("arith.constant").attr("value", value).value(ty)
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
    pub fn apply(self, name: &str, operands: &[Value<'c>]) -> Value<'c> {
        let ty = operands[0].ty();
        self.op(name).operands(operands).attr("fastmath", self.fast_math.filter(|_| ty.is_float())).value(ty)
    }

    /// Applies an op to a value and a constant of its type.
    pub fn apply_int(self, name: &str, value: Value<'c>, constant: i64) -> Value<'c> {
        self.apply(name, &[value, self.int(value.ty(), constant)])
    }

    /// An integer `arith` op that is known not to overflow.
    pub fn exactly(self, name: &str, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let flags = self.context().no_signed_wrap();
        self.op(name).operands(&[left, right]).attr("overflowFlags", flags).value(left.ty())
    }

    fn either(self, on_ints: &str, on_floats: &str, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply(if left.ty().is_float() { on_floats } else { on_ints }, &[left, right])
    }

    pub fn add(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either("arith.addi", "arith.addf", left, right)
    }

    pub fn sub(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either("arith.subi", "arith.subf", left, right)
    }

    pub fn mul(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either("arith.muli", "arith.mulf", left, right)
    }

    pub fn min(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either("arith.minsi", "arith.minnumf", left, right)
    }

    pub fn max(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.either("arith.maxsi", "arith.maxnumf", left, right)
    }

    pub fn and(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply("arith.andi", &[left, right])
    }

    pub fn or(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply("arith.ori", &[left, right])
    }

    pub fn xor(self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply("arith.xori", &[left, right])
    }

    /// Flips every bit.
    pub fn invert(self, value: Value<'c>) -> Value<'c> {
        self.apply_int("arith.xori", value, -1)
    }

    /// Compares as Python does: only `Ne` holds for a NaN.
    pub fn compare(self, how: Compare, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        if left.ty().is_float() {
            self.predicate("arith.cmpf", [1, 13, 4, 5, 2, 3][how as usize], left, right)
        } else {
            self.predicate("arith.cmpi", how as i64, left, right)
        }
    }

    pub fn compare_int(self, how: Compare, value: Value<'c>, constant: i64) -> Value<'c> {
        self.compare(how, value, self.int(value.ty(), constant))
    }

    pub fn compare_unsigned(self, how: Compare, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.predicate("arith.cmpi", [0, 1, 6, 7, 8, 9][how as usize], left, right)
    }

    fn predicate(self, name: &str, number: i64, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let flags = left.ty().with_element(self.context().int(1));
        self.op(name).operands(&[left, right]).int("predicate", number).value(flags)
    }

    pub fn select(self, condition: Value<'c>, then: Value<'c>, otherwise: Value<'c>) -> Value<'c> {
        self.op("arith.select").operands(&[condition, then, otherwise]).value(then.ty())
    }

    /// A conversion to another element type, by the name of its op.
    pub fn convert(self, name: &str, value: Value<'c>, element: Type<'c>) -> Value<'c> {
        self.op(name).operands(&[value]).value(value.ty().with_element(element))
    }

    /// Extends or truncates an integer.
    pub fn resize(self, value: Value<'c>, bits: u32, signed: bool) -> Value<'c> {
        let name = match bits.cmp(&value.ty().bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Less => "arith.trunci",
            std::cmp::Ordering::Greater if signed => "arith.extsi",
            std::cmp::Ordering::Greater => "arith.extui",
        };
        self.convert(name, value, self.context().int(bits))
    }

    /// What an update leaves in a place that held `old`.
    pub fn update(self, update: Update, old: Value<'c>, value: Value<'c>) -> Value<'c> {
        match update {
            Update::Add => self.add(old, value),
            Update::Mul => self.mul(old, value),
            Update::Min => self.min(old, value),
            Update::Max => self.max(old, value),
            Update::UnsignedMin => self.apply("arith.minui", &[old, value]),
            Update::UnsignedMax => self.apply("arith.maxui", &[old, value]),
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
