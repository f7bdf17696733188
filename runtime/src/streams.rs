//! Further queues of a device, and the events that order them. Only CUDA and AMD have any.
//!
//! Each such queue is in order with the device's default queue, in both directions. Two of them have no order with
//! each other, but for what events give.

use crate::device::Queue;
use crate::device_id::DeviceId;
use crate::error::{Error, Result};
use crate::gpu::{self, Event, ForeignStream};

impl Queue {
    /// A queue on a new stream. `None` unless the device has streams and the options ask for them.
    pub fn on_new_stream(&self) -> Result<Option<Self>> {
        Ok(self.on_gpu().map(gpu::Queue::on_new_stream).transpose()?.flatten().map(Self::of_gpu))
    }

    /// A queue on a stream of another library. A launch there does not wait for that library's arrays, as the stream
    /// keeps them in order. `None` unless the device has streams.
    pub fn on_foreign_stream(&self, stream: ForeignStream) -> Result<Option<Self>> {
        Ok(self.on_gpu().map(|queue| queue.on_foreign_stream(stream)).transpose()?.flatten().map(Self::of_gpu))
    }

    /// The driver's handle of its stream, or 0 if it has none.
    pub fn handle(&self) -> usize {
        self.on_gpu().map_or(0, gpu::Queue::handle)
    }

    pub fn is_foreign(&self) -> bool {
        self.on_gpu().is_some_and(gpu::Queue::is_foreign)
    }

    /// Has later commands follow the earlier ones of every queue of the device.
    pub fn follow_all(&self) -> Result<()> {
        self.on_gpu().map_or(Ok(()), gpu::Queue::follow_all)
    }

    /// `None` where [`Self::on_new_stream`] gives none.
    pub fn new_event(&self) -> Result<Option<Event>> {
        self.on_gpu().map_or(Ok(None), |queue| Event::new(queue, false))
    }

    /// Has the event stand for the commands so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        event.record(self.for_event(event)?)
    }

    /// Has later commands follow those that the event stands for now.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        event.hold_back(self.for_event(event)?)
    }

    fn for_event(&self, event: &Event) -> Result<&gpu::Queue> {
        self.on_gpu().ok_or(Error::WrongDevice { owner: event.device(), user: DeviceId::CPU })
    }
}
