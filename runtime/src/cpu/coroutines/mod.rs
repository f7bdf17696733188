//! The threads of one block as coroutines, and the functions that their code calls.

mod races;
mod request;
#[allow(unsafe_code)]
mod sys;

use qd_abi::blocks::Event;

pub use request::Request;
pub use sys::Threads;
use sys::{suspend, with_running};

/// The end of a stack is kept for calls into the runtime and the C library.
const RESERVE: usize = 256 << 10;

/// The address below which the stack is nearly full, if this is a thread of a block.
pub fn stack_limit() -> Option<usize> {
    with_running(|running| running.stack_end.get() + RESERVE)
}

/// Yields to the scheduler, if this is a thread of a block, so that it can poll.
pub fn pause() {
    event(Event::Pause, 0, 0, 0);
}

pub fn event(event: Event, site: i32, value: u64, position: u64) -> u64 {
    let request = Request { event, site: site as usize, value, position };
    let answer = match event {
        Event::Index => with_running(|running| running.first + running.thread.get() as u64),
        Event::Fence | Event::Read | Event::Write | Event::Update => {
            with_running(|running| running.races.borrow_mut().record(running.thread.get(), request));
            None
        }
        _ => suspend(request),
    };
    answer.unwrap_or(0)
}

pub fn shared_memory() -> *mut u64 {
    with_running(|running| running.shared.as_ptr().cast::<u64>().cast_mut()).unwrap_or(std::ptr::null_mut())
}
