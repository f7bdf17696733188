//! Private copies of the arrays that a task scatters sums into: one for each worker but the first, merged at the end.

use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use qd_abi::PrivateCopy;

use super::pool::Pool;
use super::sys::{Invocation, Iterations};
use crate::sys::HostMemory;

/// The most memory that the copies of all workers may take. The pool keeps it for the next task.
const MOST_BYTES: usize = 128 << 20;
/// What merging a byte of a copy takes, where every scalar has a term: about two cycles for an `f32`.
const MERGE_NANOSECONDS_PER_BYTE: f32 = 0.15;
/// Threads merge in pieces of this many bytes. It is a multiple of every scalar's size.
const MERGE_PIECE: usize = 32 << 10;
const CACHE_LINE: usize = 64;

/// The copies for one run of a task.
pub struct Copies<'l> {
    invocation: &'l Invocation<'l>,
    copies: &'l [PrivateCopy],
    /// Where each copy starts in a worker's memory, and its bytes.
    starts: Vec<usize>,
    lengths: Vec<usize>,
    /// For each worker from the second on. It holds only zeros whenever no task is running.
    memories: MutexGuard<'l, Vec<HostMemory>>,
    is_used: Vec<AtomicBool>,
}

impl<'l> Copies<'l> {
    /// `None` if one worker should run a task that would take it this long.
    pub fn reserve(
        pool: &'l Pool,
        invocation: &'l Invocation<'l>,
        copies: &'l [PrivateCopy],
        nanoseconds: f32,
    ) -> Option<Self> {
        let (mut starts, mut lengths, mut bytes) = (Vec::new(), Vec::new(), 0usize);
        for copy in copies {
            let original = invocation.original(copy)?;
            starts.push(bytes);
            lengths.push((original.end - original.start) as usize);
            bytes = (bytes + (original.end - original.start) as usize).next_multiple_of(CACHE_LINE);
        }
        // The workers share the merge too, so it takes about as long as merging one copy alone.
        let helpers = (pool.threads() - 1).min(MOST_BYTES / bytes);
        if helpers == 0 || nanoseconds < 2.0 * MERGE_NANOSECONDS_PER_BYTE * bytes as f32 {
            return None;
        }
        let mut memories = pool.private_memory()?;
        memories.retain(|memory| memory.bytes() >= bytes);
        if memories.iter().map(HostMemory::bytes).sum::<usize>() + helpers.saturating_sub(memories.len()) * bytes
            > MOST_BYTES
        {
            memories.clear();
        }
        while memories.len() < helpers {
            memories.push(HostMemory::zeroed(bytes)?);
        }
        let is_used = (0..helpers).map(|_| AtomicBool::new(false)).collect();
        Some(Self { invocation, copies, starts, lengths, memories, is_used })
    }

    pub fn threads(&self) -> usize {
        1 + self.is_used.len()
    }

    /// Runs `work` on one worker's copies.
    pub fn on_thread(&self, thread: usize, iterations: &Iterations, work: impl FnOnce(&Iterations)) {
        let own = thread.checked_sub(1).map(|helper| {
            self.is_used[helper].store(true, Relaxed);
            (&self.memories[helper], &self.starts[..])
        });
        iterations.with_copies(self.invocation, self.copies, own, work);
    }

    pub fn merge(&self, pool: &Pool) {
        let used: Vec<_> =
            self.memories.iter().zip(&self.is_used).filter(|(_, is_used)| is_used.load(Relaxed)).collect();
        let pieces_of = |(number, &length): (usize, &usize)| {
            (0..length).step_by(MERGE_PIECE).map(move |start| (number, start..length.min(start + MERGE_PIECE)))
        };
        let (pieces, next): (Vec<_>, _) =
            (self.lengths.iter().enumerate().flat_map(pieces_of).collect(), AtomicUsize::new(0));
        let work = |_| {
            while let Some((number, part)) = pieces.get(next.fetch_add(1, Relaxed)) {
                for (memory, _) in &used {
                    self.invocation.merge(&self.copies[*number], memory, self.starts[*number], part.clone());
                }
            }
        };
        pool.run(&work, || {});
    }
}
