//! Bounds on the size of a kernel, so that a mistake is refused before it takes all time and memory.

use std::cell::Cell;

use pyo3::prelude::*;

use super::Evaluator;
use crate::bridge::raise;
use crate::progress::Progress;

/// In ops and static iterations, once every func is inlined.
const LARGEST_KERNEL: u64 = 4_000_000;
const MOST_ITEMS: usize = 1_000_000;
const MOST_AXES: usize = 64;
/// Visits to the parts of values, within one expression. Lists that share their parts can have any number of those.
const MOST_VISITS: u64 = 10_000_000;
/// Other threads get the GIL after this many steps, which take some milliseconds, as Python's own turns do.
const STEPS_PER_TURN: u64 = 1 << 14;

/// How large the kernel is so far.
pub struct Size {
    ops_before: u64,
    /// What has no ops of its own yet, such as a further call of a func.
    extra: Cell<u64>,
    /// How many expressions and parts of values have been visited, and how many had been at the latest expression.
    steps: Cell<u64>,
    steps_before: Cell<u64>,
}

impl Size {
    pub fn new() -> Self {
        Self {
            ops_before: qd_dialect::ops_built(),
            extra: Cell::new(0),
            steps: Cell::new(0),
            steps_before: Cell::new(0),
        }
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

impl Evaluator<'_> {
    /// Called for each statement and expression.
    pub fn step(&self) -> PyResult<()> {
        self.size.steps_before.set(self.size.steps.get());
        self.visit_part()
    }

    /// Called by each function that recurses over the parts of a value. It checks the stack, and answers Ctrl-C.
    pub fn visit_part(&self) -> PyResult<()> {
        let steps = self.size.steps.get() + 1;
        self.size.steps.set(steps);
        if steps.is_multiple_of(STEPS_PER_TURN) {
            self.size.require_room(0)?;
            self.py.detach(|| {});
            Progress::tick(self.py, "reading the source")?;
        }
        if steps - self.size.steps_before.get() > MOST_VISITS {
            raise!(QuadrantsSyntaxError, "This value has too many items for a kernel; put them in a field");
        }
        self.py.check_signals()?;
        crate::stack::require_room()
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
