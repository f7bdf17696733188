//! Finds the evaluator again after a call has passed through the interpreter, which cannot carry a reference.

use std::cell::Cell;

use super::Evaluator;

thread_local! {
    static CURRENT: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
}

/// Makes this the evaluator that [`with_current`] finds on this thread during `work`.
pub fn set_current<T>(evaluator: &Evaluator, work: impl FnOnce() -> T) -> T {
    struct Restore(*const ());
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _outer = Restore(CURRENT.replace(std::ptr::from_ref(evaluator).cast()));
    work()
}

pub fn with_current<T>(work: impl for<'a> FnOnce(&Evaluator<'a>) -> T) -> Option<T> {
    // SAFETY: `set_current` clears the pointer before the evaluator goes, and `work` cannot keep what it borrows.
    unsafe { CURRENT.get().cast::<Evaluator>().as_ref() }.map(work)
}
