//! Device memory as Python holds it.

mod allocation;
mod array;
mod format;
mod lease;
mod tree;
mod turns;

pub use allocation::Storage;
pub use array::{Array, FieldLayout, Kind, allocate_ndarray, watch_elements};
pub use lease::Lease;
pub use tree::{FieldSpec, allocate_tree};
pub use turns::TreeLocks;
