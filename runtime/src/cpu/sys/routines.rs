//! The functions that generated code calls, under the names that `qd_abi::control` and `qd_abi::blocks` give them.
//!
//! The system's linker finds them by those names in an exported library, and ORC gets a list of them.

use std::sync::LazyLock;
use std::time::Instant;

use qd_abi::blocks::Event;

use crate::cpu::control::Record;
use crate::cpu::coroutines;
use crate::launch::{Message, Stop};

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

#[unsafe(no_mangle)]
pub extern "C" fn qd_poll(record: &Record) -> i32 {
    coroutines::pause();
    record.poll().into()
}

#[unsafe(no_mangle)]
pub extern "C" fn qd_poll_stack(record: &Record) -> i32 {
    record.check_stack();
    record.poll().into()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn qd_print(record: &Record, text: *const u8, bytes: usize, values: *const u64, count: usize) {
    // SAFETY: generated code passes a constant and an array on its stack.
    record.print(|| unsafe { message(text, bytes, values, count) });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn qd_fail(record: &Record, text: *const u8, bytes: usize, values: *const u64, count: usize) {
    // SAFETY: as in `qd_print`.
    record.cancel(Stop::Failed(unsafe { message(text, bytes, values, count) }));
}

#[unsafe(no_mangle)]
pub extern "C" fn qd_clock() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as i64
}

#[unsafe(no_mangle)]
pub extern "C" fn qd_thread_event(event: Event, site: i32, value: u64, position: u64) -> u64 {
    coroutines::event(event, site, value, position)
}

#[unsafe(no_mangle)]
pub extern "C" fn qd_shared_memory() -> *mut u64 {
    coroutines::shared_memory()
}
