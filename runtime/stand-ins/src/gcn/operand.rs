//! The operands of instructions, and the registers that they name.

use anyhow::{Context, Result, bail};

use super::{ACCUMULATORS, EXEC, FLAT_SCRATCH, M0, PRIVATE, SCALARS, SCC, SHARED, VCC, VECTORS};
use crate::memory::GARBAGE;
use crate::numbers::{Kind, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Scalar(usize),
    Vector(usize),
    Constant(u64),
    Lane,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub place: Place,
    /// The part of the register, or of the pair, that is meant.
    pub shift: u32,
    pub part: Type,
    /// Whether a write leaves the rest of the register alone.
    pub merges: bool,
    /// The bits that `|x|` clears and that `-x` flips.
    pub cleared: u64,
    pub flipped: u64,
}

pub const fn unsigned(bits: u32) -> Type {
    Type { kind: Kind::Unsigned, bits }
}

pub const fn signed(bits: u32) -> Type {
    Type { kind: Kind::Signed, bits }
}

impl Operand {
    pub const NONE: Self = Self::constant(0);

    pub const fn new(place: Place, bits: u32) -> Self {
        Self { place, shift: 0, part: unsigned(bits), merges: false, cleared: 0, flipped: 0 }
    }

    pub const fn constant(bits: u64) -> Self {
        Self::new(Place::Constant(bits), 64)
    }

    pub fn parse(text: &str, ty: Type) -> Result<Self> {
        let sign = 1 << (ty.bits - 1);
        let inside = |name| text.strip_prefix(name).and_then(|rest: &str| rest.strip_suffix([')', '|']));
        if let Some(bits) = constant(text, ty) {
            return Ok(Self::new(Place::Constant(bits), ty.bits.max(32)));
        } else if let Some(inner) = text.strip_prefix('-').or(inside("neg(")) {
            return Ok(Self { flipped: sign, ..Self::parse(inner, ty)? });
        } else if let Some(inner) = inside("|").or(inside("abs(")) {
            return Ok(Self { cleared: sign, ..Self::parse(inner, ty)? });
        } else if let Some(inner) = inside("sext(") {
            return Ok(Self { part: signed(ty.bits), ..Self::parse(inner, ty)? });
        } else if let Some((register, half)) = text.split_once('.') {
            return Ok(Self::parse(register, ty)?.half(half == "h"));
        }
        let place = match text.trim_end_matches("_lo").trim_end_matches("_hi") {
            "null" | "off" => return Ok(Self::NONE),
            "src_shared_base" => return Ok(Self::constant(SHARED)),
            "src_private_base" => return Ok(Self::constant(PRIVATE)),
            "vcc" => Place::Scalar(VCC),
            "exec" => Place::Scalar(EXEC),
            "src_scc" => Place::Scalar(SCC),
            "m0" => Place::Scalar(M0),
            "flat_scratch" => Place::Scalar(FLAT_SCRATCH),
            _ => {
                let first = text.get(1..).and_then(|rest| rest.trim_start_matches('[').split(':').next()?.parse().ok());
                match (&text[..1], first.with_context(|| format!("{text} is no operand"))?) {
                    ("s", number) => Place::Scalar(number),
                    ("v", number) => Place::Vector(number),
                    ("a", number) => Place::Vector(ACCUMULATORS + number),
                    _ => bail!("{text} is no operand"),
                }
            }
        };
        Ok(Self::new(place, ty.bits).after(usize::from(text.ends_with("_hi"))))
    }

    /// The same operand, so many registers on.
    pub fn after(self, count: usize) -> Self {
        let place = match self.place {
            Place::Scalar(number) => Place::Scalar(number + count),
            Place::Vector(number) => Place::Vector(number + count),
            Place::Constant(bits) => Place::Constant(bits.checked_shr(32 * count as u32).unwrap_or(0)),
            Place::Lane => Place::Lane,
        };
        Self { place, ..self }
    }

    pub fn half(self, high: bool) -> Self {
        Self { shift: 16 * u32::from(high), part: Type { bits: 16, ..self.part }, merges: true, ..self }
    }

    /// Narrows it to a part such as `BYTE_2` or `WORD_0`.
    pub fn select(self, name: Option<&str>) -> Self {
        let Some((unit, position)) = name.and_then(|name| name.split_once('_')) else { return self };
        let bits = if unit == "BYTE" { 8 } else { 16 };
        Self { shift: bits * position.parse().unwrap_or(0), part: Type { bits, ..self.part }, ..self }
    }

    pub fn scalar(self) -> Option<usize> {
        if let Place::Scalar(number) = self.place { Some(number) } else { None }
    }
}

pub fn integer(text: &str) -> Option<u64> {
    match (text.strip_prefix('-'), text.strip_prefix("0x")) {
        (Some(rest), _) => integer(rest).map(u64::wrapping_neg),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => text.parse().ok(),
    }
}

fn constant(text: &str, ty: Type) -> Option<u64> {
    let Some(bits) = integer(text) else {
        let number: f64 = text.parse().ok()?;
        let is_turn = text.starts_with("0.159");
        let width = Type { bits: if ty.is_float() { ty.bits } else { ty.bits.max(32) }, ..ty };
        return Some(width.nearest(if is_turn { f64::from_bits(0x3fc4_5f30_6dc9_c882) } else { number }));
    };
    // A literal has 32 bits, which are the upper half of a double.
    let is_short = ty.bits == 64 && text.starts_with("0x") && bits >> 32 == 0;
    Some(match ty.kind {
        Kind::Float if is_short => bits << 32,
        Kind::Signed if is_short => signed(32).int(bits) as u64,
        _ => bits,
    })
}

/// The registers of a wave.
pub struct Registers {
    pub scalars: [u32; SCALARS],
    pub vectors: Vec<[u32; 64]>,
}

impl Registers {
    pub fn new() -> Self {
        let garbage = u32::from_ne_bytes([GARBAGE; 4]);
        Self { scalars: [garbage; SCALARS], vectors: vec![[garbage; 64]; VECTORS] }
    }

    pub fn get(&self, operand: &Operand, lane: usize) -> u64 {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let whole = match (operand.place, operand.part.bits > 32) {
            (Place::Scalar(at), true) => pair(self.scalars[at], self.scalars[at + 1]),
            (Place::Scalar(at), false) => self.scalars[at].into(),
            (Place::Vector(at), true) => pair(self.vectors[at][lane], self.vectors[at + 1][lane]),
            (Place::Vector(at), false) => self.vectors[at][lane].into(),
            (Place::Constant(bits), _) => bits,
            (Place::Lane, _) => lane as u64,
        };
        (operand.part.int(whole >> operand.shift) as u64 & !operand.cleared) ^ operand.flipped
    }

    pub fn set(&mut self, operand: &Operand, lane: usize, value: u64) {
        let mask = operand.part.mask() << operand.shift;
        for word in 0..operand.part.bits.div_ceil(32) as usize {
            let register = match operand.place {
                Place::Scalar(at) => &mut self.scalars[at + word],
                Place::Vector(at) => &mut self.vectors[at + word][lane],
                _ => return,
            };
            let kept = if operand.merges { *register & !mask as u32 } else { 0 };
            *register = kept | ((value << operand.shift & mask) >> (32 * word)) as u32;
        }
    }
}
