//! How sparse nodes are stored.
//!
//! Every inactive cell holds zeros. A table entry is the number of a block in the node's pool, and block 0 is zeros that
//! nothing writes, so a read follows the tables with no branch.

/// Tables, masks, lengths and the bookkeeping of pools are 32-bit words.
pub const WORD: i64 = 4;

const CACHE_LINE: i64 = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Dense,
    Bitmasked,
    Pointer,
    Dynamic {
        chunk: i64,
    },
}

/// The blocks of one node: four counters, three lists, and the blocks themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    /// Bytes from the start of the tree.
    pub offset: i64,
    pub capacity: i64,
    /// The number of axes that the node and those above it span.
    pub rank: i64,
}

/// A list in a pool. Each has a counter.
#[derive(Clone, Copy)]
pub enum List {
    /// Blocks of zeros that can be handed out again.
    Free,
    /// Blocks that have been deactivated, and that other iterations may still be using.
    Retired,
    /// The coordinates of the active blocks, `rank` words each, as the last loop over them found them.
    Active,
}

pub(crate) fn whole_lines(bytes: i64) -> i64 {
    (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE
}

impl Pool {
    /// The counter of the blocks that have ever been handed out.
    pub fn carved(self) -> i64 {
        self.offset
    }

    pub fn counter(self, list: List) -> i64 {
        self.offset + WORD * (1 + list as i64)
    }

    pub fn list(self, list: List) -> i64 {
        self.offset + CACHE_LINE + WORD * self.capacity * list as i64
    }

    pub fn blocks(self) -> i64 {
        whole_lines(self.list(List::Active) + WORD * self.capacity * self.rank)
    }
}
