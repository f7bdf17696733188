//! From the text of one instruction to actions.

use anyhow::{Context, Result, bail, ensure};

use super::arithmetic::{self, Rule};
use super::operand::{Operand, Place, integer, signed, unsigned};
use super::{
    Action, Address, Compute, EXEC, IMAGE, INDICES, M0, Module, PRIVATE, SCALAR_TEMPORARY, SCC, SHARED, TEMPORARY, VCC,
};
use crate::numbers::{Kind, Type, clock};

/// Instructions that only affect timing, caches or modes that the interpreter has no use for.
const IGNORED: [&str; 18] = [
    "s_nop",
    "s_waitcnt",
    "s_delay_alu",
    "s_clause",
    "s_code_end",
    "s_sendmsg",
    "s_sleep",
    "s_setprio",
    "s_setreg",
    "s_denorm_mode",
    "s_set_inst_prefetch",
    "s_inst_prefetch",
    "s_ttracedata",
    "v_nop",
    "buffer_wb",
    "buffer_inv",
    "buffer_gl",
    "s_dcache",
];

struct Text<'t> {
    module: &'t Module,
    name: &'t str,
    operands: Vec<&'t str>,
    modifiers: Vec<&'t str>,
}

pub fn instruction(module: &Module, text: &str, next: u64) -> Result<Vec<Action>> {
    if text.starts_with("s_memrealtime") || text.contains("MSG_RTN_GET_REALTIME") {
        let (result, formula) = (Text::new(module, text).operand(0, unsigned(64))?, Box::new(|_, _| (clock(), false)));
        let sources = [Operand::NONE; 3];
        let read = Compute { is_vector: false, result, sources, flag_in: None, flag_out: None, formula };
        return Ok(vec![Action::Compute(read)]);
    }
    if IGNORED.iter().any(|name| text.starts_with(name)) {
        return Ok(Vec::new());
    }
    if let Some((first, second)) = text.split_once(" :: ") {
        let half = |text: &str| Text::new(module, &text.replace("v_dual_", "v_")).compute();
        return Ok(together(half(first)?, half(second)?));
    }
    let text = Text::new(module, text);
    match text.name.split('_').next() {
        Some("s") if !text.name.starts_with("s_load") => text.scalar(next),
        Some("v") => text.vector(),
        _ => text.memory().map(|action| vec![action]),
    }
}

fn copy(result: Operand, source: Operand) -> Action {
    let (sources, formula) = ([source, Operand::NONE, Operand::NONE], Box::new(|[a, ..]: [u64; 3], _| (a, false)));
    Action::Compute(Compute {
        is_vector: result.scalar().is_none(),
        result,
        sources,
        flag_in: None,
        flag_out: None,
        formula,
    })
}

/// Makes later computations index their first source or their result, until [`end_indexing`].
fn index_by(index: Operand, is_result: bool) -> Action {
    copy(Operand::new(Place::Scalar(INDICES + usize::from(is_result)), 32), index)
}

fn end_indexing() -> Action {
    copy(Operand::new(Place::Scalar(INDICES), 64), Operand::NONE)
}

/// Two computations, each of which reads its sources before the other writes.
fn together(mut first: Compute, second: Compute) -> Vec<Action> {
    let temporary = Operand::new(Place::Vector(TEMPORARY), 32);
    let result = std::mem::replace(&mut first.result, temporary);
    vec![Action::Compute(first), Action::Compute(second), copy(result, temporary)]
}

impl<'t> Text<'t> {
    fn new(module: &'t Module, text: &'t str) -> Self {
        let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
        let name = ["_e32", "_e64", "_sdwa"].iter().fold(name, |name, suffix| name.trim_end_matches(suffix));
        let mut operands: Vec<_> = rest.split(", ").collect();
        let mut last = operands.pop().unwrap_or_default().split_whitespace();
        operands.extend(last.next());
        Self { module, name, operands, modifiers: last.collect() }
    }

    fn modifier(&self, name: &str) -> Option<&'t str> {
        self.modifiers.iter().find_map(|modifier| modifier.strip_prefix(name)?.strip_prefix(':'))
    }

    /// An entry of a list such as `op_sel:[0,1]`.
    fn choice(&self, name: &str, position: usize) -> Option<bool> {
        Some(self.modifier(name)?[1..].split(',').nth(position)?.starts_with('1'))
    }

    fn operand(&self, position: usize, ty: Type) -> Result<Operand> {
        Operand::parse(self.operands.get(position).context("too few operands")?, ty)
    }

    fn word(&self, position: usize) -> Result<Operand> {
        self.operand(position, unsigned(32))
    }

    fn mask(&self, register: usize) -> Operand {
        Operand::new(Place::Scalar(register), self.module.lanes as u32)
    }

    fn scalar(&self, next: u64) -> Result<Vec<Action>> {
        let (name, after) = (&self.name[2..], Operand::constant(IMAGE + next));
        let jump = |tested, is_zero| -> Result<_> {
            let words = integer(self.operands[0]).context("no distance")? as i16;
            Ok(Action::Branch(
                tested,
                is_zero,
                Operand::constant((IMAGE + next).wrapping_add((4 * i64::from(words)) as u64)),
            ))
        };
        let pair = |position| self.operand(position, unsigned(64));
        let temporary = Operand::new(Place::Scalar(SCALAR_TEMPORARY), 64);
        Ok(vec![match name {
            "endpgm" => Action::End,
            "barrier" => Action::Barrier,
            "trap" | "sethalt" => Action::Trap,
            "branch" => jump(Operand::NONE, true)?,
            "cbranch_scc0" | "cbranch_scc1" => jump(Operand::new(Place::Scalar(SCC), 1), name.ends_with('0'))?,
            "cbranch_vccz" | "cbranch_vccnz" => jump(self.mask(VCC), !name.ends_with("nz"))?,
            "cbranch_execz" | "cbranch_execnz" => jump(self.mask(EXEC), !name.ends_with("nz"))?,
            "set_gpr_idx_on" if matches!(self.operands[1], "gpr_idx(SRC0)" | "gpr_idx(DST)") => {
                index_by(self.word(0)?, self.operands[1].contains("DST"))
            }
            "set_gpr_idx_off" => end_indexing(),
            "getpc_b64" => copy(pair(0)?, after),
            "setpc_b64" => Action::Branch(Operand::NONE, true, pair(0)?),
            "swappc_b64" => {
                return Ok(vec![
                    copy(temporary, pair(1)?),
                    copy(pair(0)?, after),
                    Action::Branch(Operand::NONE, true, temporary),
                ]);
            }
            _ if name.contains("_saveexec") => {
                let exec = if self.module.lanes == 64 { "exec" } else { "exec_lo" };
                let text = format!("{} {exec}, {}, {exec}", self.name.replace("_saveexec", ""), self.operands[1]);
                let (update, saved) =
                    (Text::new(self.module, &text).compute()?, self.operand(0, self.mask(EXEC).part)?);
                return Ok(vec![copy(temporary, self.mask(EXEC)), Action::Compute(update), copy(saved, temporary)]);
            }
            _ => Action::Compute(self.compute()?),
        }])
    }

    fn vector(&self) -> Result<Vec<Action>> {
        Ok(vec![match &self.name[2..] {
            "readfirstlane_b32" => Action::ReadLane(self.word(0)?, self.word(1)?, None),
            "readlane_b32" => Action::ReadLane(self.word(0)?, self.word(1)?, Some(self.word(2)?)),
            "writelane_b32" => Action::WriteLane(self.word(0)?, self.word(1)?, self.word(2)?),
            name @ ("movrels_b32" | "movreld_b32") => {
                let start = index_by(Operand::new(Place::Scalar(M0), 32), name == "movreld_b32");
                return Ok(vec![start, copy(self.word(0)?, self.word(1)?), end_indexing()]);
            }
            "swap_b32" => {
                let (a, b, temporary) = (self.word(0)?, self.word(1)?, Operand::new(Place::Vector(TEMPORARY), 32));
                return Ok(vec![copy(temporary, a), copy(a, b), copy(b, temporary)]);
            }
            name if name.starts_with("pk_") => return Ok(together(self.packed(false)?, self.packed(true)?)),
            name if name.starts_with("fma_mix") => Action::Compute(self.mixed()?),
            _ => Action::Compute(self.compute()?),
        }])
    }

    /// One half of an instruction on pairs.
    fn packed(&self, high: bool) -> Result<Compute> {
        let name = self.name.replace("pk_", "");
        let moves = name == "v_mov_b32";
        let operands =
            if moves { vec![self.operands[0], self.operands[1 + usize::from(high)]] } else { self.operands.clone() };
        let mut compute = Text { module: self.module, name: &name, operands, modifiers: Vec::new() }.compute()?;
        let bits = compute.result.part.bits;
        let part =
            |operand: Operand, high| if bits == 16 { operand.half(high) } else { operand.after(usize::from(high)) };
        for (position, source) in compute.sources.iter_mut().enumerate() {
            let upper = match (moves, high) {
                (true, _) => self.choice("op_sel", usize::from(high)).unwrap_or(false),
                (_, true) => self.choice("op_sel_hi", position).unwrap_or(true),
                (_, false) => self.choice("op_sel", position).unwrap_or(false),
            };
            let negated = self.choice(if high { "neg_hi" } else { "neg_lo" }, position) == Some(true);
            *source = Operand { flipped: u64::from(negated) << (bits - 1), ..part(*source, upper) };
        }
        Ok(Compute { result: part(compute.result, high), ..compute })
    }

    /// A fused multiply-add whose sources may each be half a register.
    fn mixed(&self) -> Result<Compute> {
        let float = |bits| Type { kind: Kind::Float, bits };
        let types = [0, 1, 2].map(|at| float(if self.choice("op_sel_hi", at) == Some(true) { 16 } else { 32 }));
        let source = |at: usize| -> Result<_> {
            let source = self.operand(at + 1, types[at])?;
            Ok(if types[at].bits == 16 { source.half(self.choice("op_sel", at) == Some(true)) } else { source })
        };
        let (result, ty) = match self.name.ends_with("f16") {
            true => (self.word(0)?.half(self.name.contains("hi")), float(16)),
            false => (self.word(0)?, float(32)),
        };
        let formula = arithmetic::on_floats("fma", ty, types, self.module.flushes)?;
        Ok(Compute {
            is_vector: true,
            result,
            sources: [source(0)?, source(1)?, source(2)?],
            flag_in: None,
            flag_out: None,
            formula,
        })
    }

    fn compute(&self) -> Result<Compute> {
        let is_vector = self.name.starts_with('v');
        let clamps = self.modifiers.contains(&"clamp");
        let Rule { stem, result: ty, sources: types, formula } =
            arithmetic::rule(self.name, clamps, self.module.flushes)?;
        ensure!(
            !self.modifiers.iter().any(|name| name.starts_with("mul:") || name.starts_with("div:")),
            "a scaled result"
        );
        let mask = |text: &str| Ok::<_, anyhow::Error>(Operand::parse(text, unsigned(32))?.scalar());
        let compares = stem.starts_with("cmp") || stem.starts_with("bitcmp");
        let mut texts = self.operands.clone();
        let mut result = if compares { Operand::NONE } else { Operand::parse(texts.remove(0), ty)? };
        let has_flag = compares || stem.contains("_co") || stem == "div_scale" || (stem == "mad" && ty.bits == 64);
        let flag_out = match is_vector {
            true if stem.starts_with("cmpx") && texts.len() == 2 => Some(EXEC),
            true if has_flag => mask(texts.remove(0))?,
            true => None,
            false => arithmetic::sets_scc(&stem).then_some(SCC),
        };
        let flag_in = match is_vector {
            true if stem == "cndmask" && texts.len() == 2 => Some(VCC),
            true if stem == "cndmask" || (stem.contains("_co") && texts.len() == 3) => {
                mask(texts.pop().context("no flag")?)?
            }
            true => None,
            false => Some(SCC),
        };
        // Some take their result as a source.
        match stem.as_str() {
            "fmac" | "mac" | "bitset0" | "bitset1" | "cmov" => texts.push(self.operands[0]),
            "addk" | "mulk" => texts.insert(0, self.operands[0]),
            _ => {}
        }
        let mut sources = [Operand::NONE; 3];
        for (at, text) in texts.iter().enumerate() {
            let source = Operand::parse(text, *types.get(at).context("too many operands")?)?;
            let source = source.select(self.modifier(&format!("src{at}_sel")));
            sources[at] = if self.choice("op_sel", at) == Some(true) { source.half(true) } else { source };
        }
        if !is_vector && stem.split('_').next().is_some_and(|word| word.ends_with('k')) && self.name.ends_with("i32") {
            sources[texts.len() - 1].part = signed(16);
        }
        if stem.starts_with("mbcnt") {
            sources[2] = Operand::new(Place::Lane, 32);
        }
        result = result.select(self.modifier("dst_sel"));
        result.merges |= self.modifier("dst_unused") == Some("UNUSED_PRESERVE");
        if self.choice("op_sel", texts.len()) == Some(true) {
            result = result.half(true);
        }
        Ok(Compute { is_vector, result, sources, flag_in, flag_out, formula })
    }

    /// The address whose operands start at these positions: those of the vector part and of the scalar part.
    fn address(&self, space: &str, vector: usize, scalar: usize) -> Result<Address> {
        let offset = self.modifier("offset").and_then(integer).unwrap_or(0);
        let pair = |position| self.operand(position, unsigned(64));
        let (window, terms) = match space {
            "s" => (0, [pair(1)?, self.operand(2, signed(32))?]),
            "ds" => (SHARED, [self.word(vector)?, Operand::NONE]),
            "scratch" => (PRIVATE, [self.word(vector)?, self.word(scalar)?]),
            // LLVM uses buffers only for the stack.
            "buffer" => (PRIVATE, [self.word(1)?, self.word(3)?]),
            "global" if self.operands[scalar] != "off" => (0, [self.word(vector)?, pair(scalar)?]),
            "global" | "flat" => (0, [pair(vector)?, Operand::NONE]),
            _ => bail!("an unknown instruction"),
        };
        Ok(Address {
            window,
            terms,
            divisor: if space == "buffer" { self.module.lanes as u64 } else { 1 },
            offset,
            gap: 0,
        })
    }

    fn memory(&self) -> Result<Action> {
        let words: Vec<_> = self.name.split('_').collect();
        let (space, verb) = (words[0], *words.get(1).context("an unknown instruction")?);
        if verb == "bpermute" {
            return Ok(Action::Permute(self.word(0)?, self.word(1)?, self.address(space, 1, 0)?.offset, self.word(2)?));
        }
        let loads = verb.starts_with("load") || verb.starts_with("read");
        let stores = verb.starts_with("write") || (verb.starts_with("store") && verb != "storexchg");
        if !loads && !stores {
            return self.atomic(&words);
        }
        let (ty, count) = words.iter().find_map(|word| element(word)).context("an unknown size")?;
        let data = usize::from(!loads && space != "buffer");
        let mut address = self.address(space, 1 - data, 2)?;
        let run = |first: Operand| (0..count).map(move |at| first.after(at));
        let mut operands: Vec<_> = run(self.word(data)?).collect();
        if verb.contains('2') || words[2].starts_with("2addr") {
            // Two elements, with a gap between them in which nothing is touched.
            let unit =
                4 * count as u64 * if self.name.contains("st64") || self.name.contains("stride64") { 64 } else { 1 };
            let offsets = ["offset0", "offset1"].map(|name| self.modifier(name).and_then(integer).unwrap_or(0) * unit);
            operands.extend(run(if loads { self.word(0)?.after(count) } else { self.word(2)? }));
            address.offset = offsets[0];
            address.gap = offsets[1].wrapping_sub(offsets[0] + 4 * count as u64);
        }
        if words.contains(&"d16") {
            operands[0] = operands[0].half(words.contains(&"hi"));
        }
        Ok(if loads { Action::Load(operands, address, ty, space != "s") } else { Action::Store(operands, address, ty) })
    }

    fn atomic(&self, words: &[&str]) -> Result<Action> {
        let (space, shared) = (words[0], words[0] == "ds");
        let name = *words.get(if shared { 1 } else { 2 }).context("an unknown instruction")?;
        let bits = if words.contains(&"x2") { 64 } else { 32 };
        let older = if matches!(name, "smin" | "smax") { signed(bits) } else { unsigned(bits) };
        let ty = words.iter().find_map(|word| Type::named(word)).unwrap_or(older);
        let returns =
            usize::from(["glc", "sc0"].iter().any(|name| self.modifiers.contains(name)) || words.contains(&"rtn"));
        let result = if returns == 1 { self.operand(0, ty)? } else { Operand::NONE };
        let value = self.operand(returns + 1, ty)?;
        let operands = match name {
            "cmpswap" => [result, value, value.after(ty.bytes() / 4)],
            "cmpstore" => [result, value, self.operand(returns + 2, ty)?],
            "cmpst" => [result, self.operand(returns + 2, ty)?, value],
            _ => [result, value, Operand::NONE],
        };
        Ok(Action::Atomic(operands, self.address(space, returns, returns + 2)?, ty, arithmetic::update(name, ty)?))
    }
}

/// The type of what a load or store moves to each register, and the number of registers.
fn element(word: &str) -> Option<(Type, usize)> {
    Some(match word {
        "byte" | "ubyte" | "b8" | "u8" => (unsigned(8), 1),
        "sbyte" | "i8" => (signed(8), 1),
        "short" | "ushort" | "b16" | "u16" => (unsigned(16), 1),
        "sshort" | "i16" => (signed(16), 1),
        "dword" => (unsigned(32), 1),
        _ => match word.strip_prefix("dwordx") {
            Some(count) => (unsigned(32), count.parse().ok()?),
            None => (unsigned(32), word.strip_prefix('b')?.parse::<usize>().ok()? / 32),
        },
    })
}
