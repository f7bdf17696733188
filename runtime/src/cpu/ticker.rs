//! Gets the attention of running kernels ten times a second, so that their callers can look for an interrupt.
//!
//! A signal handler would not do: Python owns those, and a program may replace them at any time.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use super::control::Record;
use crate::lock::lock;
use crate::sys::os;
use crate::sys::scoped::AtomicRef;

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
        static CURRENT: AtomicRef<Ticker> = AtomicRef::empty();
        let process = os::fork_count();
        if let Some(ticker) = CURRENT.get().filter(|ticker| ticker.process == process) {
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
        CURRENT.set(ticker);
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
        let mut records = lock(&self.records);
        records.retain(|record| Arc::strong_count(record) > 1);
        let mut is_any_running = false;
        for record in records.iter().filter(|record| record.is_running()) {
            record.request_attention();
            is_any_running = true;
        }
        is_any_running
    }
}

/// A record, and the ticker that alerts it.
struct Alerted {
    record: Arc<Record>,
    ticker: &'static Ticker,
}

impl Alerted {
    #[cold]
    fn new() -> Self {
        let (record, ticker) = (Arc::new(Record::default()), Ticker::get());
        lock(&ticker.records).push(Arc::clone(&record));
        Self { record, ticker }
    }
}

thread_local! {
    /// It is empty during a launch, so one that is nested in a callback makes a record of its own.
    static SPARE: Cell<Option<Alerted>> = const { Cell::new(None) };
}

/// Lends out a record that the ticker alerts.
#[inline]
pub fn with_record<T>(launch: impl FnOnce(&Record) -> T) -> T {
    SPARE.with(|spare| {
        let own = spare.take().filter(|own| own.ticker.process == os::fork_count()).unwrap_or_else(Alerted::new);
        if own.ticker.asleep.load(Relaxed)
            && let Some(thread) = own.ticker.thread.get()
        {
            thread.unpark();
        }
        let result = launch(&own.record);
        spare.set(Some(own));
        result
    })
}
