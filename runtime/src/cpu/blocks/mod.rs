//! Runs one block of threads on one worker. Each thread is a coroutine, which stops at barriers and subgroup ops.

mod races;

use std::cell::{Cell, RefCell};
use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use qd_abi::blocks::{self, Blocks, Event};
use qd_abi::control::{Report, check_message};

use super::control::Record;
use crate::{Message, Stop};
use races::Races;

/// What a thread has beyond its task's frames, for recursion. Only the pages that it touches take memory.
const SPARE_BYTES: usize = 1 << 20;
/// The same for a task without blocks, which gets what a main thread usually has.
const SPARE_BYTES_ALONE: usize = 8 << 20;
/// The end of a stack is kept for calls into the runtime and the C library.
const RESERVE: usize = 256 << 10;

/// What a thread stops with.
#[derive(Clone, Copy)]
struct Request {
    event: Event,
    site: usize,
    value: u64,
    position: u64,
}

#[derive(Clone, Copy)]
enum State {
    /// With the answer to its last request.
    Ready(u64),
    Waiting(Request),
    Done,
}

/// What the running thread's calls need.
struct Running<'b> {
    first: u64,
    thread: Cell<usize>,
    yielder: Cell<*const Yielder<u64, Request>>,
    stack_limit: Cell<usize>,
    shared: *mut u64,
    races: RefCell<Races<'b>>,
}

thread_local! {
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(std::ptr::null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

fn with_running<T>(work: impl FnOnce(&Running) -> T) -> Option<T> {
    // SAFETY: the pointer is only set while `Block::resume` lends it.
    unsafe { RUNNING.get().as_ref() }.map(work)
}

/// The address below which the stack is nearly full, if this is a thread of a block.
pub fn stack_limit() -> Option<usize> {
    with_running(|running| running.stack_limit.get() + RESERVE)
}

/// Lets the worker look up from a thread of a block.
pub fn pause() {
    event(Event::Pause, 0, 0, 0);
}

extern "C" fn event(event: Event, site: i32, value: u64, position: u64) -> u64 {
    let request = Request { event, site: site as usize, value, position };
    let answer = |running: &Running| match event {
        Event::Index => running.first + running.thread.get() as u64,
        Event::Fence | Event::Read | Event::Write | Event::Update => {
            running.races.borrow_mut().record(running.thread.get(), request);
            0
        }
        _ => {
            let yielder = running.yielder.get();
            // SAFETY: it is the yielder of this coroutine, which set it when it started or was last resumed.
            let answer = unsafe { &*yielder }.suspend(request);
            running.yielder.set(yielder);
            answer
        }
    };
    with_running(answer).unwrap_or(0)
}

extern "C" fn shared_memory() -> *mut u64 {
    with_running(|running| running.shared).unwrap_or(std::ptr::null_mut())
}

/// The functions that `qd_abi::blocks` names.
pub fn routines() -> [(&'static str, *const ()); 2] {
    [(blocks::EVENT, event as _), (blocks::SHARED, shared_memory as _)]
}

struct Block<'b> {
    layout: &'b Blocks,
    running: Running<'b>,
    /// Each coroutine, and the lowest address of its stack.
    threads: Vec<(Coroutine<u64, Request, ()>, usize)>,
    states: Vec<State>,
}

/// Runs some iterations that are one block. `thread` runs one of them, and needs `frame_bytes` of stack.
pub fn run(
    layout: &Blocks,
    record: &Record,
    iterations: Range<u64>,
    frame_bytes: usize,
    thread: impl Fn(u64) + Copy + 'static,
) {
    run_on_stacks(layout, record, iterations, frame_bytes + SPARE_BYTES, thread);
}

/// Runs code that needs more stack than this thread has, as the only thread of a block.
pub fn run_alone(record: &Record, frame_bytes: usize, code: impl Fn() + Copy + 'static) {
    let layout = Blocks { threads: 1, subgroup: 1, shared_bytes: 0, checked: false, sites: Vec::new() };
    run_on_stacks(&layout, record, 0..1, frame_bytes + SPARE_BYTES_ALONE, move |_| code());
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

fn run_on_stacks(
    layout: &Blocks,
    record: &Record,
    iterations: Range<u64>,
    stack_bytes: usize,
    thread: impl Fn(u64) + Copy + 'static,
) {
    // A round size lets the next kernel use the same stacks.
    let (count, stack_bytes) = ((iterations.end - iterations.start) as usize, stack_bytes.next_multiple_of(64 << 10));
    let Some(stacks) = take_stacks(count, stack_bytes) else {
        return record.cancel(Stop::NoStacks(count, stack_bytes));
    };
    let mut shared = vec![0u64; layout.shared_bytes.div_ceil(8)];
    let (null, races) = (std::ptr::null::<Yielder<u64, Request>>(), RefCell::new(Races::new(layout)));
    let running = Running {
        first: iterations.start,
        thread: 0.into(),
        yielder: null.into(),
        stack_limit: 0.into(),
        shared: shared.as_mut_ptr(),
        races,
    };
    let mut block = Block { layout, running, threads: Vec::with_capacity(count), states: vec![State::Ready(0); count] };
    for (index, stack) in iterations.zip(stacks) {
        let limit = stack.limit().get();
        let body = move |yielder: &Yielder<u64, Request>, _| {
            with_running(|running| running.yielder.set(yielder));
            thread(index);
        };
        block.threads.push((Coroutine::with_stack(stack, body), limit));
    }
    if let Err(failure) = block.schedule(record) {
        record.cancel(failure);
    }
}

impl Block<'_> {
    fn resume(&mut self, thread: usize, answer: u64) {
        self.running.thread.set(thread);
        self.running.stack_limit.set(self.threads[thread].1);
        RUNNING.set(std::ptr::from_ref(&self.running).cast());
        self.states[thread] = match self.threads[thread].0.resume(answer) {
            CoroutineResult::Yield(Request { event: Event::Pause, .. }) => State::Ready(0),
            CoroutineResult::Yield(request) => State::Waiting(request),
            CoroutineResult::Return(()) => State::Done,
        };
        RUNNING.set(std::ptr::null());
    }

    /// Runs each subgroup as far as it can go, and then opens the barrier that all have reached.
    fn schedule(&mut self, record: &Record) -> Result<(), Stop> {
        let (count, width) = (self.states.len(), self.layout.subgroup);
        while !record.poll() {
            let mut is_stuck = true;
            for start in (0..count).step_by(width) {
                let lanes = start..count.min(start + width);
                for thread in lanes.clone() {
                    if let State::Ready(answer) = self.states[thread] {
                        self.resume(thread, answer);
                    }
                }
                is_stuck &= !self.states[lanes.clone()].iter().any(|state| matches!(state, State::Ready(_)))
                    && !self.meet(lanes);
            }
            if is_stuck && !record.poll() && !self.open_barrier()? {
                break;
            }
        }
        Ok(())
    }

    /// Carries out the earliest subgroup op that any of these lanes waits at. Returns whether there was one.
    fn meet(&mut self, lanes: Range<usize>) -> bool {
        let waiting = |state: &State| match *state {
            State::Waiting(request) if request.event != Event::BlockBarrier => Some(request),
            _ => None,
        };
        let Some(earliest) = self.states[lanes.clone()].iter().filter_map(waiting).min_by_key(|request| request.site)
        else {
            return false;
        };
        let (mut values, mut present, mut ballot) = ([0; 64], 0u64, 0);
        for (lane, request) in self.states[lanes.clone()].iter().map(waiting).enumerate() {
            if let Some(request) = request.filter(|request| request.site == earliest.site) {
                (values[lane], present) = (request.value, present | 1 << lane);
                ballot |= u64::from(request.value != 0) << lane;
            }
        }
        if earliest.event != Event::Converge {
            self.running.races.borrow_mut().synchronise_subgroup(lanes.start);
        }
        for (lane, state) in self.states[lanes].iter_mut().enumerate().filter(|(lane, _)| present >> lane & 1 == 1) {
            let source = waiting(state).map_or(lane, |request| request.position as usize % self.layout.subgroup);
            let shuffled = values[if present >> source & 1 == 1 { source } else { lane }];
            *state = State::Ready(if earliest.event == Event::Ballot { ballot } else { shuffled });
        }
        true
    }

    /// Returns whether any thread was waiting. Unchecked, threads that have ended count as having arrived.
    fn open_barrier(&mut self) -> Result<bool, Stop> {
        let site_of = |state: &State| if let State::Waiting(request) = state { Some(request.site) } else { None };
        let waiter = self.states.iter().position(|state| site_of(state).is_some());
        if let Some(thread) = waiter.filter(|_| self.layout.checked) {
            let site = site_of(&self.states[thread]);
            let (arrived, all) = (self.states.iter().filter(|state| site_of(state) == site).count(), self.states.len());
            if let Some(site) = site.filter(|_| arrived < all) {
                let detail = format!("only {arrived} of the {all} threads of the block reach this barrier");
                return Err(self.failure("Divergent barrier", &detail, thread, site));
            }
        }
        if let Some(race) = self.running.races.borrow_mut().synchronise_block() {
            return Err(self.failure("Data race on shared memory", &race.detail, race.thread, race.site));
        }
        self.states.iter_mut().filter(|state| site_of(state).is_some()).for_each(|state| *state = State::Ready(0));
        Ok(waiter.is_some())
    }

    fn failure(&self, title: &str, detail: &str, thread: usize, site: usize) -> Stop {
        let report = Report { message: check_message(title, detail, []), frames: self.layout.sites[site].clone() };
        Stop::Failed(Message { text: report.to_json(), values: vec![self.running.first + thread as u64] })
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        for (mut thread, _) in self.threads.drain(..) {
            // SAFETY: a thread that is cut short has only generated code and a routine that has paused on its stack,
            // which own nothing.
            unsafe { thread.force_reset() };
            SPARE_STACKS.with_borrow_mut(|spare| spare.push(thread.into_stack()));
        }
    }
}
