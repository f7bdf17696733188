//! Scalars of any type, as the bits in a register.

use std::sync::atomic::{AtomicU64, Ordering};

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Type {
    /// From a name such as `s32`, `i16`, `b64` or `f32`.
    pub fn named(name: &str) -> Option<Self> {
        let (letter, bits) = if name == "pred" { ("b", "1") } else { name.split_at_checked(1)? };
        let kind = match letter {
            "s" | "i" => Kind::Signed,
            "u" | "b" => Kind::Unsigned,
            "f" => Kind::Float,
            _ => return None,
        };
        Some(Self { kind, bits: bits.parse().ok().filter(|bits| (1..=64).contains(bits))? })
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn int(self, bits: u64) -> i128 {
        let unused = 64 - self.bits;
        if self.kind == Kind::Signed { ((bits << unused) as i64 >> unused).into() } else { (bits & self.mask()).into() }
    }

    pub fn saturate(self, number: i128) -> u64 {
        let lowest = if self.kind == Kind::Signed { -1 << (self.bits - 1) } else { 0 };
        number.clamp(lowest, lowest + i128::from(self.mask())) as u64
    }

    pub fn float(self, bits: u64) -> f64 {
        match self.bits {
            16 => f16::from_bits(bits as u16).to_f64(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub fn nearest(self, number: f64) -> u64 {
        match self.bits {
            16 => f16::from_f64(number).to_bits().into(),
            32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        }
    }

    /// Rounds `number + error`, where the error is too small to change an `f64`.
    pub fn round(self, (number, error): (f64, f64), rounding: Rounding) -> u64 {
        if rounding == Rounding::Nearest {
            // Rounding to odd first keeps the second rounding from meeting a false tie.
            let nudge = self.bits < 64 && error.abs() > 0.0 && number.to_bits() & 1 == 0;
            let odd = if error > 0.0 { number.next_up() } else { number.next_down() };
            return self.nearest(if nudge { odd } else { number });
        }
        let bits = self.nearest(number);
        let (missing, sign) = (number - self.float(bits) + error, 1f64.copysign(number));
        let outwards =
            (rounding, sign > 0.0) == (Rounding::Up, true) || (rounding, sign > 0.0) == (Rounding::Down, false);
        match outwards {
            true if missing * sign > 0.0 => bits + 1,
            false if missing * sign < 0.0 => bits - 1,
            _ => bits,
        }
    }

    /// Makes a denormal zero.
    pub fn flush(self, bits: u64) -> u64 {
        if self.bits == 32 && bits & 0x7f80_0000 == 0 { bits & 0x8000_0000 } else { bits }
    }
}

/// A sum and its rounding error.
pub fn sum(a: f64, b: f64) -> (f64, f64) {
    let total = a + b;
    (total, (a - (total - (total - a))) + (b - (total - a)))
}

/// `a * b + c` and its rounding error, which is exact if the product is.
pub fn fused(a: f64, b: f64, c: f64) -> (f64, f64) {
    let (result, (total, error)) = (a.mul_add(b, c), sum(a * b, c));
    (result, total - result + error + a.mul_add(b, -(a * b)))
}

/// An integer as a float and its rounding error.
pub fn split(number: i128) -> (f64, f64) {
    (number as f64, (number - number as f64 as i128) as f64)
}

/// The lesser or greater of two floats. A NaN is ignored, and -0 is less than 0.
pub fn extreme(a: f64, b: f64, greater: bool) -> f64 {
    if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_gt() == greater) { a } else { b }
}

/// A device's clock. It ticks at each reading, and starts high so that losing its upper half shows.
pub fn clock() -> u64 {
    static TICKS: AtomicU64 = AtomicU64::new(1 << 40);
    TICKS.fetch_add(1, Ordering::Relaxed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_in_each_direction() {
        let f32 = Type::named("f32").unwrap();
        let round = |a, b, rounding| f32::from_bits(f32.round(sum(a, b), rounding) as u32);
        assert_eq!(round(1.0, 1e-30, Rounding::Up), 1f32.next_up());
        assert_eq!(round(1.0, 1e-30, Rounding::Down), 1.0);
        assert_eq!(round(-1.0, 1e-30, Rounding::Zero), -(1f32.next_down()));
        assert_eq!(round(1.0 + 2f64.powi(-24), 1e-30, Rounding::Nearest), 1f32.next_up());
    }
}
