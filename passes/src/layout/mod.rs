//! The passes that turn fields, arrays and trees into flat buffers. `qd_abi::sparse` says how sparse nodes are stored.
//!
//! [`COLLECT_BLOCKS`] and [`VISIT_CELLS`] add parallel loops, so they run before a kernel is split into tasks.
//! [`LOWER_QUANTISED`] runs before any pass takes two fields for separate memory.
//! [`LOWER_SPARSE`] and then [`LOWER_LAYOUTS`] run after the passes that need to know which array an access is to.

mod allocator;
mod collect_blocks;
mod flags;
mod lower_layouts;
mod lower_sparse;
mod memory;
mod modes;
mod offsets;
mod quantised;
mod reference;
mod runs;
mod snapshot;
mod sweep;
mod visit_cells;
mod walk;

pub use collect_blocks::PASS as COLLECT_BLOCKS;
pub use lower_layouts::PASS as LOWER_LAYOUTS;
pub use lower_sparse::PASS as LOWER_SPARSE;
pub use quantised::{PASS as LOWER_QUANTISED, QUANTISED_LOWERED};
pub use visit_cells::PASS as VISIT_CELLS;
