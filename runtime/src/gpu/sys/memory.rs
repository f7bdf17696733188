//! Device memory, which the host reaches only by copies.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::context::Context;
use super::driver::Stream;
use crate::device_id::DeviceId;
use crate::error::{Error, Result, require_same_device};

pub struct Memory {
    context: Context,
    /// The stream that allocated it, and that will free it.
    stream: Stream,
    address: u64,
    bytes: usize,
    is_lent: AtomicBool,
}

/// Memory comes in whole words, as an atomic on a byte may rewrite its neighbours.
pub fn padded(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(8)
}

impl Memory {
    /// # Safety
    /// The stream must be the device's.
    pub(super) unsafe fn undefined(context: &Context, stream: Stream, bytes: usize) -> Result<Self> {
        if bytes > isize::MAX as usize {
            return Err(Error::OutOfMemory);
        }
        // SAFETY: the caller vouches for the stream.
        let address = unsafe { context.driver.allocate(stream, padded(bytes)) }?;
        Ok(Self { context: context.clone(), stream, address, bytes, is_lent: false.into() })
    }

    pub fn device(&self) -> DeviceId {
        self.context.id()
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn lend(&self) {
        self.is_lent.store(true, Relaxed);
    }

    /// The address of a range for a command of the device `user`. `None` if the range is empty.
    pub(super) fn locate(&self, user: DeviceId, offset: usize, bytes: usize) -> Result<Option<u64>> {
        require_same_device(self.device(), user)?;
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "a range outside its allocation");
        Ok((bytes > 0).then_some(self.address + offset as u64))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if *self.is_lent.get_mut() {
            // If this fails, so does the next call.
            _ = self.context.driver.wait_for_other_libraries();
        }
        // SAFETY: it is freed once, with the stream and the size that it was made with.
        unsafe { self.context.driver.free(self.stream, self.address, padded(self.bytes)) }
    }
}
