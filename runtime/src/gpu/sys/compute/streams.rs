//! Keeps the default stream in order with all others, and spreads branches over streams.
//!
//! The rule is that of CUDA's legacy stream. A command on the default stream follows all earlier commands on *side*
//! streams, and a command on a side stream follows all earlier ones on the default stream. Two side streams have no
//! order. So whatever waits for the default stream, such as a free or the unloading of code, is safe from every launch.
//!
//! The driver gives this order only to its own legacy stream, which ours is not. So it is made with events.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "each method makes the driver's calls, with the conditions that `Api` states"
)]

use std::collections::HashMap;
use std::sync::Mutex;

use super::api::{Api, Handle, NON_BLOCKING, UNTIMED};
use crate::error::Result;
use crate::gpu::sys::driver::Stream;
use crate::lock::lock;

/// The most branches that overlap. CUDA has this many hardware queues, unless `CUDA_DEVICE_MAX_CONNECTIONS` is set.
const MAX_LANES: usize = 8;

struct Side {
    is_foreign: bool,
    /// Another library's stream can be opened more than once.
    users: usize,
    /// Recorded after each command, and not when it is needed, as a foreign stream may be under capture by then.
    last_command: Handle,
    /// Whether the default stream has yet to wait for that.
    is_ahead: bool,
    /// The count of the default stream's commands when this one last waited for them.
    followed: Option<u64>,
}

#[derive(Default)]
struct State {
    sides: HashMap<usize, Side>,
    default_commands: u64,
    /// Streams for branches, made on first use.
    lanes: Vec<Handle>,
    /// The event through which one stream waits for another. A wait is not affected by later records, so one will do.
    baton: Option<Handle>,
}

impl State {
    /// Has later commands on `later` follow those on `earlier` so far.
    unsafe fn order(&mut self, api: &impl Api, earlier: Handle, later: Handle) -> Result<()> {
        let baton = self.baton.map_or_else(|| api.new_event(UNTIMED), Ok)?;
        self.baton = Some(baton);
        api.record_event(baton, earlier).and_then(|()| api.wait_for_event(later, baton))
    }
}

/// # Safety of the methods
/// As for those of [`Api`].
pub struct StreamSet {
    /// A blocking stream, which keeps its order with other libraries' default stream.
    pub default: Handle,
    state: Mutex<State>,
}

#[allow(clippy::missing_safety_doc, reason = "the type states it once")]
impl StreamSet {
    pub unsafe fn new(api: &impl Api) -> Result<Self> {
        Ok(Self { default: api.new_stream(0)?, state: Mutex::default() })
    }

    pub unsafe fn open(&self, api: &impl Api, foreign: Option<Stream>) -> Result<Stream> {
        let sides = &mut lock(&self.state).sides;
        let stream = foreign.map_or_else(|| api.new_stream(0).map(Stream::from), Ok)?;
        if let Some(side) = sides.get_mut(&stream.0) {
            side.users += 1;
            return Ok(stream);
        }
        let (is_foreign, last_command) = (foreign.is_some(), api.new_event(UNTIMED)?);
        sides.insert(stream.0, Side { is_foreign, users: 1, last_command, is_ahead: false, followed: None });
        Ok(stream)
    }

    /// It makes no call on a foreign stream, which its owner may have destroyed.
    pub unsafe fn close(&self, api: &impl Api, stream: Stream) -> Result<()> {
        self.join(api)?;
        let sides = &mut lock(&self.state).sides;
        let side = sides.get_mut(&stream.0).expect("an open stream");
        side.users -= 1;
        if side.users > 0 {
            return Ok(());
        }
        let Side { is_foreign, last_command, .. } = sides.remove(&stream.0).expect("found above");
        api.destroy_event(last_command)?;
        if is_foreign { Ok(()) } else { api.destroy_stream(stream.into()) }
    }

    /// An empty command on the default stream: all later commands follow all earlier ones.
    pub unsafe fn join(&self, api: &impl Api) -> Result<()> {
        self.in_order(api, self.default.into(), |_| Ok(()))
    }

    pub fn is_foreign(&self, stream: Stream) -> bool {
        lock(&self.state).sides.get(&stream.0).is_some_and(|side| side.is_foreign)
    }

    /// Gives a command its place in the order. A stream that has been closed stands for the default one.
    ///
    /// No lock is held during the command, which may wait for the device.
    pub unsafe fn in_order<T>(
        &self,
        api: &impl Api,
        stream: Stream,
        command: impl FnOnce(Handle) -> Result<T>,
    ) -> Result<T> {
        let mut state = lock(&self.state);
        let now = Some(state.default_commands);
        let Some(&Side { is_foreign, last_command, followed, .. }) = state.sides.get(&stream.0) else {
            for side in state.sides.values_mut().filter(|side| side.is_ahead) {
                api.wait_for_event(self.default, side.last_command)?;
                side.is_ahead = false;
            }
            drop(state);
            let outcome = command(self.default);
            lock(&self.state).default_commands += 1;
            return outcome;
        };
        // A captured command does not run now, and may have no order with one outside its graph.
        if is_foreign && api.is_capturing(stream.into())? {
            drop(state);
            return command(stream.into());
        }
        if followed != now {
            state.order(api, self.default, stream.into())?;
            state.sides.entry(stream.0).and_modify(|side| side.followed = now);
        }
        drop(state);
        let outcome = command(stream.into());
        let mut state = lock(&self.state);
        api.record_event(last_command, stream.into())?;
        state.sides.entry(stream.0).and_modify(|side| side.is_ahead = true);
        outcome
    }

    /// Queues each branch on some stream, after the commands on `origin` so far and before its later ones.
    /// `origin` must not be under capture, which would spread to the lanes.
    pub unsafe fn fork_and_join<B>(
        &self,
        api: &impl Api,
        origin: Handle,
        branches: &[B],
        queue: impl Fn(&B, Handle) -> Result<()>,
    ) -> Result<()> {
        let (mut state, wanted) = (lock(&self.state), branches.len().clamp(1, MAX_LANES) - 1);
        while state.lanes.len() < wanted {
            state.lanes.push(api.new_stream(NON_BLOCKING)?);
        }
        let lanes = state.lanes[..wanted].to_vec();
        lanes.iter().try_for_each(|&lane| state.order(api, origin, lane))?;
        let streams = std::iter::once(&origin).chain(&lanes).cycle();
        let queued = branches.iter().zip(streams).try_for_each(|(branch, &stream)| queue(branch, stream));
        lanes.iter().try_for_each(|&lane| state.order(api, lane, origin)).and(queued)
    }
}
