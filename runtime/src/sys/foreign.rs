//! Memory that another library lends for a command.

/// A run of bytes on the host or on a GPU.
#[derive(Clone, Copy)]
pub struct ForeignBytes {
    address: u64,
    length: usize,
}

impl ForeignBytes {
    /// # Safety
    /// They must be memory of the device of each queue that is given them, until that queue's command has run. Nothing
    /// else may use them meanwhile if the command writes them, and its source and its target must not overlap.
    pub unsafe fn new(address: u64, length: usize) -> Self {
        Self { address, length }
    }

    pub fn address(self) -> u64 {
        self.address
    }

    pub fn length(self) -> usize {
        self.length
    }

    /// For the CPU's queue. The source must be as long.
    pub(crate) fn overwrite_on_host(self, source: Option<Self>) {
        let start = self.address as *mut u8;
        // SAFETY: the maker of each vouches for it.
        unsafe {
            match source {
                Some(source) => start.copy_from(source.address as *const u8, source.length.min(self.length)),
                None => start.write_bytes(0, self.length),
            }
        }
    }
}
