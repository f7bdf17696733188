//! Device memory. Its addresses are not canonical on the host, so a host access through one faults.

use anyhow::{Context, Result, bail, ensure};

const FIRST_DEVICE: u64 = 1 << 62;
const DEVICE_SPACING: u64 = 1 << 61;
const OFFSET_BITS: u32 = 36;

/// What fresh memory holds, so that code which counts on zeros fails.
pub const GARBAGE: u8 = 0xa5;

/// The allocations, by the upper bits of their addresses. No address is used twice.
pub struct Memory {
    base: u64,
    allocations: Vec<Option<Vec<u8>>>,
    pub free_bytes: usize,
}

impl Memory {
    pub const fn new(ordinal: usize, capacity: usize) -> Self {
        Self { base: FIRST_DEVICE + ordinal as u64 * DEVICE_SPACING, allocations: Vec::new(), free_bytes: capacity }
    }

    pub fn allocate(&mut self, bytes: usize) -> Option<u64> {
        self.free_bytes = self.free_bytes.checked_sub(bytes)?;
        self.allocations.push(Some(vec![GARBAGE; bytes]));
        Some(self.base + ((self.allocations.len() as u64 - 1) << OFFSET_BITS))
    }

    pub fn free(&mut self, address: u64) -> Result<()> {
        let (allocation, offset) = self.find(address)?;
        ensure!(offset == 0, "{address:#x} is not the start of an allocation");
        self.free_bytes += allocation.take().with_context(|| format!("{address:#x} is freed twice"))?.len();
        Ok(())
    }

    pub fn bytes(&mut self, address: u64, count: usize) -> Result<&mut [u8]> {
        match self.find(address)? {
            (Some(allocation), offset) => within(allocation, offset, count),
            (None, _) => bail!("{address:#x} has been freed"),
        }
    }

    fn find(&mut self, address: u64) -> Result<(&mut Option<Vec<u8>>, u64)> {
        let allocation = self.allocations.get_mut((address.wrapping_sub(self.base) >> OFFSET_BITS) as usize);
        Ok((
            allocation.with_context(|| format!("{address:#x} is no address of this device"))?,
            address % (1 << OFFSET_BITS),
        ))
    }
}

pub fn within(memory: &mut [u8], offset: u64, count: usize) -> Result<&mut [u8]> {
    let size = memory.len();
    let part = memory.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..count));
    part.with_context(|| format!("{count} bytes at offset {offset} are outside memory of {size} bytes"))
}

/// The little-endian number in up to eight bytes.
pub fn read(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn write(bytes: &mut [u8], number: u64) {
    bytes.iter_mut().zip(number.to_le_bytes()).for_each(|(place, byte)| *place = byte);
}
