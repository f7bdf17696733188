//! An open device, and what its threads take turns with.

use std::sync::{Arc, Mutex, MutexGuard};

use super::adapter::Adapter;
use super::heap::Heap;
use super::queue::Queue;
use crate::error::{Error, Result};
use crate::lock::lock;

pub struct Vulkan {
    pub(super) adapter: &'static Adapter,
    state: Mutex<State>,
    /// A driver's threads do not survive `fork`, so a child would wait for them for ever.
    process: u32,
}

pub struct State {
    pub heap: Heap,
    pub queue: Queue,
}

impl Vulkan {
    /// The device stays open for as long as the process lasts.
    pub fn open(metal: bool, ordinal: u32) -> Result<Self> {
        let adapter = Box::leak(Box::new(Adapter::open(metal, ordinal)?));
        let state = Mutex::new(State { heap: Heap::new(adapter), queue: Queue::new(adapter)? });
        Ok(Self { adapter, state, process: std::process::id() })
    }

    pub(super) fn state(&self) -> Result<MutexGuard<'_, State>> {
        if std::process::id() != self.process {
            return Err(Error::Driver("a forked process cannot use the GPU that its parent opened".into()));
        }
        Ok(lock(&self.state))
    }

    /// Drops something once the queue is done with it. A forked child must leave it alone.
    pub(super) fn retire(&self, resource: Arc<dyn Send + Sync>) {
        match self.state() {
            Ok(mut state) => state.queue.keep(resource),
            Err(_) => std::mem::forget(resource),
        }
    }
}
