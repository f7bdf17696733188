//! Threads to compile on.
//!
//! Our passes, MLIR and LLVM all recurse as deeply as the IR is nested, so they need more stack than a caller may have.
//! And LLVM cannot be interrupted, so a caller that must answer Ctrl-C can only stop waiting for it.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use qd_dialect::panic_message;

/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 64 << 20;

type Work = Box<dyn FnOnce() + Send>;

/// The threads of one process. A forked child has none of them.
#[derive(Default)]
struct Workers {
    process: u32,
    /// A thread that waits for work. It ends when this is dropped.
    spare: Option<Sender<Work>>,
    /// Each running job holds a clone.
    running: Arc<()>,
}

fn with_workers<T>(action: impl FnOnce(&mut Workers) -> T) -> T {
    static WORKERS: Mutex<Option<Workers>> = Mutex::new(None);
    let (mut workers, process) = (WORKERS.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    // Dropping the parent's channel could wait for a lock that one of its threads held.
    std::mem::forget(workers.take_if(|workers| workers.process != process));
    action(workers.get_or_insert_with(|| Workers { process, ..Workers::default() }))
}

pub(crate) fn thread_builder() -> std::thread::Builder {
    std::thread::Builder::new().name("qd-compiler".into()).stack_size(STACK_BYTES)
}

fn spawn() -> Result<Sender<Work>> {
    let (sender, queue) = channel::<Work>();
    thread_builder()
        .spawn(move || queue.into_iter().for_each(|work| work()))
        .context("cannot start a thread to compile on")?;
    Ok(sender)
}

thread_local! {
    /// On a worker, it leads to the `Job` for as long as anyone waits for that.
    static WAITER: RefCell<Option<Weak<()>>> = const { RefCell::new(None) };
}

/// Fails if this thread is running a job that has been abandoned. Compilation calls it between its steps.
pub(crate) fn require_wanted() -> Result<()> {
    let is_wanted = WAITER.with_borrow(|waiter| waiter.as_ref().is_none_or(|waiter| waiter.strong_count() > 0));
    ensure!(is_wanted, "the compilation was abandoned");
    Ok(())
}

/// Work that runs on another thread. Dropping it abandons the work, which stops at its next step.
pub struct Job<T> {
    outcome: Receiver<Result<T>>,
    thread: Sender<Work>,
    process: u32,
    waiting: Arc<()>,
}

impl<T: Send + 'static> Job<T> {
    /// A panic in `work` becomes its error.
    pub fn start(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<Self> {
        let (spare, running, process) =
            with_workers(|workers| (workers.spare.take(), Arc::clone(&workers.running), workers.process));
        let (thread, (report, outcome), waiting) = (spare.map_or_else(spawn, Ok)?, channel(), Arc::new(()));
        let waiter = Arc::downgrade(&waiting);
        let run = move || {
            WAITER.set(Some(waiter));
            let outcome = catch_unwind(AssertUnwindSafe(work));
            _ = report.send(outcome.unwrap_or_else(|panic| Err(anyhow!("{}", panic_message(&*panic)))));
            drop(running);
        };
        thread.send(Box::new(run)).ok().context("the compiler's thread has ended")?;
        Ok(Self { outcome, thread, process, waiting })
    }

    /// The outcome, if it comes within this time.
    pub fn wait(&mut self, time: Duration) -> Option<Result<T>> {
        if self.process != std::process::id() {
            return Some(Err(anyhow!("the process forked, and the compilation stayed with its parent")));
        }
        self.outcome.recv_timeout(time).ok()
    }

    /// Lets the work run to its end, with nobody to wait for it.
    pub fn detach(self) {
        std::mem::forget(self.waiting);
    }

    /// Leaves the thread to the next job. Call it once `wait` has given the outcome.
    pub fn finish(self) {
        with_workers(|workers| workers.spare = Some(self.thread).filter(|_| workers.process == self.process));
    }
}

/// Waits until no job is running, or for this long.
pub fn wait_until_idle(most: Duration) {
    let start = Instant::now();
    while with_workers(|workers| Arc::strong_count(&workers.running) > 1) && start.elapsed() < most {
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn a_panic_is_an_error_and_the_thread_goes_on() {
        let mut job = Job::<()>::start(|| panic!("out of order")).unwrap();
        assert_eq!(job.wait(LONG).unwrap().unwrap_err().to_string(), "out of order");
        job.finish();
        assert_eq!(Job::start(|| Ok(6 * 7)).unwrap().wait(LONG).unwrap().unwrap(), 42);
    }

    #[test]
    fn abandoned_work_is_told_at_its_next_step() {
        let ((go_on, gate), (report, answers)) = (channel(), channel());
        let step = move |()| report.send(require_wanted().is_ok()).unwrap();
        let work = move || {
            gate.into_iter().for_each(step);
            Ok(())
        };
        let job = Job::start(work).unwrap();
        go_on.send(()).unwrap();
        assert!(answers.recv().unwrap());
        drop(job);
        go_on.send(()).unwrap();
        assert!(!answers.recv().unwrap());
    }
}
