//! Copies the host's arrays to the device for one launch, and back.
//!
//! An array is copied as the whole range of bytes that it spans, so its strides stay valid. Arrays that overlap share
//! one copy, so that they alias on the device as they do on the host.

use std::ops::Range;

use super::memory::Memory;
use super::queue::Queue;
use crate::error::Result;
use crate::launch::{Home, Span};

/// Each range of host addresses that has a copy, in order.
pub struct Staged(Vec<(Range<u64>, Memory)>);

fn merged<'s>(spans: impl Iterator<Item = &'s Span>) -> Vec<Range<u64>> {
    let on_host = spans.filter(|span| matches!(span.home, Home::Host { .. }) && !span.bytes.is_empty());
    let mut ranges: Vec<_> = on_host.map(|span| span.bytes.clone()).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}

fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

impl Staged {
    /// Copies the arrays, and points their slots at the copies.
    ///
    /// # Safety
    /// The spans on the host must be readable.
    pub unsafe fn upload(queue: &Queue, spans: &[Span], block: &mut [u64]) -> Result<Self> {
        let copy = |range: Range<u64>| {
            // The copy keeps the alignment of the original.
            let lead = range.start % 8;
            let memory = queue.allocate_undefined(lead as usize + length(&range))?;
            // SAFETY: the range is a union of spans.
            queue.write(&memory, lead as usize, unsafe {
                std::slice::from_raw_parts(range.start as _, length(&range))
            })?;
            Ok((range.start - lead..range.end, memory))
        };
        let staged = Self(merged(spans.iter()).into_iter().map(copy).collect::<Result<_>>()?);
        for span in spans.iter().filter(|span| !span.bytes.is_empty()) {
            if let Home::Host { slot } = span.home {
                let (range, memory) = staged.copy_of(&span.bytes);
                block[slot] = memory.address() + (block[slot] - range.start);
            }
        }
        Ok(staged)
    }

    fn copy_of(&self, bytes: &Range<u64>) -> &(Range<u64>, Memory) {
        &self.0[self.0.partition_point(|(range, _)| range.end < bytes.end)]
    }

    /// Brings back the arrays that the kernel writes.
    ///
    /// # Safety
    /// The spans must be those that were uploaded, and writable if they say that they are written.
    pub unsafe fn download(self, queue: &Queue, spans: &[Span]) -> Result<()> {
        for bytes in merged(spans.iter().filter(|span| span.written)) {
            let (range, memory) = self.copy_of(&bytes);
            // SAFETY: the range is a union of written spans.
            let data = unsafe { std::slice::from_raw_parts_mut(bytes.start as _, length(&bytes)) };
            queue.read(memory, (bytes.start - range.start) as usize, data)?;
        }
        Ok(())
    }
}
