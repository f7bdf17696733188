//! From the words of one instruction to actions.

use anyhow::{Context, Result, bail};

use super::arithmetic::{self, Opcode};
use super::parse::{Parser, number};
use super::{Action, Address, Collective, Formula, Instruction, LOCAL, Operand, SHARED, WINDOW};

/// Registers that every function has: one that takes unwanted results, a temporary, and the carry flag.
const SINK: usize = 0;
const TEMPORARY: usize = 1;
const CARRY: usize = 2;
pub const RESERVED: usize = 3;

const ZERO: Operand = Operand::Constant(0);

pub fn instruction<'t>(parser: &mut Parser<'t>, words: &[&'t str]) -> Result<()> {
    let (guard, words) = match words {
        ["@", "!", flag, rest @ ..] => (Some((register(parser, flag)?, false)), rest),
        ["@", flag, rest @ ..] => (Some((register(parser, flag)?, true)), rest),
        _ => (None, words),
    };
    let actions = actions(parser, &Opcode::new(words[0]), &group(&words[1..]))?;
    parser.function.code.extend(actions.into_iter().map(|action| Instruction { guard, action }));
    Ok(())
}

/// The words of each operand, without punctuation.
fn group<'t>(words: &[&'t str]) -> Vec<Vec<&'t str>> {
    let (mut groups, mut depth) = (vec![Vec::new()], 0);
    for &word in words {
        match word {
            "{" | "[" | "(" => depth += 1,
            "}" | "]" | ")" => depth -= 1,
            "," if depth == 0 => groups.push(Vec::new()),
            "," | "+" | "|" => {}
            _ => groups.last_mut().expect("one group").push(word),
        }
    }
    groups
}

fn operand(parser: &Parser, word: &str) -> Result<Operand> {
    let special = ["%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x"].iter().position(|name| *name == word);
    let known = parser.lookup(word).or(special.map(Operand::Special)).or(number(word).map(Operand::Constant));
    known.or((word == "%laneid").then_some(Operand::Lane)).with_context(|| format!("{word} is not defined"))
}

fn register(parser: &Parser, word: &str) -> Result<usize> {
    match parser.lookup(word) {
        Some(Operand::Register(register)) => Ok(register),
        _ if word == "_" => Ok(SINK),
        _ => bail!("{word} is not a register"),
    }
}

fn operands<const N: usize>(parser: &Parser, words: &[&str]) -> Result<[Operand; N]> {
    let mut found = [ZERO; N];
    for (position, word) in words.iter().enumerate() {
        *found.get_mut(position).context("too many operands")? = operand(parser, word)?;
    }
    Ok(found)
}

/// The address of element `position` of the `count` that an access moves.
fn address(parser: &Parser, opcode: &Opcode, words: &[&str], position: usize, count: usize) -> Result<Address> {
    let spaces = [("global", 0), ("shared", SHARED / WINDOW), ("local", LOCAL / WINDOW)];
    let bytes = opcode.ty()?.bytes();
    Ok(Address {
        base: operand(parser, words[0])?,
        offset: words.get(1).and_then(|word| number(word)).unwrap_or(0).wrapping_add((position * bytes) as u64),
        space: spaces.into_iter().find(|(name, _)| opcode.has(name)).map(|(_, space)| space),
        alignment: (if position == 0 { count * bytes } else { bytes }) as u64,
    })
}

fn copy(to: usize, from: Operand) -> Action {
    Action::Compute(to, [from, ZERO, ZERO, ZERO], Box::new(|[value, ..]| value))
}

fn actions<'t>(parser: &mut Parser<'t>, opcode: &Opcode, groups: &[Vec<&'t str>]) -> Result<Vec<Action>> {
    let (first, rest) = (&groups[0], &groups[1..].concat());
    let warp = |parser: &Parser, collective, operands| {
        anyhow::Ok(Action::Warp(register(parser, first[0])?, collective, operands))
    };
    let action = match opcode.name {
        "bra" => Action::Branch(ZERO, vec![parser.label(first[0])]),
        "brx" => {
            Action::Branch(operand(parser, first[0])?, parser.tables.get(rest[0]).context("no such table")?.clone())
        }
        "ret" => Action::Return,
        "exit" => Action::Exit,
        "trap" => Action::Trap,
        "call" => call(parser, groups)?,
        // Threads take turns, so memory is always in order.
        "fence" | "membar" => return Ok(Vec::new()),
        "bar" if opcode.has("warp") => {
            Action::Warp(SINK, Collective::Barrier, [ZERO, ZERO, ZERO, operand(parser, first[0])?])
        }
        "bar" | "barrier" if opcode.has("sync") && rest.is_empty() => Action::Barrier,
        "activemask" => warp(parser, Collective::ActiveMask, [ZERO; 4])?,
        "vote" if opcode.has("ballot") => {
            let [flag, mask] = operands(parser, rest)?;
            warp(parser, Collective::Ballot, [flag, ZERO, ZERO, mask])?
        }
        "shfl" if opcode.has("idx") => warp(parser, Collective::ShuffleIndex, operands(parser, rest)?)?,
        "shfl" if opcode.has("bfly") => warp(parser, Collective::ShuffleButterfly, operands(parser, rest)?)?,
        "ld" => {
            let load = |(at, word): (usize, &&str)| {
                let place =
                    Address { base: Operand::Register(TEMPORARY), ..address(parser, opcode, rest, at, first.len())? };
                Ok(Action::Load(register(parser, word)?, place, opcode.ty()?))
            };
            return [Ok(copy(TEMPORARY, operand(parser, rest[0])?))]
                .into_iter()
                .chain(first.iter().enumerate().map(load))
                .collect();
        }
        "st" => {
            let store = |(at, word): (usize, &&str)| {
                Ok(Action::Store(address(parser, opcode, first, at, rest.len())?, operand(parser, word)?, opcode.ty()?))
            };
            return rest.iter().enumerate().map(store).collect();
        }
        "atom" => {
            let (place, values) =
                (address(parser, opcode, &groups[1], 0, 1)?, operands(parser, &groups[2..].concat())?);
            Action::Atomic(register(parser, first[0])?, place, values, opcode.ty()?, arithmetic::update(opcode)?)
        }
        "mov" if rest[..] == ["%clock64"] => {
            Action::Compute(register(parser, first[0])?, [ZERO; 4], Box::new(|_| crate::numbers::clock()))
        }
        "mov" if first.len() > 1 => {
            let (whole, bits) = (operands(parser, rest)?, opcode.ty()?.bits as usize / first.len());
            let part = |at: usize| -> Formula { Box::new(move |[whole, ..]| whole >> (at * bits) & ((1 << bits) - 1)) };
            return first
                .iter()
                .enumerate()
                .map(|(at, word)| Ok(Action::Compute(register(parser, word)?, whole, part(at))))
                .collect();
        }
        "mov" if rest.len() > 1 => {
            let (count, bits) = (rest.len(), opcode.ty()?.bits as usize / rest.len());
            let join = move |parts: [u64; 4]| (0..count).map(|at| (parts[at] & ((1 << bits) - 1)) << (at * bits)).sum();
            Action::Compute(register(parser, first[0])?, operands(parser, rest)?, Box::new(join))
        }
        name if opcode.has("cc") || matches!(name, "addc" | "subc" | "madc") => {
            let [a, b, c] = operands(parser, rest)?;
            let inputs = [a, b, c, if name.ends_with('c') { Operand::Register(CARRY) } else { ZERO }];
            return Ok(vec![
                Action::Compute(TEMPORARY, inputs, arithmetic::with_carry(opcode, false)?),
                Action::Compute(
                    if opcode.has("cc") { CARRY } else { SINK },
                    inputs,
                    arithmetic::with_carry(opcode, true)?,
                ),
                copy(register(parser, first[0])?, Operand::Register(TEMPORARY)),
            ]);
        }
        _ => Action::Compute(register(parser, first[0])?, operands(parser, rest)?, arithmetic::formula(opcode)?),
    };
    Ok(vec![action])
}

fn call(parser: &Parser, groups: &[Vec<&str>]) -> Result<Action> {
    let callee = |group: &Vec<&str>| parser.module.names.get(*group.first()?).copied();
    let (at, function) =
        groups.iter().enumerate().find_map(|(at, group)| Some((at, callee(group)?))).context("no such function")?;
    let offset = |word| match operand(parser, word)? {
        Operand::Frame(offset) => Ok(offset),
        _ => bail!("{word} is not a parameter"),
    };
    let offsets = |groups: &[Vec<_>]| groups.concat().into_iter().map(offset).collect::<Result<_>>();
    Ok(Action::Call(function, offsets(&groups[at + 1..])?, offsets(&groups[..at])?))
}
