//! What the instructions without effects compute. Approximate ones are computed in double precision.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail};

use super::Formula;
use crate::numbers::{Kind, Rounding, Type, extreme, fused, split, sum};

/// An instruction's name and modifiers, such as `add.rn.f32`.
pub struct Opcode<'t> {
    pub name: &'t str,
    modifiers: Vec<&'t str>,
}

impl<'t> Opcode<'t> {
    pub fn new(word: &'t str) -> Self {
        let mut parts = word.split('.');
        Self { name: parts.next().unwrap_or_default(), modifiers: parts.collect() }
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    fn types(&self) -> impl Iterator<Item = Type> {
        self.modifiers.iter().filter_map(|name| Type::named(name))
    }

    pub fn ty(&self) -> Result<Type> {
        self.types().next().context("an unknown type")
    }

    /// For an instruction on a packed type such as `f32x2`, that which it applies to each half of its operands.
    fn on_one_half(&self) -> Option<Self> {
        let (packed, others) = self.modifiers.split_last()?;
        let is_elementwise = matches!(self.name, "add" | "sub" | "mul" | "fma" | "min" | "max" | "neg" | "abs");
        let element = packed.strip_suffix("x2").filter(|_| is_elementwise)?;
        Some(Self { name: self.name, modifiers: [others, &[element]].concat() })
    }

    fn rounding(&self) -> Rounding {
        let modes = [("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];
        modes.into_iter().find(|(name, _)| self.has(name)).map_or(Rounding::Nearest, |(_, mode)| mode)
    }
}

pub fn formula(opcode: &Opcode) -> Result<Formula> {
    if let Some(half) = opcode.on_one_half() {
        let (ty, compute) = (half.ty()?, formula(&half)?);
        let half_at =
            move |inputs: [u64; 4], shift: u32| compute(inputs.map(|bits| bits >> shift & ty.mask())) << shift;
        return Ok(Box::new(move |inputs| half_at(inputs, 0) | half_at(inputs, ty.bits)));
    }
    let ty = opcode.ty()?;
    Ok(match opcode.name {
        "mov" | "cvta" => Box::new(move |[a, ..]| a & ty.mask()),
        "selp" => Box::new(|[a, b, flag, _]| if flag & 1 == 1 { a } else { b }),
        "setp" => comparison(opcode, ty)?,
        // Two singles become halves in one word, the first in its upper bits.
        "cvt" if opcode.has("f16x2") => {
            let narrow = conversion(opcode, Type { bits: 16, ..ty }, ty);
            Box::new(move |[upper, lower, ..]| narrow([upper; 4]) << 16 | narrow([lower; 4]))
        }
        "cvt" => conversion(opcode, ty, opcode.types().nth(1).context("an unknown type")?),
        _ if ty.is_float() => on_floats(opcode, opcode.name, ty)?,
        _ => on_integers(opcode, opcode.name, ty)?,
    })
}

/// What an `atom` leaves in memory.
pub fn update(opcode: &Opcode) -> Result<Formula> {
    let (ty, names) = (opcode.ty()?, ["exch", "cas", "add", "min", "max", "and", "or", "xor"]);
    Ok(match names.into_iter().find(|name| opcode.has(name)).context("an unknown update")? {
        "exch" => Box::new(|[_, new, ..]| new),
        "cas" => Box::new(move |[old, expected, new, _]| if old == expected & ty.mask() { new } else { old }),
        name if ty.is_float() => on_floats(opcode, name, ty)?,
        name => on_integers(opcode, name, ty)?,
    })
}

/// The result or the carry of an instruction whose last operand is the carry flag.
pub fn with_carry(opcode: &Opcode, carry: bool) -> Result<Formula> {
    let ty = Type { kind: Kind::Unsigned, ..opcode.ty()? };
    let (stem, product) = (opcode.name.trim_end_matches('c'), on_integers(opcode, "mul", opcode.ty()?)?);
    let (subtracts, multiplies) = (stem == "sub", stem == "mad");
    Ok(Box::new(move |inputs @ [a, b, c, flag]| {
        let (a, b) = if multiplies { (product(inputs), c) } else { (a, b) };
        let total = ty.int(a) + (ty.int(b) + ty.int(flag)) * if subtracts { -1 } else { 1 };
        if carry { (total >> ty.bits) as u64 & 1 } else { total as u64 & ty.mask() }
    }))
}

fn comparison(opcode: &Opcode, ty: Type) -> Result<Formula> {
    let (how, flushes) = (opcode.modifiers[0], opcode.has("ftz"));
    let unordered = how == "nan" || how.ends_with('u');
    let holds: fn(Ordering) -> bool = match how.trim_end_matches('u') {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" | "lo" => Ordering::is_lt,
        "le" | "ls" => Ordering::is_le,
        "gt" | "hi" => Ordering::is_gt,
        "ge" | "hs" => Ordering::is_ge,
        "num" => |_| true,
        "nan" => |_| false,
        _ => bail!("an unknown comparison"),
    };
    let float = move |bits| ty.float(if flushes { ty.flush(bits) } else { bits });
    Ok(match ty.is_float() {
        true => Box::new(move |[a, b, ..]| float(a).partial_cmp(&float(b)).map_or(unordered, holds).into()),
        false => Box::new(move |[a, b, ..]| holds(ty.int(a).cmp(&ty.int(b))).into()),
    })
}

type Whole = fn(f64) -> f64;

fn conversion(opcode: &Opcode, to: Type, from: Type) -> Formula {
    let (rounding, saturates, flushes) = (opcode.rounding(), opcode.has("sat"), opcode.has("ftz"));
    let whole: [(_, Whole); 4] =
        [("rni", f64::round_ties_even), ("rzi", f64::trunc), ("rmi", f64::floor), ("rpi", f64::ceil)];
    let whole = whole.into_iter().find(|(name, _)| opcode.has(name)).map(|(_, round)| round);
    let float = move |bits| {
        let number = from.float(if flushes { from.flush(bits) } else { bits });
        whole.map_or(number, |round| round(number))
    };
    match (to.is_float(), from.is_float()) {
        (true, true) if saturates => Box::new(move |[a, ..]| to.nearest(extreme(float(a), 0.0, true).min(1.0))),
        (true, true) => Box::new(move |[a, ..]| to.round((float(a), 0.0), rounding)),
        (true, false) => Box::new(move |[a, ..]| to.round(split(from.int(a)), rounding)),
        // A NaN gives 0, unless one of the types has 64 bits.
        (false, true) if to.bits.max(from.bits) == 64 => {
            Box::new(move |[a, ..]| if float(a).is_nan() { 1 << (to.bits - 1) } else { to.saturate(float(a) as i128) })
        }
        (false, true) => Box::new(move |[a, ..]| to.saturate(float(a) as i128)),
        (false, false) if saturates => Box::new(move |[a, ..]| to.saturate(from.int(a))),
        (false, false) => Box::new(move |[a, ..]| to.int(from.int(a) as u64) as u64),
    }
}

fn on_floats(opcode: &Opcode, name: &str, ty: Type) -> Result<Formula> {
    let compute: fn(f64, f64, f64) -> (f64, f64) = match name {
        "add" => |a, b, _| sum(a, b),
        "sub" => |a, b, _| sum(a, -b),
        "mul" => |a, b, _| fused(a, b, -0.0),
        "fma" | "mad" => fused,
        "div" => |a, b, _| (a / b, (a / b).mul_add(-b, a) / b),
        "rcp" => |a, _, _| (1.0 / a, (1.0 / a).mul_add(-a, 1.0) / a),
        "sqrt" => |a, _, _| (a.sqrt(), a.sqrt().mul_add(-a.sqrt(), a) / (2.0 * a.sqrt())),
        "rsqrt" => |a, _, _| (1.0 / a.sqrt(), 0.0),
        "ex2" => |a, _, _| (a.exp2(), 0.0),
        "lg2" => |a, _, _| (a.log2(), 0.0),
        "sin" => |a, _, _| (a.sin(), 0.0),
        "cos" => |a, _, _| (a.cos(), 0.0),
        "tanh" => |a, _, _| (a.tanh(), 0.0),
        "neg" => |a, _, _| (-a, 0.0),
        "abs" => |a, _, _| (a.abs(), 0.0),
        "copysign" => |a, b, _| (b.copysign(a), 0.0),
        "min" if !opcode.has("NaN") => |a, b, _| (extreme(a, b, false), 0.0),
        "max" if !opcode.has("NaN") => |a, b, _| (extreme(a, b, true), 0.0),
        _ => bail!("an unknown instruction"),
    };
    let (rounding, flushes) = (opcode.rounding(), opcode.has("ftz"));
    let flush = move |bits| if flushes { ty.flush(bits) } else { bits };
    Ok(Box::new(move |inputs| {
        let [a, b, c, _] = inputs.map(|bits| ty.float(flush(bits)));
        flush(ty.round(compute(a, b, c), rounding))
    }))
}

fn on_integers(opcode: &Opcode, name: &str, ty: Type) -> Result<Formula> {
    let (bits, wide) = (u64::from(ty.bits), opcode.has("wide"));
    let mask = if wide { Type { bits: 2 * ty.bits, ..ty }.mask() } else { ty.mask() };
    let shift = if opcode.has("hi") { ty.bits } else { 0 };
    let (clamps, leftwards) = (opcode.has("clamp"), opcode.has("l"));
    macro_rules! formula {
        (|$a:pat_param, $b:pat_param, $raw:pat_param| $result:expr) => {
            Box::new(move |raw: [u64; 4]| {
                let ($a, $b, $raw) = (ty.int(raw[0]), ty.int(raw[1]), raw);
                ($result) as u64 & mask
            })
        };
    }
    Ok(match name {
        "add" => formula!(|a, b, _| a + b),
        "sub" => formula!(|a, b, _| a - b),
        "mul" => formula!(|a, b, _| a.wrapping_mul(b) >> shift),
        "mad" => formula!(|a, b, [_, _, c, _]| (a.wrapping_mul(b) >> shift).wrapping_add(c.into())),
        "div" => formula!(|a, b, _| a.checked_div(b).unwrap_or(-1)),
        "rem" => formula!(|a, b, _| a.checked_rem(b).unwrap_or(-1)),
        "neg" => formula!(|a, _, _| -a),
        "abs" => formula!(|a, _, _| a.unsigned_abs()),
        "min" if !opcode.has("relu") => formula!(|a, b, _| a.min(b)),
        "max" if !opcode.has("relu") => formula!(|a, b, _| a.max(b)),
        "min" => formula!(|a, b, _| a.min(b).max(0)),
        "max" => formula!(|a, b, _| a.max(b).max(0)),
        "and" => formula!(|a, b, _| a & b),
        "or" => formula!(|a, b, _| a | b),
        "xor" => formula!(|a, b, _| a ^ b),
        "not" => formula!(|a, _, _| !a),
        "shl" => formula!(|a, _, [_, count, ..]| a << (count as u32).min(64)),
        "shr" => formula!(|a, _, [_, count, ..]| a >> (count as u32).min(64)),
        "popc" => formula!(|a, _, _| a.count_ones()),
        "clz" => formula!(|a, _, _| a.leading_zeros() - (128 - ty.bits)),
        "brev" => formula!(|a, _, _| (a as u64).reverse_bits() >> (64 - bits)),
        "bfe" => formula!(|a, _, [_, start, length, _]| match (length & 255).min(bits) as u32 {
            0 => 0,
            bits => Type { bits, ..ty }.int((a >> (start & 255).min(64)) as u64),
        }),
        "bfi" => formula!(|a, b, [_, _, start, length]| {
            let field = ((1 << (length & 255).min(64)) - 1) << (start & 255).min(63);
            b & !field | a << (start & 255).min(63) & field
        }),
        "shf" => formula!(|low, high, [_, _, count, _]| {
            let count = if clamps { (count as u32).min(32) } else { count as u32 & 31 };
            (high << 32 | low) >> if leftwards { 32 - count } else { count }
        }),
        "prmt" if opcode.modifiers.len() == 1 => formula!(|low, high, [_, _, choices, _]| {
            let bytes = ((high << 32 | low) as u64).to_le_bytes();
            u32::from_le_bytes([0, 4, 8, 12].map(|at| (choices >> at) as usize).map(|choice| match choice & 8 {
                0 => bytes[choice & 7],
                _ => (bytes[choice & 7] as i8 >> 7) as u8,
            }))
        }),
        _ => bail!("an unknown instruction"),
    })
}
