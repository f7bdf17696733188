//! Bounds on the size of a kernel, so that a mistake is refused before it takes all time and memory.

use std::cell::Cell;

use pyo3::prelude::*;

use crate::bridge::raise;

/// In ops and static iterations, once every func is inlined.
const LARGEST_KERNEL: u64 = 4_000_000;
const MOST_ITEMS: usize = 1_000_000;
const MOST_AXES: usize = 64;

/// How large the kernel is so far.
pub struct Size {
    ops_before: u64,
    /// What has no ops of its own yet, such as a further call of a func.
    extra: Cell<u64>,
}

impl Size {
    pub fn new() -> Self {
        Self { ops_before: qd_dialect::ops_built(), extra: Cell::new(0) }
    }

    pub fn get(&self) -> u64 {
        qd_dialect::ops_built() - self.ops_before + self.extra.get()
    }

    pub fn add(&self, extra: u64) -> PyResult<()> {
        self.extra.set(self.extra.get() + extra);
        self.require_room(0)
    }

    /// Refuses the kernel if it would be too large with this many more ops.
    pub fn require_room(&self, ops: u64) -> PyResult<()> {
        if self.get().saturating_add(ops) > LARGEST_KERNEL {
            raise!(
                QuadrantsSyntaxError,
                "The kernel has more than {LARGEST_KERNEL} operations once it is unrolled and inlined. Use a plain loop in place of a static one, or a @qd.real_func."
            );
        }
        Ok(())
    }
}

/// The items of a Python iterable, which may be endless.
pub fn items<'py>(iterable: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let items = iterable.try_iter()?.take(MOST_ITEMS + 1).collect::<PyResult<Vec<_>>>()?;
    if items.len() > MOST_ITEMS {
        raise!(QuadrantsSyntaxError, "At most {MOST_ITEMS} items can be unrolled or unpacked. Use a plain loop.");
    }
    Ok(items)
}

pub fn check_axes(count: usize) -> PyResult<()> {
    if count > MOST_AXES {
        raise!(QuadrantsSyntaxError, "A loop can have at most {MOST_AXES} dimensions, and this has {count}");
    }
    Ok(())
}
