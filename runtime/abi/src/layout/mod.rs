//! Where the elements of fields are.

mod placement;
mod pools;
mod tree;

pub use placement::{Dimension, Placement};
pub use tree::{Node, Word};
