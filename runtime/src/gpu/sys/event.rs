//! Points in a stream, which other streams and the host can wait for.

use std::time::Duration;

use super::context::Context;
use super::driver::{EventId, Streams};
use super::queue::Queue;
use crate::device_id::DeviceId;
use crate::error::{Result, require_same_device};

/// Until it is first recorded, there is nothing to wait for.
pub struct Event {
    context: Context,
    id: EventId,
}

impl Event {
    /// `None` if the queue has no events.
    pub(crate) fn new(queue: &Queue, is_timed: bool) -> Result<Option<Self>> {
        let id = queue.streams().map(|streams| streams.new_event(is_timed)).transpose()?;
        Ok(id.map(|id| Self { context: queue.context().clone(), id }))
    }

    fn streams(&self) -> &dyn Streams {
        self.context.driver.streams().expect("the driver has made an event")
    }

    pub fn device(&self) -> DeviceId {
        self.context.id()
    }

    /// The driver's.
    pub fn handle(&self) -> usize {
        self.id.0
    }

    pub(crate) fn record(&self, queue: &Queue) -> Result<()> {
        require_same_device(self.context.id(), queue.device())?;
        // SAFETY: both are alive, and of this driver.
        unsafe { self.streams().record_event(self.id, queue.stream()) }
    }

    pub(crate) fn hold_back(&self, queue: &Queue) -> Result<()> {
        require_same_device(self.context.id(), queue.device())?;
        // SAFETY: both are alive, and of this driver.
        unsafe { self.streams().wait_for_event(queue.stream(), self.id) }
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it is alive, and of this driver.
        unsafe { self.streams().synchronize_event(self.id) }
    }

    /// Waits for what `work` queues, and gives its time on the device if the queue has events.
    pub(crate) fn measure(queue: &Queue, work: impl FnOnce() -> Result<()>) -> Result<Option<Duration>> {
        let Some((start, end)) = Self::new(queue, true)?.zip(Self::new(queue, true)?) else {
            return work().and_then(|()| queue.synchronize()).map(|()| None);
        };
        start.record(queue)?;
        work()?;
        end.record(queue)?;
        end.synchronize()?;
        // SAFETY: both are timed events of this driver, and have been reached.
        unsafe { start.streams().time_between(start.id, end.id) }.map(Some)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once. If this fails, so does the next call.
        _ = unsafe { self.streams().destroy_event(self.id) };
    }
}
