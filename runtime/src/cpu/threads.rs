//! Facts about the current thread and process.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// A number that is different in a forked child, which has none of its parent's other threads.
pub fn process() -> u32 {
    extern "C" fn count() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    static WATCH: Once = Once::new();
    // SAFETY: the handler is safe to run in a forked child.
    WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
    FORKS.load(Ordering::Relaxed)
}

/// A number that no other live thread has.
pub fn current() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as _ }
}
