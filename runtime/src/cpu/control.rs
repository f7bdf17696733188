//! The record that a launch shares with its tasks, and the functions that they call with it.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use qd_abi::control::{self, Control};

use super::floats::FloatMode;
use super::{blocks, stack, threads};
use crate::{Caller, Message, Stop};

/// With this many messages waiting for the caller, a task that prints waits too. Python writes them in about 10 ms.
const MOST_MESSAGES: usize = 1024;

#[derive(Default)]
#[repr(C)]
pub struct Record {
    control: Control,
    cancelled: AtomicBool,
    /// Whether `inbox` holds anything.
    has_mail: AtomicBool,
    inbox: Mutex<Inbox>,
    /// Notified when the inbox is emptied or the launch is cancelled.
    emptied: Condvar,
    /// The stack that one more call of a recursive function may take.
    callee_bytes: AtomicUsize,
    /// The thread that launched, and while the launch lasts a pointer to its `&dyn Caller`.
    thread: AtomicU64,
    caller: AtomicPtr<()>,
}

#[derive(Default)]
struct Inbox {
    printed: Vec<Message>,
    stop: Option<Stop>,
}

impl Record {
    /// Runs the tasks of one launch, and says how it ended.
    pub fn supervise(&self, caller: &dyn Caller, callee_bytes: usize, tasks: impl FnOnce()) -> Result<(), Stop> {
        self.callee_bytes.store(callee_bytes, Relaxed);
        self.control.attention.store(0, Relaxed);
        self.thread.store(threads::current(), Relaxed);
        self.caller.store((&raw const caller).cast_mut().cast(), Release);
        tasks();
        self.deliver();
        self.caller.store(std::ptr::null_mut(), Release);
        if !self.cancelled.load(Acquire) {
            return Ok(());
        }
        self.cancelled.store(false, Relaxed);
        self.inbox().stop.take().map_or(Ok(()), Err)
    }

    pub fn is_running(&self) -> bool {
        !self.caller.load(Acquire).is_null()
    }

    pub fn request_attention(&self) {
        self.control.attention.store(1, Release);
    }

    /// Whether the launch is cancelled. On the launching thread, it first does whatever is waiting for that thread.
    pub fn poll(&self) -> bool {
        if self.control.attention.load(Acquire) == 0 && !self.cancelled.load(Acquire) {
            return false;
        }
        if let Some(caller) = self.caller().filter(|_| !self.cancelled.load(Acquire)) {
            self.control.attention.store(0, Release);
            self.deliver();
            let _mode = FloatMode::for_callbacks();
            if caller.is_interrupted() {
                self.cancel(Stop::Interrupted);
            }
        }
        self.cancelled.load(Acquire)
    }

    fn caller(&self) -> Option<&dyn Caller> {
        let pointer = self.caller.load(Acquire).cast::<&dyn Caller>();
        // The stack of a block's thread is too small for Python.
        blocks::stack_limit().is_none().then_some(())?;
        // SAFETY: on the launching thread, a pointer that is not null leads into the running `supervise`.
        self.is_on_launching_thread().then(|| unsafe { pointer.as_ref() }.copied())?
    }

    fn is_on_launching_thread(&self) -> bool {
        self.thread.load(Relaxed) == threads::current()
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hands what has been printed to the caller, if this is its thread.
    fn deliver(&self) {
        if self.has_mail.load(Acquire)
            && let Some(caller) = self.caller()
        {
            self.has_mail.store(false, Release);
            let (printed, _mode) = (std::mem::take(&mut self.inbox().printed), FloatMode::for_callbacks());
            self.emptied.notify_all();
            if !printed.iter().all(|message| caller.print(message)) {
                self.cancel(Stop::Interrupted);
            }
        }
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
            self.has_mail.store(true, Release);
            self.request_attention();
            if self.is_on_launching_thread() {
                drop(inbox);
                blocks::pause();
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

/// # Safety
/// The pointers must lead to that many bytes and values.
unsafe fn message(text: *const u8, bytes: usize, values: *const u64, count: usize) -> Message {
    // SAFETY: the caller vouches for both, and an empty list's pointer is not used.
    let (text, values) = unsafe {
        (
            std::slice::from_raw_parts(text, bytes),
            if count == 0 { &[] } else { std::slice::from_raw_parts(values, count) },
        )
    };
    Message { text: String::from_utf8_lossy(text).into_owned(), values: values.to_vec() }
}

extern "C" fn poll(record: &Record) -> i32 {
    blocks::pause();
    record.poll().into()
}

extern "C" fn poll_stack(record: &Record) -> i32 {
    if stack::room() <= record.callee_bytes.load(Relaxed) {
        record.cancel(Stop::StackOverflow);
    }
    record.poll().into()
}

unsafe extern "C" fn print(record: &Record, text: *const u8, bytes: usize, values: *const u64, count: usize) {
    let Some(mut inbox) = record.inbox_with_room() else { return };
    // SAFETY: generated code passes a constant and an array on its stack.
    inbox.printed.push(unsafe { message(text, bytes, values, count) });
    drop(inbox);
    record.has_mail.store(true, Release);
    record.deliver();
}

unsafe extern "C" fn fail(record: &Record, text: *const u8, bytes: usize, values: *const u64, count: usize) {
    // SAFETY: as in `print`.
    record.cancel(Stop::Failed(unsafe { message(text, bytes, values, count) }));
}

/// The functions that `qd_abi::control` names.
pub fn routines() -> [(&'static str, *const ()); 4] {
    [
        (control::POLL, poll as _),
        (control::POLL_STACK, poll_stack as _),
        (control::PRINT, print as _),
        (control::FAIL, fail as _),
    ]
}
