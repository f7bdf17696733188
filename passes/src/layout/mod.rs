//! Passes for trees with sparse nodes. `qd_abi::sparse` says how those are stored.

mod allocator;
mod collect_blocks;
mod lower_sparse;
mod memory;
mod paths;
mod snapshot;
mod sweep;
mod visit_cells;

use qd_dialect::{Op, Pass, Value};

pub use paths::sparse_fields;

pub const PASSES: [Pass; 3] = [collect_blocks::PASS, lower_sparse::PASS, visit_cells::PASS];

/// An attribute of a `qd.parallel` over the indices of a field: its symbol. The loop is to visit the active cells only.
pub const CELLS: &str = "qd.cells";

/// An attribute of the `qd.is_active` that starts each iteration of a serial loop over the indices of a field.
pub const VISITS: &str = "qd.visits";

/// An attribute of a `qd.parallel` whose first index is over small blocks. A worker of a CPU takes whole ones.
pub const BY_BLOCK: &str = "qd.by_block";

/// An attribute of the `qd.is_active` that guards the body of a parallel loop over cells.
const GUARD: &str = "qd.guard";

/// The indices of a cell that no other iteration of a loop has, if the loop is over the cells of a field.
pub fn own_cell(parallel: Op) -> Option<Vec<Value>> {
    let guard = parallel.children("qd.is_active").into_iter().find(|op| op.has(GUARD))?;
    Some(guard.operands()[1..][..guard.int(GUARD) as usize].to_vec())
}
