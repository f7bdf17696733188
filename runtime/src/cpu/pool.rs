//! Worker threads that spin briefly between jobs, and then park.
//!
//! The caller always works too, and waits only for workers that joined in time. So a job finishes even if no worker
//! ever wakes, and a busy machine costs no more than running it alone.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::sys::scoped::{Job, JobSlot};
use crate::sys::{FloatMode, HostMemory, os};

/// Long enough to bridge the Python code between two launches of a time step.
const SPIN: Duration = Duration::from_micros(200);
const STACK_BYTES: usize = 16 << 20;

pub struct Pool {
    threads: usize,
    /// Started on first use. Holding the lock is what gives a caller the workers.
    workers: Mutex<Option<Workers>>,
    private_memory: Mutex<Vec<HostMemory>>,
}

struct Workers {
    /// A forked child has none of these threads.
    fork_count: u32,
    shared: Arc<Shared>,
    threads: Vec<Thread>,
}

/// What the workers and the caller share.
#[derive(Default)]
struct Shared {
    /// Counts the jobs that have been posted.
    posted: AtomicU64,
    slot: JobSlot,
    closed: AtomicBool,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.max(1), workers: Mutex::new(None), private_memory: Mutex::default() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Memory for the workers, which stays from one task to the next. `None` while another launch has it.
    pub fn private_memory(&self) -> Option<MutexGuard<'_, Vec<HostMemory>>> {
        self.private_memory.try_lock().ok()
    }

    /// Runs `job` here, as thread 0, and on each worker that is free. `idle` is called while waiting for the last of them.
    pub fn run(&self, job: Job, idle: impl Fn()) {
        let Ok(mut workers) = self.workers.try_lock() else { return job(0) };
        workers.take_if(|workers| workers.fork_count != os::fork_count());
        let workers = &*workers.get_or_insert_with(|| Workers::start(self.threads));
        let slot = &workers.shared.slot;
        let own_part = || {
            workers.wake();
            job(0);
        };
        let wait = || {
            if !spin_until(|| slot.is_vacant()) {
                idle();
                thread::yield_now();
            }
        };
        slot.offer(job, own_part, wait);
    }
}

/// Returns whether the condition came true in time.
fn spin_until(condition: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            return false;
        }
    }
}

impl Workers {
    /// Makes do with fewer workers if the system refuses some.
    fn start(threads: usize) -> Self {
        let shared = Arc::new(Shared::default());
        let spawn = |number: usize| {
            let shared = Arc::clone(&shared);
            let builder = thread::Builder::new().name(format!("qd-worker-{number}")).stack_size(STACK_BYTES);
            let handle = builder.spawn(move || shared.serve(number)).ok()?;
            Some(handle.thread().clone())
        };
        Self { fork_count: os::fork_count(), threads: (1..threads).map_while(spawn).collect(), shared }
    }

    fn wake(&self) {
        self.shared.posted.fetch_add(1, SeqCst);
        self.threads.iter().for_each(Thread::unpark);
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        self.wake();
    }
}

impl Shared {
    /// The life of one worker.
    fn serve(&self, number: usize) {
        let (_mode, mut seen) = (FloatMode::for_kernels(), 0);
        while !self.closed.load(SeqCst) {
            if !spin_until(|| self.posted.load(Acquire) != seen) {
                thread::park();
                continue;
            }
            seen = self.posted.load(SeqCst);
            self.slot.join(number);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn every_thread_can_join_one_job() {
        let (pool, arrived) = (Pool::new(3), std::sync::Barrier::new(3));
        let numbers = Mutex::new(Vec::new());
        let job = |number| {
            arrived.wait();
            numbers.lock().unwrap().push(number);
        };
        pool.run(&job, || {});
        numbers.lock().unwrap().sort_unstable();
        assert_eq!(*numbers.lock().unwrap(), [0, 1, 2]);
    }

    #[test]
    fn no_worker_is_still_in_a_job_when_it_returns() {
        let (pool, inside) = (Pool::new(4), AtomicUsize::new(0));
        for _ in 0..2000 {
            let job = |_| {
                inside.fetch_add(1, SeqCst);
                thread::yield_now();
                inside.fetch_sub(1, SeqCst);
            };
            pool.run(&job, || {});
            assert_eq!(inside.load(SeqCst), 0);
        }
    }

    #[test]
    fn no_worker_is_still_in_a_job_when_a_panic_leaves_it() {
        let (pool, arrived, is_done) = (Pool::new(2), std::sync::Barrier::new(2), AtomicBool::new(false));
        let job = |number| {
            arrived.wait();
            if number == 0 {
                // `panic!` would first write a report, which can take longer than the worker sleeps.
                std::panic::resume_unwind(Box::new(()));
            }
            thread::sleep(Duration::from_millis(300));
            is_done.store(true, SeqCst);
        };
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| pool.run(&job, || {}))).is_err());
        assert!(is_done.load(SeqCst));
    }
}
