//! The functions that the generated C file calls. The header says what each asks of its caller.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use super::state::State;
use super::tables::{Library, Options};
use crate::failure::{Failure, Result, Status, invalid};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Keeps the message of a failure, and lets no panic reach C.
fn status_of(work: impl FnOnce() -> Result<()>) -> Status {
    let panicked = |_| Err(Failure(Status::InternalError, "the runtime has a fault, which it has printed".into()));
    let Err(Failure(status, message)) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked) else {
        return Status::Ok;
    };
    // The variable has gone if the thread is ending.
    _ = LAST_ERROR.try_with(|last| last.replace(CString::new(message.replace('\0', "")).unwrap_or_default()));
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qd_create(library: &'static Library, options: &Options, place: Option<&mut *mut State>) -> Status {
    status_of(|| {
        let Some(place) = place else { return invalid("the place for the state is NULL") };
        *place = null_mut();
        // SAFETY: the generated file passes its own table, and its caller vouches for the options.
        *place = Box::into_raw(Box::new(unsafe { State::new(library, *options) }?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn qd_destroy(_state: Option<Box<State>>) {}

#[unsafe(no_mangle)]
extern "C" fn qd_tree(state: &State, number: usize) -> *mut u8 {
    state.tree(number)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qd_launch(state: Option<&State>, kernel: usize, arguments: *const u8, results: *mut u8) -> Status {
    status_of(|| {
        let Some(state) = state else { return invalid("the state is NULL") };
        // SAFETY: the generated file passes the structs of this kernel, and its caller vouches for the arrays.
        unsafe { state.launch(kernel, arguments, results) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn qd_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
