//! The ops by which the threads of a block work together.

use crate::ods::OpKind::*;
use crate::ods::qd;
use crate::sys::Op;

/// The threads in a block of a loop that does not say.
const DEFAULT_BLOCK_DIM: i64 = 128;

impl Op<'_> {
    /// Whether the op only has a meaning for a thread of a block.
    pub fn is_simt(self) -> bool {
        matches!(self.kind(), QdThreadIndex | QdShared | QdBarrier | QdShuffle | QdBallot)
    }

    /// Whether any op inside this one [is SIMT](Self::is_simt).
    pub fn holds_simt(self) -> bool {
        self.descendants().into_iter().any(Self::is_simt)
    }
}

impl qd::ParallelOp<'_> {
    /// Its `block_dim`, or the default.
    pub fn threads_per_block(self) -> i64 {
        self.block_dim().unwrap_or(DEFAULT_BLOCK_DIM)
    }
}

impl qd::SharedOp<'_> {
    /// The room that it takes, in whole 8-byte words.
    pub fn bytes(self) -> i64 {
        let ty = self.result().ty();
        (ty.element_count() * ty.bytes() + 7) / 8 * 8
    }
}
