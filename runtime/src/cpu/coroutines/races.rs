//! Finds two threads that touch one place in shared memory, at least one of them writing, with no barrier between.

use std::collections::HashMap;

use qd_abi::blocks::{Blocks, Event};

use super::request::Request;

pub struct Race {
    pub detail: String,
    pub thread: usize,
    pub site: usize,
}

#[derive(Clone, Copy)]
struct Access {
    request: Request,
    thread: usize,
    /// How often the thread's subgroup had synchronised by then.
    epoch: u64,
}

pub struct Races<'b> {
    layout: &'b Blocks,
    /// Since the last barrier of the block, the latest access of each kind by each thread, by byte offset.
    accesses: HashMap<u64, Vec<Access>>,
    /// For each subgroup.
    epochs: Vec<u64>,
    /// A fence shows that the threads order themselves, through flags that would look like races.
    fenced: bool,
    found: Option<Race>,
}

impl<'b> Races<'b> {
    pub fn new(layout: &'b Blocks) -> Self {
        let epochs = vec![0; layout.threads.div_ceil(layout.subgroup)];
        Self { layout, accesses: HashMap::new(), epochs, fenced: false, found: None }
    }

    pub fn synchronise_subgroup(&mut self, thread: usize) {
        self.epochs[thread / self.layout.subgroup] += 1;
    }

    /// Returns the first race since the last call. It waits until now so that a divergent barrier is reported first.
    pub fn synchronise_block(&mut self) -> Option<Race> {
        self.accesses.clear();
        let fenced = std::mem::take(&mut self.fenced);
        self.found.take().filter(|_| !fenced)
    }

    pub fn record(&mut self, thread: usize, request: Request) {
        self.fenced |= request.event == Event::Fence;
        if self.fenced || self.found.is_some() {
            return;
        }
        let width = self.layout.subgroup;
        let new = Access { request, thread, epoch: self.epochs[thread / width] };
        let conflicts = |old: &&Access| {
            let is_ordered = old.thread == thread || (old.thread / width == thread / width && old.epoch < new.epoch);
            let is_harmless = old.request.event == request.event
                && (request.event != Event::Write || old.request.value == request.value);
            !is_ordered && !is_harmless
        };
        let accesses = self.accesses.entry(request.position).or_default();
        if let Some(old) = accesses.iter().find(conflicts) {
            let detail =
                format!("{}, and {}, with no barrier between", describe(self.layout, old), describe(self.layout, &new));
            self.found = Some(Race { detail, thread, site: request.site });
        }
        accesses.retain(|old| old.thread != thread || old.request.event != request.event);
        accesses.push(new);
    }
}

fn describe(layout: &Blocks, access: &Access) -> String {
    let verb = if access.request.event == Event::Read { "reads" } else { "writes" };
    let place = layout.sites[access.request.site].last().map(|(_, file, line)| format!(" at {file}:{line}"));
    format!("thread {} {verb}{}", access.thread, place.unwrap_or_default())
}
