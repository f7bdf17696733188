//! The code of one kernel, while its pieces get their objects.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;
use qd_abi::{Artefact, Frames, Function};
use qd_dialect::Module;

use super::piece::{self, Object, Piece, Tier};
use crate::support::{Options, worker};

/// For fewer instructions, the two tiers take about as long as each other.
const LEAST_FOR_QUICK_CODE: usize = 40;
/// Code is replaced only between calls, and a call that is not brief may take any time. That risk is taken
/// only to save a third of a second or more.
const LEAST_FOR_QUICK_LOOPS: usize = 4000;

/// Keeps optimised objects from one compilation to another with the same options.
pub trait ObjectCache: Send + Sync {
    fn get(&self, symbol: &str) -> Option<Object>;
    fn put(&self, symbol: &str, object: &Object);
}

/// When a compilation gives quick code, and leaves the optimised code for later.
#[derive(Clone, Copy, PartialEq)]
pub enum Tiers {
    Never,
    WhereItPays,
    Always,
}

pub struct Code {
    /// All of the artefact but its code.
    interface: Artefact,
    pieces: Vec<Piece>,
    /// For each piece.
    optimised: Vec<OnceLock<Object>>,
    cache: Option<Arc<dyn ObjectCache>>,
    options: Options,
}

impl Code {
    pub(crate) fn new(
        module: &Module,
        mut interface: Artefact,
        options: &Options,
        cache: Option<Arc<dyn ObjectCache>>,
    ) -> Result<Self> {
        let pieces = piece::extract(module, &mut interface.tasks, options)?;
        // The only piece of a kernel changes whenever the kernel does.
        let cache = cache.filter(|_| pieces.len() > 1);
        let cached = |piece: &Piece| cache.as_ref()?.get(&piece.symbol);
        let optimised = pieces.iter().map(|piece| cached(piece).map_or_else(OnceLock::new, OnceLock::from)).collect();
        Ok(Self { interface, pieces, optimised, cache, options: options.clone() })
    }

    pub(super) fn threads(&self) -> usize {
        self.options.threads
    }

    /// The positions of the pieces that have no optimised code yet, the largest last.
    pub(super) fn unfinished(&self) -> Vec<usize> {
        let mut positions: Vec<_> = (0..self.pieces.len()).filter(|&at| self.optimised[at].get().is_none()).collect();
        positions.sort_by_key(|&at| self.pieces[at].instructions);
        positions
    }

    pub(super) fn optimise(&self, position: usize) -> Result<()> {
        let piece = &self.pieces[position];
        let object = piece.generate(Tier::Optimised, &self.options)?;
        self.cache.as_ref().inspect(|cache| cache.put(&piece.symbol, &object));
        _ = self.optimised[position].set(object);
        Ok(())
    }

    /// Gives every piece code of one tier or the other.
    pub(crate) fn generate(&self, tiers: Tiers) -> Result<Artefact> {
        let unfinished = self.unfinished();
        let size = |only_brief: bool| -> usize {
            let pieces = unfinished.iter().map(|&at| &self.pieces[at]);
            pieces.filter(|piece| piece.is_brief || !only_brief).map(|piece| piece.instructions).sum()
        };
        let (all_start_quick, brief_start_quick) = match tiers {
            Tiers::Always => (true, true),
            Tiers::WhereItPays if self.options.optimise => {
                (size(false) >= LEAST_FOR_QUICK_LOOPS, size(true) >= LEAST_FOR_QUICK_CODE && self.options.threads > 1)
            }
            _ => (false, false),
        };
        let starts_quick = |piece: &Piece| all_start_quick || brief_start_quick && piece.is_brief;

        let quick: Vec<_> = self.pieces.iter().map(|_| OnceLock::new()).collect();
        in_parallel(unfinished, self.options.threads, |at| match starts_quick(&self.pieces[at]) {
            true => self.pieces[at].generate(Tier::Quick, &self.options).map(|object| _ = quick[at].set(object)),
            false => self.optimise(at),
        })?;
        Ok(self.assemble(|at| quick[at].get()).expect("an object for each piece"))
    }

    /// The artefact that has no quick code, if every piece has been optimised.
    pub(super) fn finished(&self) -> Option<Artefact> {
        self.assemble(|_| None)
    }

    fn assemble<'o>(&'o self, quick: impl Fn(usize) -> Option<&'o Object>) -> Option<Artefact> {
        let mut artefact = self.interface.clone();
        // The stack that each piece needs, with the parts that it calls.
        let mut depths: Vec<usize> = Vec::new();
        for (at, piece) in self.pieces.iter().enumerate() {
            let object = quick(at).or(self.optimised[at].get())?;
            depths.push(object.own_frame + piece.callees.iter().map(|&callee| depths[callee]).max().unwrap_or(0));
            artefact.frames = artefact.frames.max(Frames { task: depths[at], callee: object.callee_frame });
            artefact.objects.push(object.bytes.clone());
            let (symbol, name) = (piece.symbol.clone(), piece.name.clone());
            artefact.functions.push(Function { symbol, name, is_quick: quick(at).is_some() });
        }
        Some(artefact)
    }
}

/// Works through a stack on this thread and some more, and stops at the first error.
fn in_parallel(stack: Vec<usize>, threads: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let (others, stack) = (threads.min(stack.len()).saturating_sub(1), Mutex::new(stack));
    let stack = || stack.lock().unwrap_or_else(PoisonError::into_inner);
    let drain = || std::iter::from_fn(|| stack().pop()).try_for_each(&work).inspect_err(|_| stack().clear());
    std::thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let others: Vec<_> = (0..others).flat_map(|_| worker::thread_builder().spawn_scoped(scope, drain)).collect();
        let join = |thread: std::thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        std::iter::once(drain()).chain(others.into_iter().map(join)).collect()
    })
}
