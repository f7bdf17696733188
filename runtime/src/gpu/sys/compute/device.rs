//! What a driver shares with its modules and graphs: the vendor's calls, and the streams that they go to.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "each method makes the driver's calls, with the conditions that `Api` states"
)]

use std::sync::Mutex;
use std::time::Duration;

use super::api::{Api, Handle, UNTIMED};
use super::nodes::LoopKernels;
use super::streams::StreamSet;
use crate::error::Result;
use crate::gpu::sys::driver::{EventId, Stream, Streams};

pub struct Device<A> {
    pub api: A,
    pub streams: StreamSet,
    /// A stream for capturing graphs, made on first use. Nothing runs on it.
    pub capture: Mutex<Option<Handle>>,
    /// Loaded on first use.
    pub loop_kernels: Mutex<Option<LoopKernels>>,
}

impl<A: Api> Device<A> {
    pub fn new(api: A, streams: StreamSet) -> Self {
        Self { api, streams, capture: Mutex::default(), loop_kernels: Mutex::default() }
    }

    /// Every command goes through here. The device is current during it.
    ///
    /// # Safety
    /// The stream must be the device's.
    pub unsafe fn on<T>(&self, stream: Stream, command: impl FnOnce(Handle) -> Result<T>) -> Result<T> {
        self.api.with_device(|| self.streams.in_order(&self.api, stream, command))
    }

    /// Waits for all that has been queued on any stream, and then runs `work` with the device current.
    pub fn when_idle<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the default stream lasts as long as the process.
        unsafe { self.on(self.streams.default.into(), |stream| self.api.synchronize(stream).and_then(|()| work())) }
    }
}

impl<A: Api> Streams for Device<A> {
    unsafe fn open(&self, foreign: Option<Stream>) -> Result<Stream> {
        self.api.with_device(|| self.streams.open(&self.api, foreign))
    }

    unsafe fn close(&self, stream: Stream) -> Result<()> {
        self.api.with_device(|| self.streams.close(&self.api, stream))
    }

    fn join(&self) -> Result<()> {
        // SAFETY: the device is current.
        self.api.with_device(|| unsafe { self.streams.join(&self.api) })
    }

    unsafe fn is_captured(&self, stream: Stream) -> Result<bool> {
        Ok(self.streams.is_foreign(stream) && self.api.with_device(|| self.api.is_capturing(stream.into()))?)
    }

    unsafe fn overwrite(&self, stream: Stream, target: u64, source: Option<u64>, bytes: usize) -> Result<()> {
        self.on(stream, |stream| match source {
            Some(source) => self.api.copy(target, source, bytes, stream),
            None => self.api.clear(target, bytes, stream),
        })
    }

    fn new_event(&self, is_timed: bool) -> Result<EventId> {
        // SAFETY: the device is current.
        let event = self.api.with_device(|| unsafe { self.api.new_event(if is_timed { 0 } else { UNTIMED }) })?;
        Ok(EventId(event.0.expose_provenance()))
    }

    unsafe fn destroy_event(&self, event: EventId) -> Result<()> {
        self.api.with_device(|| self.api.destroy_event(event.into()))
    }

    unsafe fn record_event(&self, event: EventId, stream: Stream) -> Result<()> {
        self.on(stream, |stream| self.api.record_event(event.into(), stream))
    }

    unsafe fn wait_for_event(&self, stream: Stream, event: EventId) -> Result<()> {
        self.on(stream, |stream| self.api.wait_for_event(stream, event.into()))
    }

    unsafe fn synchronize_event(&self, event: EventId) -> Result<()> {
        self.api.with_device(|| self.api.synchronize_event(event.into()))
    }

    unsafe fn time_between(&self, start: EventId, end: EventId) -> Result<Duration> {
        let milliseconds = self.api.with_device(|| self.api.milliseconds_between(start.into(), end.into()))?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}
