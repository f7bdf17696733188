//! Launches that use one sparse tree take turns, in the order that they came.
//!
//! A tree's pools and its lists of active blocks are made for the workers of one launch: two launches would hand out one
//! block twice. Even a kernel that only reads rebuilds those lists.
//!
//! Each tree has a ticket lock. A launch draws one ticket for all its trees, so any two launches are in the same order
//! at every tree that they share, and cannot deadlock.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use qd_runtime::{Caller, Stop};
use smallvec::SmallVec;

use crate::session::lock;

/// How often a launch that waits looks for Ctrl-C. One that runs does so as often.
const POLL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct TreeLock {
    /// Those of the launches that are running or waiting.
    tickets: Mutex<Vec<Ticket>>,
    ticket_returned: Condvar,
}

#[derive(Clone, Copy, PartialEq)]
struct Ticket {
    /// A forked child has the tickets of threads that it lacks.
    process: u32,
    number: u64,
}

thread_local! {
    /// The ticket of the launch that this thread is in. A signal handler may launch in the middle of that one. It uses
    /// the same ticket, as the launches behind are waiting for this thread.
    static HELD: Cell<Option<Ticket>> = const { Cell::new(None) };
}

impl TreeLock {
    /// Waits until no earlier launch uses the tree.
    fn wait(&self, own: Ticket, caller: &dyn Caller) -> Result<(), Stop> {
        let is_ahead = |other: &Ticket| other.process == own.process && other.number < own.number;
        loop {
            let waited =
                self.ticket_returned.wait_timeout_while(lock(&self.tickets), POLL, |all| all.iter().any(is_ahead));
            let (tickets, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
            drop(tickets);
            if !outcome.timed_out() {
                return Ok(());
            } else if caller.is_interrupted() {
                return Err(Stop::Interrupted);
            }
        }
    }
}

/// A ticket at each of some trees, until this is dropped.
struct Turn<'t> {
    trees: &'t [Arc<TreeLock>],
    ticket: Ticket,
    outer: Option<Ticket>,
}

impl<'t> Turn<'t> {
    fn join(trees: &'t [Arc<TreeLock>]) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        // The number is drawn with all the lists locked, so that no later ticket can get into one of them first.
        let mut lists: SmallVec<[_; 4]> = trees.iter().map(|tree| lock(&tree.tickets)).collect();
        let outer = HELD.get();
        let ticket =
            outer.unwrap_or_else(|| Ticket { process: std::process::id(), number: NEXT.fetch_add(1, Relaxed) });
        lists.iter_mut().for_each(|list| list.push(ticket));
        HELD.set(Some(ticket));
        Self { trees, ticket, outer }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        HELD.set(self.outer);
        for tree in self.trees {
            let mut tickets = lock(&tree.tickets);
            if let Some(position) = tickets.iter().position(|&ticket| ticket == self.ticket) {
                tickets.swap_remove(position);
            }
            tree.ticket_returned.notify_all();
        }
    }
}

/// The locks of the sparse trees that a kernel uses. They are sorted by address, which is the order of locking them.
pub struct TreeLocks(Vec<Arc<TreeLock>>);

impl TreeLocks {
    pub fn new(locks: impl Iterator<Item = Arc<TreeLock>>) -> Self {
        let mut locks: Vec<_> = locks.collect();
        locks.sort_unstable_by_key(Arc::as_ptr);
        locks.dedup_by_key(|lock| Arc::as_ptr(lock));
        Self(locks)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Launches once no other thread that came earlier uses these trees. It is called without the GIL.
    pub fn in_turn(&self, caller: &dyn Caller, launch: impl FnOnce() -> Result<(), Stop>) -> Result<(), Stop> {
        if self.is_empty() {
            return launch();
        }
        let turn = Turn::join(&self.0);
        self.0.iter().try_for_each(|tree| tree.wait(turn.ticket, caller))?;
        launch()
    }
}
