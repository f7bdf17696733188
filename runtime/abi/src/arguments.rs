//! The argument block: the one thing that every task gets. It is an array of 8-byte slots, and a narrower value is
//! in the low bytes of its slot.

/// The address of the launch's scratch memory, which starts with the kernel's results, 8 bytes each.
pub const SCRATCH: usize = 0;
/// The address of the launch's [`Control`](crate::control::Control).
pub const CONTROL: usize = 1;
/// What this launch's random numbers derive from.
pub const SEED: usize = 2;
/// The first slot for parameters and trees.
pub const FIRST_FREE: usize = 3;

/// Memory with more elements than this needs 64-bit offsets. The margin keeps the offsets of inactive lanes in range.
pub const NARROW_ELEMENTS: u64 = 1 << 30;

/// Where an array parameter is: its address, its extents, and then, if it has them, its strides in elements.
#[derive(Clone, Copy)]
pub struct ArraySlots {
    pub address: usize,
    /// The number of run-time extents.
    pub axes: usize,
}

impl ArraySlots {
    #[inline]
    pub fn extent(self, axis: usize) -> usize {
        self.address + 1 + axis
    }

    /// `dimension` counts the axes first, and then the dimensions of an element.
    #[inline]
    pub fn stride(self, dimension: usize) -> usize {
        self.extent(self.axes) + dimension
    }
}
