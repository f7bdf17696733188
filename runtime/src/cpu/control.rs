//! The record that a launch shares with its tasks.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Condvar, Mutex, MutexGuard};

use qd_abi::control::Control;

use super::{coroutines, stack};
use crate::launch::{Caller, Message, Stop};
use crate::lock::lock;
use crate::sys::{FloatMode, scoped};

/// With this many messages waiting for the caller, a task that prints waits too. Python writes them in about 10 ms.
const MOST_MESSAGES: usize = 1024;

#[derive(Default)]
#[repr(C)]
pub struct Record {
    control: Control,
    cancelled: AtomicBool,
    /// Whether `inbox` holds anything.
    has_messages: AtomicBool,
    inbox: Mutex<Inbox>,
    /// Notified when the inbox is emptied or the launch is cancelled.
    emptied: Condvar,
    /// The stack that one more call of a recursive function may take.
    callee_bytes: AtomicUsize,
    is_running: AtomicBool,
}

#[derive(Default)]
struct Inbox {
    printed: Vec<Message>,
    stop: Option<Stop>,
}

fn is_on_launching_thread() -> bool {
    scoped::with_caller(|_| ()).is_some()
}

/// Does nothing on a worker, or on the stack of a coroutine, which is too small for Python.
fn call_back(work: impl FnOnce(&dyn Caller)) {
    if coroutines::stack_limit().is_none() {
        scoped::with_caller(|caller| {
            let _mode = FloatMode::for_callbacks();
            work(caller);
        });
    }
}

impl Record {
    /// Runs the tasks of one launch, and says how it ended.
    #[inline]
    pub fn supervise(&self, caller: &dyn Caller, callee_bytes: usize, tasks: impl FnOnce()) -> Result<(), Stop> {
        self.callee_bytes.store(callee_bytes, Relaxed);
        self.control.attention.store(0, Relaxed);
        self.is_running.store(true, Release);
        scoped::set_caller(caller, || {
            tasks();
            self.deliver();
        });
        self.is_running.store(false, Release);
        if !self.cancelled.load(Acquire) {
            return Ok(());
        }
        self.cancelled.store(false, Relaxed);
        self.inbox().stop.take().map_or(Ok(()), Err)
    }

    pub fn is_running(&self) -> bool {
        self.is_running.load(Acquire)
    }

    pub fn request_attention(&self) {
        self.control.attention.store(1, Release);
    }

    /// Whether the launch is cancelled. On the launching thread, it first does whatever is waiting for that thread.
    pub fn poll(&self) -> bool {
        if self.control.attention.load(Acquire) == 0 && !self.cancelled.load(Acquire) {
            return false;
        }
        if !self.cancelled.load(Acquire) {
            call_back(|caller| {
                self.control.attention.store(0, Release);
                self.deliver();
                if caller.is_interrupted() {
                    self.cancel(Stop::Interrupted);
                }
            });
        }
        self.cancelled.load(Acquire)
    }

    /// Cancels the launch if the stack has no room for one more call.
    pub fn check_stack(&self) {
        if stack::room() <= self.callee_bytes.load(Relaxed) {
            self.cancel(Stop::StackOverflow);
        }
    }

    /// The message is made only once there is room for it, since a coroutine that waits may never be resumed.
    pub fn print(&self, message: impl FnOnce() -> Message) {
        let Some(mut inbox) = self.inbox_with_room() else { return };
        inbox.printed.push(message());
        drop(inbox);
        self.has_messages.store(true, Release);
        self.deliver();
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        lock(&self.inbox)
    }

    /// Hands what has been printed to the caller, if this is its thread.
    #[inline]
    fn deliver(&self) {
        if self.has_messages.load(Acquire) {
            self.deliver_messages();
        }
    }

    fn deliver_messages(&self) {
        call_back(|caller| {
            self.has_messages.store(false, Release);
            let printed = std::mem::take(&mut self.inbox().printed);
            self.emptied.notify_all();
            if !printed.iter().all(|message| caller.print(message)) {
                self.cancel(Stop::Interrupted);
            }
        });
    }

    /// Waits until the inbox can take a message. `None` if it is full and the launch is cancelled.
    fn inbox_with_room(&self) -> Option<MutexGuard<'_, Inbox>> {
        loop {
            let inbox = self.inbox();
            if inbox.printed.len() < MOST_MESSAGES {
                return Some(inbox);
            } else if inbox.stop.is_some() {
                return None;
            }
            self.has_messages.store(true, Release);
            self.request_attention();
            if is_on_launching_thread() {
                drop(inbox);
                coroutines::pause();
                self.deliver();
            } else {
                drop(self.emptied.wait(inbox));
            }
        }
    }

    /// The first reason wins.
    pub fn cancel(&self, reason: Stop) {
        self.inbox().stop.get_or_insert(reason);
        self.cancelled.store(true, Release);
        self.request_attention();
        self.emptied.notify_all();
    }
}
