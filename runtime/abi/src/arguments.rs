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

/// The bytes in a word of a gradient kernel's tape.
pub const TAPE_WORD: u64 = 4;

/// What goes into [`SEED`], after this many launches that drew random numbers.
pub fn seed_of_launch(random_seed: u64, earlier_launches: u64) -> u64 {
    let scatter = |word: u64| (word ^ word >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    scatter(scatter(scatter(random_seed)).wrapping_add(earlier_launches))
}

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
