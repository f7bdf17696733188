//! Quantised floats, which are converted with integer arithmetic on the bits of an `f32` or `f64`.
//!
//! The exponent is biased as in IEEE 754, and 0 stands for the number zero. There are no subnormal numbers, infinities
//! or NaNs: what is too small becomes zero, and the rest the largest number. Ties round away from zero.

use qd_dialect::OpKind::{ArithAddI, ArithMaxSI, ArithMinSI, ArithOrI, ArithSIToFP, ArithShLI, ArithShRUI, ArithSubI};
use qd_dialect::qd::BitsAttr;
use qd_dialect::{Builder, Compare, Type, Value};

use super::bits::{extract, insert, lowest, ones};

/// Converts between one type of float, and numbers that have their exponent in one run of bits.
pub struct Floats<'a, 'c> {
    b: Builder<'c>,
    ty: Type<'c>,
    exponent: &'a BitsAttr,
    /// The bits of the type's fraction.
    fraction: i64,
    /// What a stored exponent lacks to be one of the type.
    rebias: i64,
    /// The largest exponent of the type that can be stored, and is that of a finite number.
    top: i64,
}

/// The bits of the digits that are not their sign.
fn precision(digits: &BitsAttr) -> i64 {
    digits.count - i64::from(digits.is_signed)
}

impl<'a, 'c> Floats<'a, 'c> {
    pub fn new(b: Builder<'c>, ty: Type<'c>, exponent: &'a BitsAttr) -> Self {
        let fraction = i64::from(if ty.bits() == 32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }) - 1;
        let own_exponent = i64::from(ty.bits()) - 1 - fraction;
        let bias = |count: i64| ones(count - 1) as i64;
        let rebias = bias(own_exponent) - bias(exponent.count);
        let top = (ones(exponent.count) as i64 + rebias).min(ones(own_exponent) as i64 - 1);
        Self { b, ty, exponent, fraction, rebias, top }
    }

    fn sign_position(&self) -> i64 {
        i64::from(self.ty.bits()) - 1
    }

    /// The bits of the largest number that has `precision` bits of fraction.
    fn largest(&self, precision: i64) -> i64 {
        self.top << self.fraction | (ones(precision) as i64) << (self.fraction - precision)
    }

    fn zero_unless(&self, condition: Value<'c>, value: Value<'c>) -> Value<'c> {
        self.b.select(condition, value, self.b.int(value.ty(), 0))
    }

    /// The sign where the digits have it, and the bits of the magnitude. Unsigned digits take a negative number as zero.
    fn split(&self, value: Value<'c>, digits: &BitsAttr) -> (Value<'c>, Value<'c>) {
        let (b, bits) = (self.b, self.b.bitcast(value, self.b.context().int(self.ty.bits())));
        if !digits.is_signed {
            return (b.int(bits.ty(), 0), b.apply_int(ArithMaxSI, bits, 0));
        }
        let sign = b.apply_int(ArithShRUI, bits, self.sign_position());
        (b.apply_int(ArithShLI, sign, precision(digits)), lowest(b, bits, self.sign_position()))
    }

    /// The float that has the bits of a magnitude, and the sign that the `stored` digits have.
    fn join(&self, magnitude: Value<'c>, stored: Value<'c>, digits: &BitsAttr) -> Value<'c> {
        let (b, sign) = (self.b, self.b.apply_int(ArithShRUI, stored, precision(digits)));
        b.bitcast(b.or(magnitude, b.apply_int(ArithShLI, sign, self.sign_position())), self.ty)
    }

    /// The bits of the power of two that a cell's exponent stands for, and whether that exponent is not 0.
    fn power(&self, cell: Value<'c>) -> (Value<'c>, Value<'c>) {
        let (b, stored) = (self.b, extract(self.b, cell, self.exponent, self.ty.bits()));
        let power = b.apply_int(ArithShLI, b.apply_int(ArithAddI, stored, self.rebias), self.fraction);
        (power, b.compare_int(Compare::Ne, stored, 0))
    }

    pub fn read(&self, cell: Value<'c>, digits: &BitsAttr) -> Value<'c> {
        let (b, stored) = (self.b, extract(self.b, cell, digits, self.ty.bits()));
        let fraction = b.apply_int(ArithShLI, lowest(b, stored, precision(digits)), self.fraction - precision(digits));
        let (power, is_not_zero) = self.power(cell);
        self.join(self.zero_unless(is_not_zero, b.or(power, fraction)), stored, digits)
    }

    pub fn write(&self, cell: Value<'c>, digits: &BitsAttr, value: Value<'c>) -> Value<'c> {
        let (b, kept) = (self.b, precision(digits));
        let ((sign, magnitude), dropped) = (self.split(value, digits), self.fraction - kept);
        let in_range = b.apply_int(ArithMinSI, magnitude, self.largest(kept));
        // Where the fraction rounds up to 1, the carry goes into the exponent.
        let rounded = b.apply_int(ArithShRUI, b.apply_int(ArithAddI, in_range, (1 << dropped) >> 1), dropped);
        let code = b.apply_int(ArithSubI, rounded, self.rebias << kept);
        let code = self.zero_unless(b.compare_int(Compare::Ge, code, 1 << kept), code);
        let cell = insert(b, cell, self.exponent, b.apply_int(ArithShRUI, code, kept));
        insert(b, cell, digits, b.or(sign, lowest(b, code, kept)))
    }

    /// The highest bit of shared digits is worth the power of two, and those of a smaller number start with zeros.
    pub fn read_shared(&self, cell: Value<'c>, digits: &BitsAttr) -> Value<'c> {
        let (b, stored) = (self.b, extract(self.b, cell, digits, self.ty.bits()));
        let count = b.convert(ArithSIToFP, lowest(b, stored, precision(digits)), self.ty);
        let significand = b.mul(count, b.float(self.ty, 0.5f64.powi(precision(digits) as i32 - 1)));
        let magnitude = b.mul(significand, b.bitcast(self.power(cell).0, self.ty));
        self.join(b.bitcast(magnitude, stored.ty()), stored, digits)
    }

    /// Stores a value for each of the `sharers`, with the exponent of the largest.
    pub fn write_shared(&self, mut cell: Value<'c>, sharers: &[BitsAttr], values: &[Value<'c>]) -> Value<'c> {
        let b = self.b;
        let split = |(&value, digits)| {
            let (sign, magnitude) = self.split(value, digits);
            (sign, b.apply_int(ArithMinSI, magnitude, self.largest(self.fraction)))
        };
        let parts: Vec<_> = values.iter().zip(sharers).map(split).collect();
        let largest = parts.iter().map(|part| part.1).reduce(|left, right| b.max(left, right)).expect("a sharer");
        let shared = b.apply_int(ArithShRUI, largest, self.fraction);
        let is_not_zero = b.compare_int(Compare::Gt, shared, self.rebias);
        for ((sign, magnitude), digits) in parts.into_iter().zip(sharers) {
            let aligned = self.zero_unless(is_not_zero, self.align(magnitude, shared, precision(digits)));
            cell = insert(b, cell, digits, b.or(sign, aligned));
        }
        insert(b, cell, self.exponent, self.zero_unless(is_not_zero, b.apply_int(ArithSubI, shared, self.rebias)))
    }

    /// The `kept` digits of a magnitude under an exponent that is at least its own.
    fn align(&self, magnitude: Value<'c>, shared: Value<'c>, kept: i64) -> Value<'c> {
        let (b, own) = (self.b, self.b.apply_int(ArithShRUI, magnitude, self.fraction));
        let significand = b.apply_int(ArithOrI, lowest(b, magnitude, self.fraction), 1 << self.fraction);
        // One more digit is kept at first, to round by. A shift beyond the significand leaves none.
        let shift = b.apply_int(ArithAddI, b.sub(shared, own), self.fraction - kept);
        let halves = b.apply(ArithShRUI, &[significand, b.apply_int(ArithMinSI, shift, self.fraction + 1)]);
        let rounded = b.apply_int(ArithShRUI, b.apply_int(ArithAddI, halves, 1), 1);
        self.zero_unless(b.compare_int(Compare::Ne, own, 0), b.apply_int(ArithMinSI, rounded, ones(kept) as i64))
    }
}
