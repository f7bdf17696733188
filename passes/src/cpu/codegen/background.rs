//! Optimises the kernels that have started with quick code, while the program goes on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use qd_abi::Artefact;

use super::code::Code;
use crate::support::worker;

/// Whoever waits for the optimised code of a kernel. It is called on the optimiser's threads.
pub trait Client: Send + Sync {
    fn is_interested(&self) -> bool;
    /// If optimisation fails this is never called, and the quick code stays.
    fn receive(&self, optimised: Artefact);
}

struct Job {
    code: Code,
    client: Box<dyn Client>,
}

struct Queue {
    /// A forked child has none of its parent's threads.
    process: u32,
    /// The pieces that no thread has taken. The newest go first, as a program's first kernels tend to run only once.
    pieces: Vec<(Arc<Job>, usize)>,
    /// Each ends when it finds no piece.
    threads: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { process: 0, pieces: Vec::new(), threads: 0 });
static THREAD_ENDED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    let (mut queue, process) = (QUEUE.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    if queue.process != process {
        (queue.process, queue.threads) = (process, 0);
    }
    queue
}

impl Queue {
    /// Starts threads until all that the options allow are at work, but for `spared`.
    fn start_threads(&mut self, spared: usize) {
        let Some((newest, _)) = self.pieces.last() else { return };
        let wanted = newest.code.threads().saturating_sub(spared).max(1).min(self.threads + self.pieces.len());
        while self.threads < wanted && worker::thread_builder().spawn(work).is_ok() {
            self.threads += 1;
        }
    }
}

fn work() {
    while let Some((job, position)) = take_or_end() {
        // A failure leaves its piece without an object, and so the kernel with its quick code.
        _ = catch_unwind(AssertUnwindSafe(|| {
            if job.client.is_interested() {
                _ = job.code.optimise(position);
            }
            // Only the thread that has the last piece gets the job.
            if let Some(Job { code, client }) = Arc::into_inner(job)
                && let Some(artefact) = code.finished()
            {
                client.receive(artefact);
            }
        }));
    }
}

fn take_or_end() -> Option<(Arc<Job>, usize)> {
    let mut queue = queue();
    let piece = queue.pieces.pop();
    if piece.is_none() {
        queue.threads -= 1;
        THREAD_ENDED.notify_all();
    }
    piece
}

/// Queues the pieces of a kernel that have only quick code. One core is left to the program.
pub fn optimise(code: Code, client: impl Client + 'static) {
    let (positions, job) = (code.unfinished(), Arc::new(Job { code, client: Box::new(client) }));
    let mut queue = queue();
    queue.pieces.extend(std::iter::repeat_n(job, positions.len()).zip(positions));
    queue.start_threads(1);
}

/// Gives the optimiser the caller's core for at most this long. Returns whether it has finished all its work.
pub fn wait(most: Duration) -> bool {
    let mut queue = queue();
    queue.start_threads(0);
    let outcome = THREAD_ENDED.wait_timeout_while(queue, most, |queue| queue.threads > 0);
    outcome.unwrap_or_else(PoisonError::into_inner).0.threads == 0
}
