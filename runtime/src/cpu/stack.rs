//! How much of the current stack is left.

use std::ops::Range;

use super::coroutines;
use crate::sys::os;

/// Enough for Python to print a message or import a module.
const LEAST_RESERVE: usize = 48 << 10;
/// A stack without a limit reaches down to other mappings, so no more than this of one is used.
const MOST_USED: usize = 1 << 30;

/// The bytes that the caller may still use. A quarter of the stack is kept back, for the libraries that it calls.
pub fn room() -> usize {
    thread_local! {
        /// This thread's stack, and the lowest address in it that may be used.
        static OWN: (Range<usize>, usize) = {
            let (lowest, size) = os::stack_extent();
            (lowest..lowest + size, lowest + (size / 4).max(LEAST_RESERVE).max(size.saturating_sub(MOST_USED)))
        };
    }
    let marker = 0u8;
    let here = &raw const marker as usize;
    // Nothing is known of a stack that another library has switched to.
    let own_limit = || OWN.with(|(stack, limit)| if stack.contains(&here) { *limit } else { 0 });
    here.saturating_sub(coroutines::stack_limit().unwrap_or_else(own_limit))
}
