//! The commands of one stream, checked.

use std::sync::Mutex;

use super::context::Context;
use super::driver::Stream;
use super::memory::{Memory, padded};
use crate::device_id::DeviceId;
use crate::error::Result;

/// Device memory that each launch on one queue uses in turn.
#[derive(Default)]
pub(super) struct Workspace {
    pub scratch: Option<Memory>,
    pub table: Option<Memory>,
    pub record: Option<Memory>,
}

/// A device, and a stream of that device.
pub struct Queue {
    context: Context,
    stream: Stream,
    pub(super) workspace: Mutex<Workspace>,
}

impl Queue {
    pub fn on_default_stream(context: &Context) -> Self {
        Self { context: context.clone(), stream: context.driver.default_stream(), workspace: Mutex::default() }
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

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is the device's.
        unsafe { self.context.driver.synchronize(self.stream) }
    }
}

impl Drop for Queue {
    /// Lets the driver free what the stream still holds. An error has nobody left to go to.
    fn drop(&mut self) {
        _ = self.synchronize();
    }
}
