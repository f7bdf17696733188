//! Moves IR between threads.

use qd_dialect::Module;

/// A module on its way to another thread.
pub struct Parcel(Module);

// SAFETY: a module owns its context and all that this shares with it, and no handle outlives a move. `Parcel::new` has
// emptied this thread's list of the ops that were erased from it.
unsafe impl Send for Parcel {}

impl Parcel {
    pub fn new(mut module: Module) -> anyhow::Result<Self> {
        // Running any pipeline frees the erased ops.
        module.run("", false).map(|()| Self(module))
    }

    pub fn open(self) -> Module {
        self.0
    }
}
