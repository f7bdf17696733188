//! `build.rs` has the linker call these in place of the functions that they are named after.

use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, RandomState};

/// `_UA_FORCE_UNWIND` of the Itanium C++ ABI.
const FORCED: c_int = 8;

unsafe extern "C" {
    fn __real_rust_eh_personality(
        version: c_int,
        actions: c_int,
        class: u64,
        exception: *mut c_void,
        context: *mut c_void,
    ) -> c_int;
    fn pthread_cond_wait(condition: *mut c_void, mutex: *mut c_void) -> c_int;
}

/// Drops the destructors of LLVM's globals, which `exit` would run under a thread that is still compiling.
#[unsafe(no_mangle)]
extern "C" fn __wrap___cxa_atexit(_destructor: *const c_void, _object: *mut c_void, _library: *mut c_void) -> c_int {
    0
}

/// Stops a thread for good where `pthread_exit` would unwind through Rust.
///
/// That is how Python before 3.14 ends a daemon thread that asks for the GIL during shutdown, which any Python code
/// that we call may do. Our destructors would then run without the GIL, and `catch_unwind` would abort. Later
/// versions stop the thread in the same way as this.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rust_eh_personality(
    version: c_int,
    actions: c_int,
    class: u64,
    exception: *mut c_void,
    context: *mut c_void,
) -> c_int {
    if actions & FORCED != 0 {
        loop {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }
    // SAFETY: these are the unwinder's own arguments.
    unsafe { __real_rust_eh_personality(version, actions, class, exception, context) }
}

/// LLVM names its temporary files with this. The real one came with glibc 2.36, and wheels install on 2.34.
#[unsafe(no_mangle)]
extern "C" fn __wrap_arc4random() -> u32 {
    RandomState::new().hash_one(std::process::id()) as u32
}

/// `std::condition_variable::wait`, whose symbol got a new version in GCC 12. Wheels install with the libstdc++ of 11.
#[unsafe(export_name = "__wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE")]
unsafe extern "C" fn wait_for_condition(condition: *mut c_void, lock: *const *mut c_void) {
    // SAFETY: in libstdc++'s ABI a `condition_variable` is a `pthread_cond_t`, a `mutex` is a `pthread_mutex_t`, and a
    // `unique_lock` starts with the address of its mutex, which the caller holds.
    unsafe { pthread_cond_wait(condition, *lock) };
}
