//! Gets the attention of running kernels ten times a second, so that their callers can look for an interrupt.
//!
//! A signal handler would not do: Python owns those, and a program may replace them at any time.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use super::control::Record;
use super::threads;

const PERIOD: Duration = Duration::from_millis(100);

/// One for each process, never freed. Its thread sleeps while no kernel runs.
struct Ticker {
    process: u32,
    records: Mutex<Vec<Arc<Record>>>,
    asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Ticker {
    fn get() -> &'static Self {
        static CURRENT: AtomicPtr<Ticker> = AtomicPtr::new(std::ptr::null_mut());
        let process = threads::process();
        // SAFETY: a ticker is never freed.
        if let Some(ticker) = unsafe { CURRENT.load(Acquire).as_ref() }.filter(|ticker| ticker.process == process) {
            return ticker;
        }
        let ticker: &Self = Box::leak(Box::new(Self {
            process,
            records: Mutex::default(),
            asleep: false.into(),
            thread: OnceLock::new(),
        }));
        if let Ok(handle) = thread::Builder::new().name("qd-ticker".into()).spawn(|| ticker.tick()) {
            ticker.thread.get_or_init(|| handle.thread().clone());
        }
        CURRENT.store(std::ptr::from_ref(ticker).cast_mut(), Release);
        ticker
    }

    fn tick(&self) {
        loop {
            thread::sleep(PERIOD);
            if !self.alert() {
                // A launch that starts now either sees the flag, or is seen by the second look.
                self.asleep.store(true, SeqCst);
                thread::sleep(PERIOD);
                if !self.alert() {
                    thread::park();
                }
                self.asleep.store(false, SeqCst);
            }
        }
    }

    /// Returns whether any kernel is running.
    fn alert(&self) -> bool {
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        records.retain(|record| Arc::strong_count(record) > 1);
        records.iter().filter(|record| record.is_running()).inspect(|record| record.request_attention()).count() > 0
    }
}

thread_local! {
    /// Records that this thread is not using, with the ticker that watches each. Launches nest through callbacks.
    static SPARE: RefCell<Vec<(Arc<Record>, &'static Ticker)>> = const { RefCell::new(Vec::new()) };
}

/// Lends out a record that the ticker watches.
pub fn with_record<T>(launch: impl FnOnce(&Record) -> T) -> T {
    let spare = SPARE.with_borrow_mut(Vec::pop).filter(|(_, ticker)| ticker.process == threads::process());
    let (record, ticker) = spare.unwrap_or_else(|| {
        let (record, ticker) = (Arc::new(Record::default()), Ticker::get());
        ticker.records.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&record));
        (record, ticker)
    });
    if let Some(thread) = ticker.thread.get().filter(|_| ticker.asleep.load(Relaxed)) {
        thread.unpark();
    }
    let result = launch(&record);
    SPARE.with_borrow_mut(|spare| spare.push((record, ticker)));
    result
}
