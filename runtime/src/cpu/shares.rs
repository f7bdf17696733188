//! Dealing the units of a task to threads. Each takes chunks from its own share, and then steals from the others'.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use qd_abi::USUAL_CHUNK;
use smallvec::SmallVec;

const CHUNKS_PER_THREAD: u64 = 16;
/// Between chunks a thread polls, so this bounds the wait for an interrupt.
pub const LARGEST_CHUNK: u64 = 1 << 22;
/// Optimised code takes over from quick code between chunks. A chunk this short takes about a millisecond at most.
pub const LARGEST_QUICK_CHUNK: u64 = 1 << 10;
/// Chunks are whole vectors, and whole cache lines of the arrays that they write.
const CHUNK_MULTIPLES: [u64; 2] = [USUAL_CHUNK, 16];

/// The part of a task that one thread starts on. The same thread gets it each time, which keeps its cache warm.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
}

pub struct Shares {
    shares: SmallVec<[Share; 8]>,
    chunk: u64,
}

impl Shares {
    pub fn new(count: u64, threads: usize, least_chunk: u64, largest_chunk: u64) -> Self {
        let threads = threads as u64;
        let multiple = CHUNK_MULTIPLES.into_iter().find(|multiple| count >= threads * multiple).unwrap_or(1);
        let each = count.div_ceil(threads).next_multiple_of(multiple);
        let wanted_chunk = (each / CHUNKS_PER_THREAD).max(least_chunk);
        let share = |thread: u64| Share { next: (thread * each).into(), end: count.min((thread + 1) * each) };
        Self {
            shares: (0..threads).map(share).collect(),
            chunk: wanted_chunk.clamp(1, each.min(largest_chunk)).next_multiple_of(multiple),
        }
    }

    /// Runs chunks on one thread until none is left.
    pub fn take(&self, thread: usize, is_cancelled: impl Fn() -> bool, run: impl Fn(Range<u64>)) {
        for share in self.shares[thread..].iter().chain(&self.shares[..thread]) {
            while share.next.load(Relaxed) < share.end && !is_cancelled() {
                let begin = share.next.fetch_add(self.chunk, Relaxed);
                if begin < share.end {
                    run(begin..share.end.min(begin + self.chunk));
                }
            }
        }
    }
}
