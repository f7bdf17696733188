//! Launches that use one sparse tree take turns, in the order that they came.
//!
//! A tree's pools and its lists of active blocks are made for the workers of one launch: two launches would hand out one
//! block twice. Even a kernel that only reads rebuilds those lists.

use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::thread::ThreadId;
use std::time::Duration;

use qd_runtime::{Caller, Stop};

use super::plan::Tree;
use crate::session::lock;
use crate::storage::Storage;

/// How often a launch that waits looks for Ctrl-C. One that runs does so as often.
const POLL: Duration = Duration::from_millis(100);

static SPARSE_TREES: Mutex<Vec<Weak<Storage>>> = Mutex::new(Vec::new());
/// The launches that are running or waiting.
static QUEUE: Mutex<Vec<Ticket>> = Mutex::new(Vec::new());
static QUEUE_SHRANK: Condvar = Condvar::new();

pub fn register_sparse_tree(storage: &Arc<Storage>) {
    let mut known = lock(&SPARSE_TREES);
    known.retain(|tree| tree.strong_count() > 0);
    known.push(Arc::downgrade(storage));
}

/// The sparse trees that a kernel uses, by the addresses of their [`Storage`].
#[derive(Clone, Default)]
pub struct SparseTrees(Arc<[usize]>);

struct Ticket {
    /// A forked child has the tickets of threads that it lacks.
    process: u32,
    thread: ThreadId,
    trees: SparseTrees,
}

/// Gives back this thread's newest ticket when it is dropped.
struct Turn(ThreadId);

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queue = lock(&QUEUE);
        if let Some(position) = queue.iter().rposition(|ticket| ticket.thread == self.0) {
            queue.remove(position);
        }
        QUEUE_SHRANK.notify_all();
    }
}

impl SparseTrees {
    pub fn among(trees: &[Tree]) -> Self {
        let known = lock(&SPARSE_TREES);
        let used = trees.iter().map(|tree| Arc::as_ptr(&tree.storage));
        Self(used.filter(|&tree| known.iter().any(|sparse| sparse.as_ptr() == tree)).map(<*const _>::addr).collect())
    }

    fn overlap(&self, other: &Self) -> bool {
        self.0.iter().any(|tree| other.0.contains(tree))
    }

    /// Launches once no other thread that came earlier uses these trees. It is called without the GIL.
    pub fn in_turn(&self, caller: &dyn Caller, launch: impl FnOnce() -> Result<(), Stop>) -> Result<(), Stop> {
        if self.0.is_empty() {
            return launch();
        }
        let (process, thread) = (std::process::id(), std::thread::current().id());
        lock(&QUEUE).push(Ticket { process, thread, trees: self.clone() });
        let _turn = Turn(thread);
        // A signal handler may launch in the middle of a launch. It counts from the thread's first ticket, as those
        // behind that one are waiting for it.
        let must_wait = |queue: &mut Vec<Ticket>| {
            let mut ahead = queue.iter().take_while(|ticket| ticket.thread != thread);
            ahead.any(|ticket| ticket.process == process && ticket.trees.overlap(self))
        };
        loop {
            let waited = QUEUE_SHRANK.wait_timeout_while(lock(&QUEUE), POLL, must_wait);
            let (queue, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
            drop(queue);
            if !outcome.timed_out() {
                return launch();
            } else if caller.is_interrupted() {
                return Err(Stop::Interrupted);
            }
        }
    }
}
