//! Facts about the current thread and process.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// A number that is different in a forked child, which has none of its parent's other threads.
#[inline]
pub fn fork_count() -> u32 {
    extern "C" fn count() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    static REGISTER: Once = Once::new();
    // SAFETY: the handler is safe to run in a forked child.
    REGISTER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
    FORKS.load(Ordering::Relaxed)
}

/// A number that no other live thread has.
pub fn thread_id() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as _ }
}

/// The lowest address of this thread's stack, and its size.
#[cfg(not(target_os = "macos"))]
pub fn stack_extent() -> (usize, usize) {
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
pub fn stack_extent() -> (usize, usize) {
    // SAFETY: the thread is this one, so it is alive.
    unsafe {
        let size = libc::pthread_get_stacksize_np(libc::pthread_self());
        (libc::pthread_get_stackaddr_np(libc::pthread_self()) as usize - size, size)
    }
}
