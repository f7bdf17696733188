//! Runs one block of threads on one worker. Each thread is a coroutine, which stops at barriers and subgroup ops.

use std::ops::Range;

use qd_abi::blocks::{Blocks, Event};
use qd_abi::control::Report;
use qd_abi::message::check_message;

use super::control::Record;
use super::coroutines::{Request, Threads};
use crate::launch::{Message, Stop};

#[derive(Clone, Copy)]
enum State {
    /// With the answer to its last request.
    Ready(u64),
    Waiting(Request),
    Done,
}

impl State {
    fn request(&self) -> Option<Request> {
        if let Self::Waiting(request) = *self { Some(request) } else { None }
    }

    fn subgroup_request(&self) -> Option<Request> {
        self.request().filter(|request| request.event != Event::BlockBarrier)
    }

    fn site(&self) -> Option<usize> {
        self.request().map(|request| request.site)
    }
}

struct Block<'b> {
    layout: &'b Blocks,
    threads: Threads<'b>,
    states: Vec<State>,
}

/// Runs the threads until they have all ended, or the launch is cancelled.
pub fn run<'b>(layout: &'b Blocks, threads: Threads<'b>, record: &Record) -> Result<(), Stop> {
    Block { layout, states: vec![State::Ready(0); threads.count()], threads }.schedule(record)
}

impl Block<'_> {
    fn resume(&mut self, thread: usize, answer: u64) {
        self.states[thread] = match self.threads.resume(thread, answer) {
            Some(Request { event: Event::Pause, .. }) => State::Ready(0),
            Some(request) => State::Waiting(request),
            None => State::Done,
        };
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
                let has_paused = self.states[lanes.clone()].iter().any(|state| matches!(state, State::Ready(_)));
                let can_go_on = has_paused || self.run_subgroup_op(lanes);
                is_stuck &= !can_go_on;
            }
            if is_stuck && !record.poll() && !self.open_barrier()? {
                break;
            }
        }
        Ok(())
    }

    /// Carries out the earliest subgroup op that any of these lanes waits at. Returns whether there was one.
    fn run_subgroup_op(&mut self, lanes: Range<usize>) -> bool {
        let Some(earliest) =
            self.states[lanes.clone()].iter().filter_map(State::subgroup_request).min_by_key(|request| request.site)
        else {
            return false;
        };
        let (mut values, mut present, mut ballot) = ([0; 64], 0u64, 0);
        for (lane, request) in self.states[lanes.clone()].iter().map(State::subgroup_request).enumerate() {
            if let Some(request) = request.filter(|request| request.site == earliest.site) {
                (values[lane], present) = (request.value, present | 1 << lane);
                ballot |= u64::from(request.value != 0) << lane;
            }
        }
        if earliest.event != Event::Converge {
            self.threads.state().races.borrow_mut().synchronise_subgroup(lanes.start);
        }
        for (lane, state) in self.states[lanes].iter_mut().enumerate().filter(|(lane, _)| present >> lane & 1 == 1) {
            let source =
                state.subgroup_request().map_or(lane, |request| request.position as usize % self.layout.subgroup);
            let shuffled = values[if present >> source & 1 == 1 { source } else { lane }];
            *state = State::Ready(if earliest.event == Event::Ballot { ballot } else { shuffled });
        }
        true
    }

    /// Returns whether any thread was waiting. Unchecked, threads that have ended count as having arrived.
    fn open_barrier(&mut self) -> Result<bool, Stop> {
        let waiter = self.states.iter().enumerate().find_map(|(thread, state)| Some((thread, state.site()?)));
        if let Some((thread, site)) = waiter.filter(|_| self.layout.checked) {
            let arrived = self.states.iter().filter(|state| state.site() == Some(site)).count();
            let all = self.states.len();
            if arrived < all {
                let detail = format!("only {arrived} of the {all} threads of the block reach this barrier");
                return Err(self.failure("Divergent barrier", &detail, thread, site));
            }
        }
        if let Some(race) = self.threads.state().races.borrow_mut().synchronise_block() {
            return Err(self.failure("Data race on shared memory", &race.detail, race.thread, race.site));
        }
        self.states.iter_mut().filter(|state| state.site().is_some()).for_each(|state| *state = State::Ready(0));
        Ok(waiter.is_some())
    }

    fn failure(&self, title: &str, detail: &str, thread: usize, site: usize) -> Stop {
        let report = Report { message: check_message(title, detail, []), frames: self.layout.sites[site].clone() };
        Stop::Failed(Message { text: report.encode(), values: vec![self.threads.state().first + thread as u64] })
    }
}
