//! The pieces in which a kernel is compiled: each task, and each part of one, with what it alone needs.
//!
//! A piece's symbol is a digest of its LLVM IR, in which its callees have their own symbols. So it says all that the
//! object file depends on but the options, wherever in whichever kernel the piece stands.

use anyhow::Result;
use qd_abi::{Task, entry_of};
use qd_dialect::{Attr, Builder, Module, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::emit::Emitter;
use crate::support::Options;
use crate::support::calls::is_part;

/// What the two functions of a piece are called in its bitcode.
const OWN_NAMES: [&str; 2] = ["qd.run", "qd.count"];

/// In operations. Quick code takes about 10 ms for a chunk of such iterations, as long as a small task takes to optimise.
const LONGEST_BRIEF_ITERATION: u64 = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Tier {
    /// Without LLVM's passes, with its fast instruction selector and register allocator. It can be replaced.
    /// LLVM gets no fast-math flags, so both tiers round alike.
    Quick,
    Optimised,
}

pub struct Piece {
    pub symbol: String,
    /// That of its function in the IR.
    pub name: String,
    pub instructions: usize,
    /// The positions of the pieces that it calls, which come before it.
    pub callees: Vec<usize>,
    /// Whether an iteration of its task is certain to be short, so that a launch soon comes back to its entry.
    pub is_brief: bool,
    bitcode: Vec<u8>,
}

/// The machine code of a piece.
#[derive(Clone, Serialize, Deserialize)]
pub struct Object {
    pub(super) bytes: Vec<u8>,
    /// The bytes in the stack frame of its own function, and in the largest among the recursive ones that it holds.
    pub(super) own_frame: usize,
    pub(super) callee_frame: usize,
}

fn count_of(symbol: &str) -> String {
    format!("{symbol}.count")
}

impl Piece {
    pub fn generate(&self, tier: Tier, options: &Options) -> Result<Object> {
        let mut emitter = Emitter::parse(&self.bitcode, options)?;
        for (own_name, symbol) in OWN_NAMES.into_iter().zip([self.symbol.clone(), count_of(&self.symbol)]) {
            emitter.unit.function(own_name).inspect(|function| function.rename(&symbol));
        }
        if tier == Tier::Quick {
            emitter.unit.function(&self.symbol).expect("its own function").enter_through(&entry_of(&self.symbol));
        }
        emitter.prepare(tier == Tier::Optimised && options.optimise)?;
        let (bytes, frames) = emitter.object()?;
        let largest = |own: bool| {
            let frames = frames.iter().filter(|(function, _)| function.starts_with(&self.symbol) == own);
            frames.map(|&(_, bytes)| bytes).max().unwrap_or(0)
        };
        Ok(Object { own_frame: largest(true), callee_frame: largest(false), bytes })
    }
}

/// Takes a module of the LLVM dialect apart, and gives the tasks their symbols. Equal tasks share a piece.
pub fn extract(module: &Module, tasks: &mut [Task], options: &Options) -> Result<Vec<Piece>> {
    let named = |op| Some((name_in(op, "sym_name")?, op));
    let symbols = module.top().body(0).ops().into_iter().filter_map(named).collect();
    let mut extractor = Extractor { module, options, symbols, pieces: Vec::new(), positions: FxHashMap::default() };
    for task in tasks {
        let is_brief = task.cost.is_some_and(|cost| cost <= LONGEST_BRIEF_ITERATION);
        let position = extractor.extract(&task.run, task.count.as_deref(), is_brief)?;
        task.run = extractor.pieces[position].symbol.clone();
        task.count = task.count.as_ref().map(|_| count_of(&task.run));
    }
    Ok(extractor.pieces)
}

fn name_in<'c>(op: Op<'c>, attribute: &str) -> Option<&'c str> {
    op.attr(attribute).and_then(Attr::as_str)
}

struct Extractor<'c> {
    module: &'c Module,
    options: &'c Options,
    /// The functions and the globals of the module.
    symbols: FxHashMap<&'c str, Op<'c>>,
    pieces: Vec<Piece>,
    /// That of each piece, by its symbol.
    positions: FxHashMap<String, usize>,
}

impl<'c> Extractor<'c> {
    /// Adds the piece of a function after those that it calls, and returns its position.
    fn extract(&mut self, name: &str, count: Option<&str>, is_brief: bool) -> Result<usize> {
        let own: Vec<_> = [Some(name), count].into_iter().flatten().collect();
        let (parts, others): (Vec<_>, Vec<_>) = self.referred_to(&own).into_iter().partition(|name| is_part(name));
        let callees = parts.iter().map(|part| self.extract(part, None, is_brief)).collect::<Result<Vec<_>>>()?;

        let nested = self.isolate(&[&own[..], &others].concat(), &parts);
        let unit = Emitter::translate(self.module, nested, self.options)?.unit;
        unit.export(|function| own.contains(&function));
        unit.forget_names_of_constants();
        for (name, own_name) in own.iter().zip(OWN_NAMES) {
            unit.function(name).expect("a function of the piece").rename(own_name);
        }
        for (part, &callee) in parts.iter().zip(&callees) {
            unit.rename_declaration(part, &self.pieces[callee].symbol);
        }
        let bitcode = unit.bitcode();
        let symbol = format!("qd.{}", &blake3::hash(&bitcode).to_hex()[..32]);
        let position = *self.positions.entry(symbol.clone()).or_insert(self.pieces.len());
        if position == self.pieces.len() {
            let instructions = unit.definitions().map(|function| function.size()).sum();
            self.pieces.push(Piece { symbol, name: name.to_owned(), instructions, callees, is_brief, bitcode });
        }
        Ok(position)
    }

    /// The functions and globals that these functions need, directly or through others that are not parts.
    fn referred_to(&self, functions: &[&str]) -> Vec<&'c str> {
        let symbol_of = |op: Op<'c>| match op.name() {
            "llvm.call" => name_in(op, "callee"),
            "llvm.mlir.addressof" => name_in(op, "global_name"),
            _ => None,
        };
        let mut pending: Vec<_> = functions.iter().map(|&name| self.symbols[name]).collect();
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        while let Some(function) = pending.pop() {
            for name in function.descendants().into_iter().filter_map(symbol_of).filter(|&name| seen.insert(name)) {
                found.push(name);
                if !is_part(name) {
                    pending.push(self.symbols[name]);
                }
            }
        }
        found
    }

    /// Makes a module of these symbols. The defined ones are moved there, perhaps from that of an earlier piece.
    fn isolate(&self, defined: &[&str], declared: &[&str]) -> Op<'c> {
        let outside = Builder::at_end(self.module.top().body(0), self.module.top().location());
        let nested = outside.op("builtin.module").regions(1).build();
        let b = outside.append_to(nested.region(0).add_block(&[]));
        defined.iter().for_each(|&name| b.take(self.symbols[name]));
        declared.iter().for_each(|&name| _ = b.copy(self.symbols[name], &[], &[]));
        nested
    }
}
