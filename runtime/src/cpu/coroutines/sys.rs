//! Switching stacks, with corosensei.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use qd_abi::blocks::Blocks;

use super::races::Races;
use super::request::Request;
use crate::launch::Stop;

/// What the threads of a block share, and which of them is running.
pub struct Running<'b> {
    /// The iteration of the first thread.
    pub first: u64,
    pub thread: Cell<usize>,
    /// The lowest address of that thread's stack.
    pub stack_end: Cell<usize>,
    pub shared: Vec<Cell<u64>>,
    pub races: RefCell<Races<'b>>,
    yielder: Cell<*const Yielder<u64, Request>>,
}

thread_local! {
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(ptr::null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// `None` unless this is a thread of a block.
pub fn with_running<T>(work: impl FnOnce(&Running) -> T) -> Option<T> {
    // SAFETY: the pointer is set only while `Threads::resume` runs a coroutine. It leads into a box that outlives the
    // coroutine, so it is still good if `work` suspends.
    unsafe { RUNNING.get().as_ref() }.map(work)
}

/// Stops this thread of a block until it is resumed with an answer. `None` if it is not such a thread.
pub fn suspend(request: Request) -> Option<u64> {
    with_running(|running| {
        let yielder = running.yielder.get();
        // SAFETY: it is the yielder of this coroutine, which set it when it started or was last resumed.
        let answer = unsafe { &*yielder }.suspend(request);
        running.yielder.set(yielder);
        answer
    })
}

/// Stacks of at least this size, spare ones first. If there is no memory for them all, none is kept.
fn take_stacks(count: usize, bytes: usize) -> Option<Vec<DefaultStack>> {
    let is_large_enough = |stack: &DefaultStack| stack.base().get() - stack.limit().get() > bytes;
    let mut stacks = Vec::with_capacity(count);
    while stacks.len() < count {
        let spare = SPARE_STACKS.with_borrow_mut(Vec::pop).filter(is_large_enough);
        stacks.push(spare.or_else(|| DefaultStack::new(bytes).ok())?);
    }
    Some(stacks)
}

/// The threads of one block. Dropping it abandons those that have not ended.
pub struct Threads<'b> {
    running: Box<Running<'b>>,
    /// Each coroutine, and the lowest address of its stack.
    coroutines: Vec<(Coroutine<u64, Request, ()>, usize)>,
}

impl<'b> Threads<'b> {
    /// A thread for each iteration, which will call `body` with it.
    ///
    /// # Safety
    /// `body` must not unwind. Wherever it suspends, its stack must own nothing, as that may be thrown away.
    pub unsafe fn new(
        layout: &'b Blocks,
        iterations: Range<u64>,
        stack_bytes: usize,
        body: impl Fn(u64) + Copy + 'static,
    ) -> Result<Self, Stop> {
        // A round size lets the next kernel use the same stacks.
        let (count, stack_bytes) =
            ((iterations.end - iterations.start) as usize, stack_bytes.next_multiple_of(64 << 10));
        let stacks = take_stacks(count, stack_bytes).ok_or(Stop::NoStacks(count, stack_bytes))?;
        let running = Box::new(Running {
            first: iterations.start,
            thread: 0.into(),
            stack_end: 0.into(),
            shared: vec![Cell::new(0); layout.shared_bytes.div_ceil(8)],
            races: RefCell::new(Races::new(layout)),
            yielder: Cell::new(ptr::null()),
        });
        let start = |(iteration, stack): (u64, DefaultStack)| {
            let stack_end = stack.limit().get();
            let entry = move |yielder: &Yielder<u64, Request>, _| {
                with_running(|running| running.yielder.set(yielder));
                body(iteration);
            };
            (Coroutine::with_stack(stack, entry), stack_end)
        };
        Ok(Self { running, coroutines: iterations.zip(stacks).map(start).collect() })
    }

    pub fn count(&self) -> usize {
        self.coroutines.len()
    }

    pub fn state(&self) -> &Running<'b> {
        &self.running
    }

    /// Runs a thread until it makes its next request. `None` if it ends instead.
    pub fn resume(&mut self, thread: usize, answer: u64) -> Option<Request> {
        let (coroutine, stack_end) = &mut self.coroutines[thread];
        assert!(!coroutine.done(), "a thread that has ended");
        self.running.thread.set(thread);
        self.running.stack_end.set(*stack_end);
        let outer = RUNNING.replace(ptr::from_ref(&*self.running).cast());
        let outcome = coroutine.resume(answer);
        RUNNING.set(outer);
        match outcome {
            CoroutineResult::Yield(request) => Some(request),
            CoroutineResult::Return(()) => None,
        }
    }
}

impl Drop for Threads<'_> {
    fn drop(&mut self) {
        for (mut coroutine, _) in self.coroutines.drain(..) {
            // SAFETY: the caller of `new` vouches that a suspended thread owns nothing.
            unsafe { coroutine.force_reset() };
            SPARE_STACKS.with_borrow_mut(|spare| spare.push(coroutine.into_stack()));
        }
    }
}
