//! Launches that XLA makes on its own buffers, from its own threads, with no Python.
//!
//! A recorded launch on stand-ins of the right shapes fixes everything but the addresses. It is registered under a number,
//! which XLA hands back to the one handler, as an attribute of its custom call. On a GPU the commands go to XLA's stream.

#[allow(unsafe_code)]
mod sys;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qd_abi::arguments::TAPE_WORD;
use qd_runtime::{Allocation, DeviceId, Home, Queue, Span};

pub use self::sys::handler_capsule;
use super::recorded::RecordedLaunch;
use super::sys::Kept;
use super::table::Specialisation;
use super::{caller, results};
use crate::binding::plan::Role;
use crate::session::{Resource, Session, lock};

/// Where an array of the launch is: in an operand of the call, or in a result that starts as a copy of one, or as zeros.
#[derive(Clone, Copy, FromPyObject)]
pub struct Placement(Option<usize>, Option<usize>);

/// An array whose memory is XLA's.
struct Buffer {
    slot: usize,
    bytes: u64,
    placement: Placement,
}

struct Prepared {
    number: u64,
    session: Weak<Session>,
    version: Arc<Specialisation>,
    /// It holds the other arrays.
    kept: Kept,
    spans: Vec<Span>,
    buffers: Vec<Buffer>,
    /// Those of every result, which the kernel need not use.
    results: Vec<Placement>,
    /// The words of log that every call takes, unless only running the kernel tells.
    log_words: Option<u64>,
    /// The words of log and of tape that the last call took.
    sizes: [AtomicU64; 2],
}

static PREPARED: Mutex<BTreeMap<u64, Arc<Prepared>>> = Mutex::new(BTreeMap::new());

static REGISTERED: AtomicU64 = AtomicU64::new(0);

/// A launch lasts as long as its session, as XLA may still have a call to make when JAX has dropped the program.
impl Resource for Prepared {
    fn release(&self) {
        let removed = lock(&PREPARED).remove(&self.number);
        drop(removed);
    }
}

/// `arrays` has each stand-in of the launch. Returns its number.
pub fn register(
    py: Python,
    session: &Arc<Session>,
    launch: &RecordedLaunch,
    arrays: &[(Bound<PyAny>, Placement)],
) -> PyResult<u64> {
    let (version, kept) = (Arc::clone(&launch.version), launch.kept.clone_ref(py));
    let spans = super::sys::Call::again(py, &version, session, &kept)?.spans().to_vec();
    let (mut buffers, mut stand_ins) = (Vec::new(), Vec::new());
    for (number, node) in version.plan.nodes.iter().enumerate() {
        let Role::Array { slot, ref ty, .. } = node.role else { continue };
        let Some(span) = spans.iter().find(|span| span.home == Home::Host { slot }) else { continue };
        let found = arrays.iter().find(|(array, _)| array.is(kept.object(py, number)) && ty.order.is_some());
        let refusal = || PyValueError::new_err(format!("{} is no array of the JAX operation", node.label));
        buffers.push(Buffer {
            slot,
            bytes: span.bytes.end - span.bytes.start,
            placement: found.ok_or_else(refusal)?.1,
        });
        stand_ins.push(number);
    }
    let results = arrays.iter().map(|&(_, placement)| placement).filter(|placement| placement.1.is_some()).collect();
    let (number, kept) = (REGISTERED.fetch_add(1, Relaxed), kept.without(&stand_ins));
    // No element is read for this, as it may have changed by the time of a call.
    let log_words = launch.interface().effects.bounds(kept.block(), &|_, _| None).log_words;
    let sizes = [log_words.unwrap_or(0).into(), 0.into()];
    let prepared = Arc::new(Prepared {
        number,
        session: Arc::downgrade(session),
        version,
        kept,
        spans,
        buffers,
        results,
        log_words,
        sizes,
    });
    session.adopt(Arc::downgrade(&prepared) as _);
    lock(&PREPARED).insert(number, prepared);
    Ok(number)
}

/// The queue on the stream of a call. `None` on the CPU, which has no streams.
fn queue_on_stream(session: &Session, frame: &sys::Frame) -> Result<Option<Arc<Queue>>, String> {
    let own = session.device.id();
    if own == DeviceId::CPU {
        return Ok(None);
    }
    let ordinal = frame.device_ordinal()?;
    if u32::try_from(ordinal) != Ok(own.ordinal) {
        return Err(format!(
            "JAX runs this on GPU {ordinal}, and kernels run on GPU {0}. Move the arrays to GPU {0}, or call \
             qd.init(device={ordinal})",
            own.ordinal
        ));
    }
    let ((handle, stream), mut queues) = (frame.stream()?, lock(&session.xla_queues));
    if let Entry::Vacant(entry) = queues.entry(handle) {
        let queue = session.queue.on_foreign_stream(stream).map_err(|error| error.to_string())?;
        entry.insert(Arc::new(queue.ok_or(format!("{own} cannot use a stream of XLA"))?));
    }
    Ok(queues.get(&handle).cloned())
}

/// The error is a message for the user.
fn execute(number: u64, frame: &sys::Frame) -> Result<(), String> {
    const STALE: &str = "this kernel was compiled before the last qd.init() or qd.reset()";
    if number >= REGISTERED.load(Relaxed) {
        return Err("this kernel was compiled by another process".into());
    }
    let prepared = lock(&PREPARED).get(&number).cloned().ok_or(STALE)?;
    let session = prepared.session.upgrade().filter(|session| session.is_running()).ok_or(STALE)?;
    let recorded = prepared.version.recorded.as_ref().expect("a recorded version");
    let on_stream = queue_on_stream(&session, frame)?;
    let queue = on_stream.as_deref().unwrap_or(&session.queue);
    let mut call = sys::Call::new(&prepared, queue, frame)?;
    let allocate = |size: &AtomicU64| -> Result<(Option<Allocation>, u64), String> {
        let words = size.load(Relaxed);
        if words == 0 {
            return Ok((None, 0));
        }
        let memory = (words >> 32 == 0).then(|| queue.allocate((words * TAPE_WORD) as usize).ok()).flatten();
        let refusal = || format!("there is no memory for the {words} words that the gradient takes");
        Ok((Some(memory.ok_or_else(refusal)?), words))
    };
    // Either part says how many words it needs, and is run again if it had fewer. On a GPU the host waits to hear that.
    let measures_log = prepared.log_words.is_none();
    for attempt in 0.. {
        let (log, capacity) = allocate(&prepared.sizes[0])?;
        call.set_words(recorded.interface.log_slot, log);
        call.start_results()?;
        let mut words = results::words_for(&prepared.version.results);
        words.extend(measures_log.then_some(0));
        caller::from_outside(attempt > 0, |caller| call.launch(&prepared.version.program, &mut words, caller))?;
        match words.pop().filter(|&needed| measures_log && needed > capacity) {
            Some(needed) => prepared.sizes[0].store(needed, Relaxed),
            None => break,
        }
    }
    let Some(gradient) = &recorded.gradient else { return Ok(()) };
    let Some(slot) = prepared.version.tape_slot else {
        return caller::from_outside(true, |caller| call.launch(gradient, &mut [], caller));
    };
    loop {
        let ((tape, capacity), mut needed) = (allocate(&prepared.sizes[1])?, [0]);
        call.set_words(slot, tape);
        caller::from_outside(true, |caller| call.launch(gradient, &mut needed, caller))?;
        if needed[0] <= capacity {
            return Ok(());
        }
        prepared.sizes[1].store(needed[0], Relaxed);
    }
}
