//! How much of the current stack is left.

use std::ops::Range;

/// Enough for Python to print a message or import a module.
const LEAST_RESERVE: usize = 48 << 10;
/// A stack without a limit reaches down to other mappings, so no more than this of one is used.
const MOST_USED: usize = 1 << 30;

/// The lowest address of this thread's stack, and its size.
#[cfg(not(target_os = "macos"))]
fn extent() -> (usize, usize) {
    let (mut lowest, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are initialised by the first call before the others use them.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    (lowest as usize, size)
}

#[cfg(target_os = "macos")]
fn extent() -> (usize, usize) {
    // SAFETY: the thread is this one, so it is alive.
    unsafe {
        let size = libc::pthread_get_stacksize_np(libc::pthread_self());
        (libc::pthread_get_stackaddr_np(libc::pthread_self()) as usize - size, size)
    }
}

/// The bytes that the caller may still use. A quarter of the stack is kept back, for the libraries that it calls.
pub fn room() -> usize {
    thread_local! {
        /// This thread's stack, and the lowest address in it that may be used.
        static OWN: (Range<usize>, usize) = {
            let (lowest, size) = extent();
            (lowest..lowest + size, lowest + (size / 4).max(LEAST_RESERVE).max(size.saturating_sub(MOST_USED)))
        };
    }
    let marker = 0u8;
    let here = &raw const marker as usize;
    // Nothing is known of a stack that another library has switched to.
    let own_limit = || OWN.with(|(stack, limit)| if stack.contains(&here) { *limit } else { 0 });
    here.saturating_sub(super::blocks::stack_limit().unwrap_or_else(own_limit))
}
