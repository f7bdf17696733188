//! Device memory, which the host reaches only by copies.

use std::sync::Arc;

use super::Driver;
use crate::{Allocation, Error, Result};

pub struct Memory {
    driver: Arc<dyn Driver>,
    address: u64,
    bytes: usize,
}

/// Memory comes in whole words, as an atomic on a byte may rewrite its neighbours.
fn padded(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(8)
}

impl Memory {
    pub fn undefined(driver: &Arc<dyn Driver>, bytes: usize) -> Result<Self> {
        if bytes > isize::MAX as usize {
            return Err(Error::OutOfMemory);
        }
        Ok(Self { driver: Arc::clone(driver), address: driver.allocate(padded(bytes))?, bytes })
    }

    pub fn zeroed(driver: &Arc<dyn Driver>, bytes: usize) -> Result<Self> {
        let memory = Self::undefined(driver, bytes)?;
        // SAFETY: this is the range that was just allocated.
        unsafe { driver.fill(memory.address, padded(bytes) / 4, 0) }?;
        Ok(memory)
    }

    pub fn read_words(&self, first: usize, count: usize) -> Result<Vec<u64>> {
        let mut bytes = vec![0; 8 * count];
        self.read(8 * first, &mut bytes)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    /// Runs a command on a range, unless that is empty.
    fn on(&self, offset: usize, bytes: usize, command: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "a range outside its allocation");
        if bytes == 0 { Ok(()) } else { command(self.address + offset as u64) }
    }
}

impl Allocation for Memory {
    fn address(&self) -> u64 {
        self.address
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        None
    }

    fn read(&self, offset: usize, data: &mut [u8]) -> Result<()> {
        // SAFETY: `on` checks the range.
        self.on(offset, data.len(), |address| unsafe { self.driver.read(address, data) })
    }

    fn write(&self, offset: usize, data: &[u8]) -> Result<()> {
        // SAFETY: `on` checks the range.
        self.on(offset, data.len(), |address| unsafe { self.driver.write(address, data) })
    }

    fn fill(&self, first: usize, words: usize, word: u32) -> Result<()> {
        // SAFETY: `on` checks the range.
        self.on(4 * first, 4 * words, |address| unsafe { self.driver.fill(address, words, word) })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: it is freed once, with the size that it was made with.
        unsafe { self.driver.free(self.address, padded(self.bytes)) }
    }
}
