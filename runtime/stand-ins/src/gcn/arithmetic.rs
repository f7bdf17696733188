//! What the instructions without effects compute. Approximate ones are computed in double precision.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail};

use super::Formula;
use super::operand::{signed, unsigned};
use crate::numbers::{Kind, Rounding, Type, extreme, fused, split, sum};

/// The bits of 2/π after the point.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

pub struct Rule {
    /// The name without its unit and its types.
    pub stem: String,
    pub result: Type,
    pub sources: [Type; 3],
    pub formula: Formula,
}

pub fn rule(name: &str, clamps: bool, flushes: bool) -> Result<Rule> {
    let words = || name.split('_').skip(1);
    let stem = words().filter(|word| Type::named(word).is_none()).collect::<Vec<_>>().join("_");
    let types: Vec<_> = words().filter_map(Type::named).collect();
    let (&first, &last) = types.first().zip(types.last()).unwrap_or((&const { unsigned(32) }, &const { unsigned(32) }));
    let (word, int) = (unsigned(32), signed(32));
    let result = if first.bits == 24 { word } else { first };
    let (result, sources) = match stem.as_str() {
        "lshlrev" | "lshrrev" | "ashrrev" => (result, [word, last, word]),
        "lshl" | "lshr" | "ashr" | "bfe" | "bitcmp0" | "bitcmp1" => (result, [last, word, word]),
        "lshl_add" => (result, [last, word, last]),
        "bitset0" | "bitset1" => (result, [word, last, word]),
        "ldexp" if last.bits == 16 => (result, [last, signed(16), word]),
        "ldexp" | "trig_preop" | "cmp_class" | "cmpx_class" => (result, [last, int, word]),
        "mad" => (result, [last, last, result]),
        "pack_ll" | "pack_lh" | "pack_hl" | "pack_hh" => (word, [word; 3]),
        _ if stem.starts_with("cvt_ubyte") => (result, [word; 3]),
        _ => (result, [last; 3]),
    };
    let formula: Formula = match stem.split_once('_').unwrap_or((&stem, "")) {
        ("cmp" | "cmpx" | "cmpk", how) => comparison(how, last, flushes)?,
        ("cvt", how) => conversion(how, result, sources[0], flushes)?,
        ("pack", "") => Box::new(|[low, high, _], _| (high << 16 | low & 0xffff, false)),
        ("frexp", "exp") => Box::new(move |[a, ..], _| (fraction(last.float(a)).1 as u64, false)),
        _ if last.is_float() => on_floats(&stem, result, sources, flushes)?,
        _ => on_integers(&stem, result, sources, clamps)?,
    };
    let clamp =
        move |(bits, flag): (u64, bool)| (result.nearest(extreme(result.float(bits), 0.0, true).min(1.0)), flag);
    let formula: Formula =
        if clamps && result.is_float() { Box::new(move |inputs, flag| clamp(formula(inputs, flag))) } else { formula };
    Ok(Rule { stem, result, sources, formula })
}

/// Whether a scalar instruction writes its flag.
pub fn sets_scc(stem: &str) -> bool {
    let silent =
        ["mov", "cmov", "cselect", "mul", "brev", "sext", "pack", "ff1", "ctz", "flbit", "clz", "cls", "bitset", "bfm"];
    !silent.iter().any(|name| stem.starts_with(name))
}

/// What an atomic leaves in memory.
pub fn update(name: &str, ty: Type) -> Result<Formula> {
    let stem = match name {
        "swap" | "wrxchg" | "storexchg" => return Ok(Box::new(|[_, new, _], _| (new, false))),
        "cmpswap" | "cmpst" | "cmpstore" => {
            return Ok(Box::new(|[old, new, expected], _| (if old == expected { new } else { old }, false)));
        }
        "smin" | "umin" | "smax" | "umax" => &name[1..],
        _ => name,
    };
    if ty.is_float() { on_floats(stem, ty, [ty; 3], false) } else { on_integers(stem, ty, [ty; 3], false) }
}

fn comparison(how: &str, ty: Type, flushes: bool) -> Result<Formula> {
    if how == "class" {
        return Ok(Box::new(move |[a, classes, _], _| (0, classes >> class(ty, a) & 1 == 1)));
    }
    let (negated, how) = match how {
        "ne" => (false, "lg"),
        "u" => (true, "o"),
        _ => how.strip_prefix('n').map_or((false, how), |rest| (true, rest)),
    };
    let holds: fn(Ordering) -> bool = match how {
        "eq" => Ordering::is_eq,
        "lg" => Ordering::is_ne,
        "lt" => Ordering::is_lt,
        "le" => Ordering::is_le,
        "gt" => Ordering::is_gt,
        "ge" => Ordering::is_ge,
        "o" => |_| true,
        _ => bail!("an unknown comparison"),
    };
    let float = move |bits| ty.float(if flushes { ty.flush(bits) } else { bits });
    Ok(match ty.is_float() {
        true => Box::new(move |[a, b, _], _| (0, float(a).partial_cmp(&float(b)).is_some_and(holds) != negated)),
        false => Box::new(move |[a, b, _], _| (0, holds(ty.int(a).cmp(&ty.int(b))))),
    })
}

/// From 0 to 9: the two NaNs, and then infinite, normal, denormal and zero, from -∞ upwards.
fn class(ty: Type, bits: u64) -> u32 {
    let number = ty.float(bits);
    let smallest = ty.float(1 << [10, 23, 52][ty.bits.ilog2() as usize - 4]);
    let size = [0.0, smallest.next_down(), f64::MAX].iter().filter(|&&limit| number.abs() > limit).count() as u32;
    match number {
        _ if number.is_nan() => 1,
        _ if number.is_sign_negative() => 5 - size,
        _ => 6 + size,
    }
}

fn conversion(how: &str, to: Type, from: Type, flushes: bool) -> Result<Formula> {
    let flush = move |ty: Type, bits| if flushes { ty.flush(bits) } else { bits };
    Ok(match (how, to.is_float(), from.is_float()) {
        ("", true, true) => Box::new(move |[a, ..], _| (flush(to, to.nearest(from.float(flush(from, a)))), false)),
        ("", true, false) => Box::new(move |[a, ..], _| (to.round(split(from.int(a)), Rounding::Nearest), false)),
        ("", false, true) => Box::new(move |[a, ..], _| (to.saturate(from.float(a) as i128), false)),
        ("", false, false) => Box::new(move |[a, ..], _| (from.int(a) as u64, false)),
        ("flr" | "floor", ..) => Box::new(move |[a, ..], _| (to.saturate(from.float(a).floor() as i128), false)),
        _ => {
            let byte: u32 = how.strip_prefix("ubyte").context("an unknown conversion")?.parse()?;
            Box::new(move |[a, ..], _| (to.nearest((a >> (8 * byte) & 255) as f64), false))
        }
    })
}

fn scale(number: f64, exponent: f64) -> f64 {
    libm::ldexp(number, exponent.clamp(-4000.0, 4000.0) as i32)
}

fn fraction(number: f64) -> (f64, i32) {
    if number.is_finite() { libm::frexp(number) } else { (number, 0) }
}

/// The 53 bits of 2/π with which an angle is reduced, in the segment with this number.
fn reduction_constant(angle: f64, segment: f64) -> f64 {
    let exponent = (angle.to_bits() >> 52 & 0x7ff) as usize;
    let skipped = (segment as usize & 31) * 53 + exponent.saturating_sub(1077);
    let bit = |at: usize| TWO_OVER_PI.get(at / 64).map_or(0, |word| word >> (63 - at % 64) & 1);
    let bits = (skipped..skipped + 53).fold(0, |bits, at| bits << 1 | bit(at));
    scale(bits as f64, -53.0 - skipped as f64 + if exponent >= 1968 { 128.0 } else { 0.0 })
}

pub fn on_floats(stem: &str, result: Type, sources: [Type; 3], flushes: bool) -> Result<Formula> {
    let compute: fn(f64, f64, f64) -> (f64, f64) = match stem {
        "add" => |a, b, _| sum(a, b),
        "sub" => |a, b, _| sum(a, -b),
        "subrev" => |a, b, _| sum(b, -a),
        "mul" => |a, b, _| fused(a, b, -0.0),
        "fma" | "fmac" | "fmaak" | "fmamk" | "div_fmas" => fused,
        "mad" | "mac" | "madak" | "madmk" => |a, b, c| sum(f64::from((a * b) as f32), c),
        // Division is a fixed sequence from `div_scale` to `div_fixup`. Its last step computes the whole quotient here.
        "div_scale" => |a, _, _| (a, 0.0),
        "div_fixup" => |_, b, a| (a / b, (a / b).mul_add(-b, a) / b),
        "rcp" | "rcp_iflag" => |a, _, _| (1.0 / a, 0.0),
        "sqrt" => |a, _, _| (a.sqrt(), 0.0),
        "rsq" => |a, _, _| (1.0 / a.sqrt(), 0.0),
        "exp" => |a, _, _| (a.exp2(), 0.0),
        "log" => |a, _, _| (a.log2(), 0.0),
        "sin" => |a, _, _| ((a * std::f64::consts::TAU).sin(), 0.0),
        "cos" => |a, _, _| ((a * std::f64::consts::TAU).cos(), 0.0),
        "floor" => |a, _, _| (a.floor(), 0.0),
        "ceil" => |a, _, _| (a.ceil(), 0.0),
        "trunc" => |a, _, _| (a.trunc(), 0.0),
        "rndne" => |a, _, _| (a.round_ties_even(), 0.0),
        "fract" => |a, _, _| (a - a.floor(), 0.0),
        "frexp_mant" => |a, _, _| (fraction(a).0, 0.0),
        "ldexp" => |a, b, _| (scale(a, b), 0.0),
        "trig_preop" => |a, b, _| (reduction_constant(a, b), 0.0),
        "min" => |a, b, _| (extreme(a, b, false), 0.0),
        "max" => |a, b, _| (extreme(a, b, true), 0.0),
        "min3" => |a, b, c| (extreme(extreme(a, b, false), c, false), 0.0),
        "max3" => |a, b, c| (extreme(extreme(a, b, true), c, true), 0.0),
        "minmax" => |a, b, c| (extreme(extreme(a, b, false), c, true), 0.0),
        "maxmin" => |a, b, c| (extreme(extreme(a, b, true), c, false), 0.0),
        "med3" => |a, b, c| match [a, b, c].iter().any(|number| number.is_nan()) {
            true => (a.min(b).min(c), 0.0),
            false => (a.min(b).max(a.max(b).min(c)), 0.0),
        },
        _ => bail!("an unknown instruction"),
    };
    let flush = move |ty: Type, bits| if flushes { ty.flush(bits) } else { bits };
    let number = move |ty: Type, bits| if ty.is_float() { ty.float(flush(ty, bits)) } else { ty.int(bits) as f64 };
    Ok(Box::new(move |inputs, _| {
        let [a, b, c] = [0, 1, 2].map(|at| number(sources[at], inputs[at]));
        (flush(result, result.round(compute(a, b, c), Rounding::Nearest)), false)
    }))
}

fn on_integers(stem: &str, result: Type, sources: [Type; 3], clamps: bool) -> Result<Formula> {
    let bits = i128::from(result.bits);
    let width = sources[0].bits;
    let leading = move |number: i128| match number as u64 & unsigned(width).mask() {
        0 => -1,
        number => i128::from(number.leading_zeros() + width) - 64,
    };
    // The flag is whether the result is not zero, unless it is given.
    macro_rules! formula {
        (|$a:pat_param, $b:pat_param, $c:pat_param, $flag:pat_param| $value:expr $(, $out:expr)?) => {
            Box::new(move |inputs: [u64; 3], flag: bool| {
                let ([$a, $b, $c], $flag) = ([0, 1, 2].map(|at| sources[at].int(inputs[at])), i128::from(flag));
                let value: i128 = $value;
                let kept = if clamps { result.saturate(value) } else { value as u64 & result.mask() };
                (kept, *[kept != 0 $(, $out(value))?].last().expect("one flag"))
            })
        };
    }
    let overflows = move |value: i128| result.int(value as u64) != value;
    let ones = |count: i128| (1 << count) - 1;
    Ok(match stem {
        "mov" | "movk" | "sext" | "accvgpr_read" | "accvgpr_write" | "accvgpr_mov" => formula!(|a, _, _, _| a),
        "cndmask" => formula!(|a, b, _, flag| if flag == 1 { b } else { a }),
        "cselect" | "cmov" => formula!(|a, b, _, flag| if flag == 1 { a } else { b }),
        "add" | "addk" | "add_nc" | "add_co" | "add3" => formula!(|a, b, c, _| a + b + c, overflows),
        "addc" | "addc_co" | "add_co_ci" => formula!(|a, b, _, carry| a + b + carry, overflows),
        "sub" | "sub_nc" | "sub_co" => formula!(|a, b, _, _| a - b, overflows),
        "subrev" | "subrev_nc" | "subrev_co" => formula!(|a, b, _, _| b - a, overflows),
        "subb" | "subb_co" | "sub_co_ci" => formula!(|a, b, _, borrow| a - b - borrow, overflows),
        "subbrev_co" | "subrev_co_ci" => formula!(|a, b, _, borrow| b - a - borrow, overflows),
        "mul" | "mulk" | "mul_lo" | "mad" | "mad_legacy" => formula!(|a, b, c, _| a * b + c, overflows),
        "mul_hi" => formula!(|a, b, _, _| (a * b) >> 32),
        "abs" => formula!(|a, _, _, _| a.abs()),
        "absdiff" | "sad" => formula!(|a, b, c, _| (a - b).abs() + c),
        "min" => formula!(|a, b, _, _| a.min(b), |_| a < b),
        "max" => formula!(|a, b, _, _| a.max(b), |_| a > b),
        "min3" => formula!(|a, b, c, _| a.min(b).min(c)),
        "max3" => formula!(|a, b, c, _| a.max(b).max(c)),
        "minmax" => formula!(|a, b, c, _| a.min(b).max(c)),
        "maxmin" => formula!(|a, b, c, _| a.max(b).min(c)),
        "med3" => formula!(|a, b, c, _| a.min(b).max(a.max(b).min(c))),
        "and" => formula!(|a, b, _, _| a & b),
        "or" | "or3" => formula!(|a, b, c, _| a | b | c),
        "xor" | "xor3" => formula!(|a, b, c, _| a ^ b ^ c),
        "not" => formula!(|a, _, _, _| !a),
        "nand" => formula!(|a, b, _, _| !(a & b)),
        "nor" => formula!(|a, b, _, _| !(a | b)),
        "xnor" => formula!(|a, b, _, _| !(a ^ b)),
        "andn2" | "and_not1" => formula!(|a, b, _, _| a & !b),
        "orn2" | "or_not1" => formula!(|a, b, _, _| a | !b),
        "and_or" => formula!(|a, b, c, _| a & b | c),
        "xad" => formula!(|a, b, c, _| (a ^ b) + c),
        "bfi" => formula!(|a, b, c, _| a & b | !a & c),
        "lshl" | "lshl_add" => formula!(|a, b, c, _| (a << (b % bits)).wrapping_add(c)),
        "lshl_or" => formula!(|a, b, c, _| a << (b % bits) | c),
        "add_lshl" => formula!(|a, b, c, _| (a + b) << (c % bits)),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            let count: u32 = stem[4..5].parse()?;
            formula!(|a, b, _, _| (a << count) + b, overflows)
        }
        "lshr" | "ashr" => formula!(|a, b, _, _| a >> (b % bits)),
        "lshlrev" => formula!(|a, b, _, _| b << (a % bits)),
        "lshrrev" | "ashrrev" => formula!(|a, b, _, _| b >> (a % bits)),
        "alignbit" => formula!(|a, b, c, _| (a << 32 | b) >> (c & 31)),
        "alignbyte" => formula!(|a, b, c, _| (a << 32 | b) >> (8 * (c & 3))),
        "bfm" => formula!(|a, b, _, _| ones(a % bits) << (b % bits)),
        // The scalar form has the width in the upper half of the offset.
        "bfe" => formula!(|a, b, c, _| match if c == 0 { (b >> 16 & 127).min(bits) } else { c & 31 } {
            0 => 0,
            length => Type { bits: length as u32, ..result }.int((a >> (b % bits)) as u64),
        }),
        "bitset0" => formula!(|a, b, _, _| b & !(1 << (a % bits))),
        "bitset1" => formula!(|a, b, _, _| b | 1 << (a % bits)),
        "bitcmp0" => formula!(|a, b, _, _| !a >> (b % bits) & 1),
        "bitcmp1" => formula!(|a, b, _, _| a >> (b % bits) & 1),
        "brev" | "bfrev" => formula!(|a, _, _, _| ((a as u64).reverse_bits() >> (64 - bits)).into()),
        "bcnt" | "bcnt1" => formula!(|a, b, _, _| i128::from(a.count_ones()) + b),
        "mbcnt_lo" => formula!(|a, b, lane, _| i128::from((a & ones(lane)).count_ones()) + b),
        "mbcnt_hi" => formula!(|a, b, lane, _| i128::from((a << 32 & ones(lane)).count_ones()) + b),
        "ff1" | "ffbl" | "ctz" => formula!(|a, _, _, _| if a == 0 { -1 } else { a.trailing_zeros().into() }),
        "flbit" | "ffbh" | "clz" | "cls" if sources[0].kind == Kind::Signed => {
            formula!(|a, _, _, _| leading(if a < 0 { !a } else { a }))
        }
        "flbit" | "ffbh" | "clz" => formula!(|a, _, _, _| leading(a)),
        "pack_ll" | "pack_lh" | "pack_hl" | "pack_hh" => {
            let [low, high] = [5, 6].map(|at| if &stem[at..=at] == "h" { 16 } else { 0 });
            formula!(|a, b, _, _| a >> low & 0xffff | b >> high << 16)
        }
        "perm" => formula!(|a, b, c, _| {
            let byte = |choice: i128| match choice {
                0..8 => (a << 32 | b) >> (8 * choice) & 255,
                8..12 => 255 * ((a << 32 | b) >> (16 * (choice - 8) + 15) & 1),
                12 => 0,
                _ => 255,
            };
            (0..4).map(|at| byte(c >> (8 * at) & 255) << (8 * at)).sum()
        }),
        _ => bail!("an unknown instruction"),
    })
}
