//! Worker threads that spin briefly between jobs, and then park.
//!
//! The caller always works too, and waits only for workers that joined in time. So a job finishes even if no worker
//! ever wakes, and a busy machine costs no more than running it alone.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::floats::FloatMode;
use super::threads;

/// Long enough to bridge the Python code between two launches of a time step.
const SPIN: Duration = Duration::from_micros(200);
const STACK_BYTES: usize = 16 << 20;

/// It gets the number of the thread, which is 0 for the caller.
type Job<'j> = &'j (dyn Fn(usize) + Sync);

pub struct Pool {
    threads: usize,
    /// Started on first use. Holding the lock is what gives a caller the workers.
    crew: Mutex<Option<Crew>>,
}

struct Crew {
    process: u32,
    board: Arc<Board>,
    workers: Vec<Thread>,
}

#[derive(Default)]
struct Board {
    /// Counts the jobs that have been posted.
    posted: AtomicU64,
    /// Points to a `Job` while workers may join it.
    job: AtomicPtr<()>,
    joined: AtomicUsize,
    closed: AtomicBool,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.max(1), crew: Mutex::new(None) }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `job` here, and on each worker that is free. `idle` is called while waiting for the last of them.
    pub fn run(&self, job: Job, idle: impl Fn()) {
        let Ok(mut crew) = self.crew.try_lock() else { return job(0) };
        crew.take_if(|crew| crew.process != threads::process());
        let Crew { board, workers, .. } = crew.get_or_insert_with(|| Crew::start(self.threads));
        board.job.store((&raw const job).cast_mut().cast(), SeqCst);
        board.posted.fetch_add(1, SeqCst);
        workers.iter().for_each(Thread::unpark);
        let withdrawal = Withdrawal(board);
        job(0);
        board.withdraw(idle);
        std::mem::forget(withdrawal);
    }
}

/// Keeps a panic on the calling thread from freeing a job that workers are still in.
struct Withdrawal<'b>(&'b Board);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.withdraw(|| {});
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

impl Crew {
    /// Makes do with fewer workers if the system refuses some.
    fn start(threads: usize) -> Self {
        let board = Arc::new(Board::default());
        let spawn = |number: usize| {
            let (board, builder) = (Arc::clone(&board), thread::Builder::new().name(format!("qd-worker-{number}")));
            Some(builder.stack_size(STACK_BYTES).spawn(move || board.serve(number)).ok()?.thread().clone())
        };
        Self { process: threads::process(), workers: (1..threads).map_while(spawn).collect(), board }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.closed.store(true, SeqCst);
        self.board.posted.fetch_add(1, SeqCst);
        self.workers.iter().for_each(Thread::unpark);
    }
}

impl Board {
    /// Lets no more workers join the job, and waits for those that have.
    fn withdraw(&self, idle: impl Fn()) {
        self.job.store(std::ptr::null_mut(), SeqCst);
        while !spin_until(|| self.joined.load(SeqCst) == 0) {
            idle();
            thread::yield_now();
        }
    }

    fn serve(&self, number: usize) {
        let (_mode, mut seen) = (FloatMode::for_kernels(), 0);
        while !self.closed.load(SeqCst) {
            if !spin_until(|| self.posted.load(Acquire) != seen) {
                thread::park();
                continue;
            }
            seen = self.posted.load(SeqCst);
            self.joined.fetch_add(1, SeqCst);
            // SAFETY: the caller withdraws a job before it returns or unwinds, so one that is seen here is alive.
            if let Some(job) = unsafe { self.job.load(SeqCst).cast::<Job>().as_ref() } {
                job(number);
            }
            self.joined.fetch_sub(1, SeqCst);
        }
    }
}

#[cfg(test)]
mod tests {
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
