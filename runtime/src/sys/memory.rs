//! Zero-filled host memory.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

const CACHE_LINE: usize = 64;
/// From this size on, memory comes straight from the system: untouched pages cost nothing, and freeing returns them.
const MAPPED: usize = 256 << 10;
/// Unused room on each side, so that an unchecked index that is a little out of range spares the allocator's records.
const MARGIN: usize = 512;

pub struct HostMemory {
    block: NonNull<u8>,
    layout: Layout,
    /// The data starts this far into the block.
    lead: usize,
    bytes: usize,
}

// SAFETY: it is plain memory, and whoever uses the pointers keeps their accesses apart.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn zeroed(bytes: usize) -> Option<Self> {
        // Arrays that all start on a page boundary would compete for the same cache sets.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let lead =
            MARGIN + if bytes >= MAPPED { MADE.fetch_add(1, Ordering::Relaxed) * 19 % 64 * CACHE_LINE } else { 0 };
        let layout = Layout::from_size_align(bytes.checked_add(lead + MARGIN)?, CACHE_LINE).ok()?;
        // SAFETY: the size is not zero.
        let block = if bytes >= MAPPED { map(layout.size()) } else { unsafe { alloc_zeroed(layout) } };
        Some(Self { block: NonNull::new(block)?, layout, lead, bytes })
    }

    pub fn start(&self) -> *mut u8 {
        self.at(0, 0)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn read(&self, offset: usize, data: &mut [u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, data.len()).copy_to(data.as_mut_ptr(), data.len()) }
    }

    pub fn write(&self, offset: usize, data: &[u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, data.len()).copy_from(data.as_ptr(), data.len()) }
    }

    /// Sets a run of 4-byte words.
    pub fn fill(&self, first: usize, words: usize, word: u32) {
        let start = self.at(first.saturating_mul(4), words.saturating_mul(4)).cast::<u32>();
        // SAFETY: `at` checks the range, and the memory starts on a cache line.
        (0..words).for_each(|at| unsafe { start.add(at).write(word) });
    }

    fn at(&self, offset: usize, bytes: usize) -> *mut u8 {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "a range outside its allocation");
        self.block.as_ptr().wrapping_add(self.lead + offset)
    }
}

fn map(bytes: usize) -> *mut u8 {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping overlaps nothing.
    let block = unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0) };
    if block == libc::MAP_FAILED {
        return std::ptr::null_mut();
    }
    // SAFETY: this is only advice about the mapping above.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::madvise(block, bytes, libc::MADV_HUGEPAGE);
    }
    block.cast()
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: the block is freed in the way, and with the size, that it was made.
        unsafe {
            if self.bytes >= MAPPED {
                libc::munmap(self.block.as_ptr().cast(), self.layout.size());
            } else {
                dealloc(self.block.as_ptr(), self.layout);
            }
        }
    }
}
