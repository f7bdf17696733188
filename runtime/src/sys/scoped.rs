//! Ways to reach a reference from code that it cannot be passed to, such as another thread or a callback.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};

use crate::launch::Caller;

/// It gets the number of the thread.
pub type Job<'j> = &'j (dyn Fn(usize) + Sync);

/// Where a thread offers a job that borrows from its stack.
#[derive(Default)]
pub struct JobSlot {
    /// Points to a [`Job`] while other threads may join it.
    job: AtomicPtr<()>,
    joined: AtomicUsize,
}

impl JobSlot {
    /// Lets other threads join `job` during `own_part`, and then calls `wait` until they have all left it.
    pub fn offer(&self, job: Job, own_part: impl FnOnce(), wait: impl Fn()) {
        /// Keeps a panic on this thread from freeing a job that others are still in.
        struct WithdrawOnDrop<'s>(&'s JobSlot);
        impl Drop for WithdrawOnDrop<'_> {
            fn drop(&mut self) {
                self.0.withdraw(std::thread::yield_now);
            }
        }
        self.job.store((&raw const job).cast_mut().cast(), SeqCst);
        let guard = WithdrawOnDrop(self);
        own_part();
        self.withdraw(wait);
        std::mem::forget(guard);
    }

    fn withdraw(&self, wait: impl Fn()) {
        self.job.store(null_mut(), SeqCst);
        while !self.is_vacant() {
            wait();
        }
    }

    /// Whether no other thread is in a job.
    pub fn is_vacant(&self) -> bool {
        self.joined.load(SeqCst) == 0
    }

    /// Runs the job that is on offer, if there is one.
    pub fn join(&self, number: usize) {
        self.joined.fetch_add(1, SeqCst);
        // SAFETY: `offer` clears the pointer and then waits for the count to be zero, before it returns or unwinds.
        if let Some(job) = unsafe { self.job.load(SeqCst).cast::<Job>().as_ref() } {
            job(number);
        }
        self.joined.fetch_sub(1, SeqCst);
    }
}

thread_local! {
    /// Points to the `&dyn Caller` of the innermost launch that this thread has started.
    static CALLER: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

/// Makes `caller` the one that [`with_caller`] finds on this thread during `launch`.
#[inline]
pub fn set_caller<T>(caller: &dyn Caller, launch: impl FnOnce() -> T) -> T {
    struct Restore<'c>(&'c Cell<*const ()>, *const ());
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    CALLER.with(|current| {
        let _outer = Restore(current, current.replace((&raw const caller).cast()));
        launch()
    })
}

/// `None` on a thread that has started no launch, such as a worker.
pub fn with_caller<T>(work: impl FnOnce(&dyn Caller) -> T) -> Option<T> {
    // SAFETY: a pointer that is not null leads into a running `set_caller`, and `work` cannot keep what it borrows.
    unsafe { CALLER.get().cast::<&dyn Caller>().as_ref() }.map(|&caller| work(caller))
}

/// A reference that any thread can replace. It has no lock, which a forked child could inherit in a locked state.
pub struct AtomicRef<T: Sync + 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T: Sync> AtomicRef<T> {
    pub const fn empty() -> Self {
        Self(AtomicPtr::new(null_mut()), PhantomData)
    }

    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: it is null, or a reference that `set` was given.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: &'static T) {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
    }
}
