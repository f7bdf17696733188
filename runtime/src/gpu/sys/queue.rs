//! The commands of one stream, checked.

use std::sync::Mutex;

use super::context::Context;
use super::driver::{Stream, Streams};
use super::memory::{Memory, padded};
use crate::device_id::DeviceId;
use crate::error::{Error, Result};
use crate::sys::ForeignBytes;

/// Device memory that each launch on one queue uses in turn.
#[derive(Default)]
pub(super) struct Workspace {
    pub scratch: Option<Memory>,
    pub table: Option<Memory>,
    pub record: Option<Memory>,
}

/// Ways of using a GPU that can be turned off. A driver that lacks one ignores it.
#[derive(Clone, Copy, Default)]
pub struct GpuOptions {
    /// Further streams and events. With them, branches overlap and the profiler reads the device's clock.
    pub streams: bool,
    /// Graphs that take new parameters, and hold branches and repeats. Also recordings for kernels that ask for no graph.
    pub graphs: bool,
}

/// The handle of another library's stream.
#[derive(Clone, Copy)]
pub struct ForeignStream(Stream);

impl ForeignStream {
    /// # Safety
    /// It must be a stream of the device that it is used with, and stay alive for as long as a queue gives it commands.
    pub unsafe fn new(handle: usize) -> Self {
        Self(Stream(handle))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Default,
    Created,
    Foreign,
}

/// A device, and a stream of that device.
pub struct Queue {
    context: Context,
    stream: Stream,
    origin: Origin,
    pub options: GpuOptions,
    pub(super) workspace: Mutex<Workspace>,
}

impl Queue {
    pub fn on_default_stream(context: &Context) -> Self {
        Self::new(context, context.driver.default_stream(), Origin::Default, GpuOptions::default())
    }

    fn new(context: &Context, stream: Stream, origin: Origin, options: GpuOptions) -> Self {
        Self { context: context.clone(), stream, origin, options, workspace: Mutex::default() }
    }

    /// The driver's streams, if it has any and they are asked for.
    pub(super) fn streams(&self) -> Option<&dyn Streams> {
        self.context.driver.streams().filter(|_| self.options.streams)
    }

    pub fn on_new_stream(&self) -> Result<Option<Self>> {
        // SAFETY: it is given no stream.
        let stream = self.streams().map(|streams| unsafe { streams.open(None) }).transpose()?;
        Ok(stream.map(|stream| Self::new(&self.context, stream, Origin::Created, self.options)))
    }

    pub fn on_foreign_stream(&self, ForeignStream(stream): ForeignStream) -> Result<Option<Self>> {
        // SAFETY: the maker of the handle vouches for it.
        let stream = self.context.driver.streams().map(|streams| unsafe { streams.open(Some(stream)) }).transpose()?;
        Ok(stream.map(|stream| Self::new(&self.context, stream, Origin::Foreign, self.options)))
    }

    pub fn handle(&self) -> usize {
        self.stream.0
    }

    pub fn is_foreign(&self) -> bool {
        self.origin == Origin::Foreign
    }

    /// Whether its commands go into another library's graph.
    pub(super) fn is_captured(&self) -> Result<bool> {
        let streams = self.context.driver.streams().filter(|_| self.is_foreign());
        // SAFETY: the stream is the device's.
        streams.map_or(Ok(false), |streams| unsafe { streams.is_captured(self.stream) })
    }

    pub fn follow_all(&self) -> Result<()> {
        self.context.driver.streams().map_or(Ok(()), Streams::join)
    }

    pub fn device(&self) -> DeviceId {
        self.context.id()
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    pub(super) fn stream(&self) -> Stream {
        self.stream
    }

    pub(super) fn allocate_undefined(&self, bytes: usize) -> Result<Memory> {
        // SAFETY: the stream is the device's.
        unsafe { Memory::undefined(&self.context, self.stream, bytes) }
    }

    pub fn allocate_zeroed(&self, bytes: usize) -> Result<Memory> {
        let memory = self.allocate_undefined(bytes)?;
        // SAFETY: this is the range that was just allocated.
        unsafe { self.context.driver.fill(self.stream, memory.address(), padded(bytes) / 4, 0) }?;
        Ok(memory)
    }

    pub fn read(&self, from: &Memory, offset: usize, data: &mut [u8]) -> Result<()> {
        let Some(address) = from.locate(self.device(), offset, data.len())? else { return Ok(()) };
        // SAFETY: `locate` has checked the device and the range.
        unsafe { self.context.driver.read(self.stream, address, data) }
    }

    /// Reads a run of 8-byte words.
    pub fn read_words(&self, from: &Memory, first: usize, count: usize) -> Result<Vec<u64>> {
        let mut bytes = vec![0; 8 * count];
        self.read(from, 8 * first, &mut bytes)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    pub fn write(&self, to: &Memory, offset: usize, data: &[u8]) -> Result<()> {
        let Some(address) = to.locate(self.device(), offset, data.len())? else { return Ok(()) };
        // SAFETY: `locate` has checked the device and the range.
        unsafe { self.context.driver.write(self.stream, address, data) }
    }

    /// Sets a run of 4-byte words.
    pub fn fill(&self, to: &Memory, first: usize, words: usize, word: u32) -> Result<()> {
        let (offset, bytes) = (first.saturating_mul(4), words.saturating_mul(4));
        let Some(address) = to.locate(self.device(), offset, bytes)? else { return Ok(()) };
        // SAFETY: `locate` has checked the device and the range.
        unsafe { self.context.driver.fill(self.stream, address, words, word) }
    }

    /// The source must be as long as the target.
    pub(crate) fn overwrite(&self, target: ForeignBytes, source: Option<ForeignBytes>) -> Result<()> {
        let streams = self.context.driver.streams();
        let streams = streams.ok_or_else(|| Error::Driver("it shares no memory with other libraries".into()))?;
        // SAFETY: the stream is the device's, and the maker of each range vouches for it.
        unsafe { streams.overwrite(self.stream, target.address(), source.map(ForeignBytes::address), target.length()) }
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is the device's.
        unsafe { self.context.driver.synchronize(self.stream) }
    }
}

impl Drop for Queue {
    /// Lets the driver free what the stream still holds. An error has nobody left to go to.
    fn drop(&mut self) {
        match self.context.driver.streams().filter(|_| self.origin != Origin::Default) {
            // SAFETY: it is closed once. The workspace is freed after this, on the default stream.
            Some(streams) => _ = unsafe { streams.close(self.stream) },
            None => _ = self.synchronize(),
        }
    }
}
