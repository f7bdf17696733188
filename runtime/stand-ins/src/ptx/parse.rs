//! The declarations of a PTX module, and the names that they introduce.

use std::collections::HashMap;
use std::iter::Peekable;
use std::vec::IntoIter;

use anyhow::{Context, Result, bail, ensure};

use super::{CONSTANTS, Function, Module, Operand, PARAMETERS, SHARED, decode};
use crate::memory;
use crate::numbers::Type;

#[derive(Default)]
pub struct Parser<'t> {
    pub module: Module,
    pub function: Function,
    scopes: Vec<HashMap<String, Operand>>,
    labels: HashMap<&'t str, usize>,
    /// The labels of each jump table.
    pub tables: HashMap<&'t str, Vec<usize>>,
    /// The shared memory declared outside functions.
    shared_bytes: u64,
}

type Tokens<'t> = Peekable<IntoIter<&'t str>>;

pub fn parse(text: &str) -> Result<Module> {
    let mut parser = Parser { scopes: vec![HashMap::new()], ..Parser::default() };
    let tokens = &mut tokenise(text).into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            ".version" | ".address_size" => drop(next(tokens)?),
            ".target" => parser.module.target = next(tokens)?.trim_start_matches("sm_").parse()?,
            ".visible" | ".weak" | ".extern" => {}
            ".entry" | ".func" => parser.function(token == ".entry", tokens)?,
            ".global" | ".const" | ".shared" => drop(parser.variable(token, &until(tokens, ";")?)?),
            _ => bail!("unexpected {token:?}"),
        }
    }
    Ok(parser.module)
}

fn tokenise(text: &str) -> Vec<&str> {
    let is_mark = |letter| "{}()[],;:@!=+|<>".contains(letter);
    let words = text.lines().flat_map(|line| line.split("//").next().unwrap_or_default().split_whitespace());
    let pieces = words.flat_map(|word| word.split_inclusive(is_mark));
    let parts = pieces.flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(is_mark).len())));
    parts.filter(|token| !token.is_empty()).collect()
}

fn next<'t>(tokens: &mut Tokens<'t>) -> Result<&'t str> {
    tokens.next().context("the text ends early")
}

fn until<'t>(tokens: &mut Tokens<'t>, end: &str) -> Result<Vec<&'t str>> {
    std::iter::repeat_with(|| next(tokens)).take_while(|token| !matches!(token, Ok(token) if *token == end)).collect()
}

pub fn number(text: &str) -> Option<u64> {
    match text.trim_end_matches('U').split_at_checked(2) {
        Some(("0x" | "0f" | "0F" | "0d" | "0D", digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => text.trim_end_matches('U').parse::<i128>().ok().map(|number| number as u64),
    }
}

impl<'t> Parser<'t> {
    pub fn lookup(&self, name: &str) -> Option<Operand> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name).copied())
    }

    pub fn label(&mut self, name: &'t str) -> usize {
        *self.labels.entry(name).or_insert_with(|| {
            self.function.labels.push(usize::MAX);
            self.function.labels.len() - 1
        })
    }

    fn define(&mut self, name: String, operand: Operand) {
        self.scopes.last_mut().expect("the module's scope").insert(name, operand);
    }

    fn function(&mut self, is_entry: bool, tokens: &mut Tokens<'t>) -> Result<()> {
        self.function =
            Function { is_entry, registers: decode::RESERVED, shared_bytes: self.shared_bytes, ..Function::default() };
        self.labels.clear();
        self.scopes.push(HashMap::new());
        self.function.results = self.parameters(tokens)?;
        let count = self.module.functions.len();
        let position = *self.module.names.entry(next(tokens)?.to_owned()).or_insert(count);
        self.module.functions.resize_with(count.max(position + 1), Function::default);
        self.function.parameters = self.parameters(tokens)?;
        while let token = next(tokens)?
            && token != "{"
        {
            match token {
                ".maxntid" | ".reqntid" => self.function.max_threads = Some(next(tokens)?.parse()?),
                ";" => {
                    self.scopes.pop();
                    return Ok(());
                }
                _ => {}
            }
        }
        self.body(tokens)?;
        ensure!(!self.function.labels.contains(&usize::MAX), "a label is not defined");
        self.module.functions[position] = std::mem::take(&mut self.function);
        Ok(())
    }

    fn parameters(&mut self, tokens: &mut Tokens<'t>) -> Result<Vec<(u64, usize)>> {
        let list = if tokens.next_if_eq(&"(").is_some() { until(tokens, ")")? } else { Vec::new() };
        let space = if self.function.is_entry { ".entry" } else { ".param" };
        list.split(|token| *token == ",")
            .filter(|words| !words.is_empty())
            .map(|words| self.variable(space, words))
            .collect()
    }

    fn body(&mut self, tokens: &mut Tokens<'t>) -> Result<()> {
        while self.scopes.len() > 1 {
            match next(tokens)? {
                "{" => self.scopes.push(HashMap::new()),
                "}" => drop(self.scopes.pop()),
                ".pragma" => drop(until(tokens, ";")?),
                ".reg" => self.registers(&until(tokens, ";")?)?,
                space @ (".local" | ".param" | ".shared") => drop(self.variable(space, &until(tokens, ";")?)?),
                name if tokens.next_if_eq(&":").is_some() => {
                    if tokens.next_if_eq(&".branchtargets").is_some() {
                        let labels = until(tokens, ";")?.into_iter().step_by(2).map(|name| self.label(name)).collect();
                        self.tables.insert(name, labels);
                    } else {
                        let label = self.label(name);
                        self.function.labels[label] = self.function.code.len();
                    }
                }
                first => {
                    let words = [vec![first], until(tokens, ";")?].concat();
                    decode::instruction(self, &words).with_context(|| format!("in `{}`", words.join(" ")))?;
                }
            }
        }
        Ok(())
    }

    fn registers(&mut self, words: &[&str]) -> Result<()> {
        for declared in words[1..].split(|word| *word == ",") {
            let names = match declared {
                [stem, "<", count, ">"] => (0..count.parse()?).map(|at: u32| format!("{stem}{at}")).collect(),
                [name] => vec![(*name).to_owned()],
                _ => bail!("a malformed .reg"),
            };
            for name in names {
                self.define(name, Operand::Register(self.function.registers));
                self.function.registers += 1;
            }
        }
        Ok(())
    }

    /// Declares a variable, and returns its offset in its space and its size.
    fn variable(&mut self, space: &str, words: &[&str]) -> Result<(u64, usize)> {
        let ty = words.iter().find_map(|word| Type::named(word.strip_prefix('.')?)).context("a variable of no type")?;
        let after = |mark| words.iter().skip_while(move |word| **word != mark).filter_map(|word| number(word));
        let name = words.iter().find(|word| !word.starts_with('.') && number(word).is_none()).context("no name")?;
        let bytes = after("[").next().unwrap_or((!words.contains(&"[")).into()) as usize * ty.bytes();
        let alignment = after(".align").next().unwrap_or(1).max(ty.bytes() as u64);
        let mut constant_bytes = self.module.constants.len() as u64;
        let (end, window) = match space {
            ".shared" if self.scopes.len() == 1 => (&mut self.shared_bytes, Some(SHARED)),
            ".shared" => (&mut self.function.shared_bytes, Some(SHARED)),
            ".global" | ".const" => (&mut constant_bytes, Some(CONSTANTS)),
            ".entry" => (&mut self.function.frame_bytes, Some(PARAMETERS)),
            _ => (&mut self.function.frame_bytes, None),
        };
        let offset = end.next_multiple_of(alignment);
        *end = offset + bytes as u64;
        self.module.constants.resize(constant_bytes as usize, 0);
        for (position, value) in after("=").enumerate() {
            memory::write(&mut self.module.constants[offset as usize + position * ty.bytes()..][..ty.bytes()], value);
        }
        self.define(
            (*name).to_owned(),
            window.map_or(Operand::Frame(offset), |start| Operand::Constant(start + offset)),
        );
        Ok((offset, bytes))
    }
}
