//! Streams and events, which say what queued work depends on.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};

use crate::work::{Node, Nodes, Work};

/// The default stream of both vendors. It is in order with every blocking stream, in both directions.
const LEGACY: u64 = 0;

#[derive(Default)]
struct Stream {
    is_blocking: bool,
    last: Option<u64>,
    capture: Option<Nodes>,
}

struct Event {
    is_timed: bool,
    /// The node of its last record, and the time at which that ran.
    record: Option<(u64, Arc<OnceLock<u64>>)>,
}

pub struct Streams {
    streams: HashMap<u64, Stream>,
    events: HashMap<u64, Event>,
    pub pending: Nodes,
    nodes_so_far: u64,
}

impl Streams {
    pub fn new() -> Self {
        let streams = HashMap::from([(LEGACY, Stream { is_blocking: true, ..Stream::default() })]);
        Self { streams, events: HashMap::new(), pending: Nodes::default(), nodes_so_far: 0 }
    }

    pub fn create(&mut self, handle: u64, is_blocking: bool) {
        self.streams.insert(handle, Stream { is_blocking, ..Stream::default() });
    }

    /// Its work stays queued.
    pub fn destroy(&mut self, handle: u64) -> Result<()> {
        ensure!(handle != LEGACY && !self.is_capturing(handle)?, "this stream cannot be destroyed");
        self.streams.remove(&handle);
        Ok(())
    }

    fn stream(&mut self, handle: u64) -> Result<&mut Stream> {
        self.streams.get_mut(&handle).context("no such stream")
    }

    pub fn is_capturing(&mut self, handle: u64) -> Result<bool> {
        Ok(self.stream(handle)?.capture.is_some())
    }

    pub fn begin_capture(&mut self, handle: u64) -> Result<()> {
        let stream = self.stream(handle)?;
        ensure!(!stream.is_blocking, "capturing a blocking stream makes other libraries' default stream fail");
        ensure!(stream.capture.replace(Nodes::default()).is_none(), "the stream is already capturing");
        Ok(())
    }

    pub fn end_capture(&mut self, handle: u64) -> Result<Nodes> {
        self.stream(handle)?.capture.take().context("the stream is not capturing")
    }

    /// The nodes that the next work on a stream must follow.
    fn ends(&mut self, handle: u64) -> Result<Vec<u64>> {
        let is_blocking = self.stream(handle)?.is_blocking;
        let is_in_order = |&(&other, stream): &(&u64, &Stream)| {
            other == handle || (is_blocking && stream.is_blocking && (handle == LEGACY || other == LEGACY))
        };
        Ok(self.streams.iter().filter(is_in_order).filter_map(|(_, stream)| stream.last).collect())
    }

    /// Returns the number of its node.
    pub fn enqueue(&mut self, handle: u64, work: Work, also_after: Option<u64>) -> Result<u64> {
        self.nodes_so_far += 1;
        let number = self.nodes_so_far;
        if let Some(Nodes(captured)) = &mut self.stream(handle)?.capture {
            ensure!(
                matches!(work, Work::Launch(..) | Work::Fill { .. } | Work::FillBytes { .. } | Work::CopyWithin { .. }),
                "the stand-in captures only launches, fills and copies within the device"
            );
            captured.insert(number, Node { after: Vec::from_iter(captured.keys().next_back().copied()), work });
        } else {
            let after = self.ends(handle)?.into_iter().chain(also_after).collect();
            self.pending.0.insert(number, Node { after, work });
            self.stream(handle)?.last = Some(number);
        }
        Ok(number)
    }

    /// The least that must run before the stream is idle.
    pub fn take_for_stream(&mut self, handle: u64) -> Result<Vec<Work>> {
        ensure!(!self.is_capturing(handle)?, "a stream under capture cannot be waited for");
        self.ends(handle).map(|ends| self.pending.take(ends))
    }

    pub fn create_event(&mut self, handle: u64, is_timed: bool) {
        self.events.insert(handle, Event { is_timed, record: None });
    }

    pub fn destroy_event(&mut self, handle: u64) -> Result<()> {
        self.events.remove(&handle).map(drop).context("no such event")
    }

    fn event(&mut self, handle: u64) -> Result<&mut Event> {
        self.events.get_mut(&handle).context("no such event")
    }

    fn node_of(&mut self, event: u64) -> Result<Option<u64>> {
        Ok(self.event(event)?.record.as_ref().map(|&(node, _)| node))
    }

    pub fn record(&mut self, event: u64, stream: u64) -> Result<()> {
        let time = Arc::new(OnceLock::new());
        self.event(event)?.record = Some((self.enqueue(stream, Work::Stamp(Arc::clone(&time)), None)?, time));
        Ok(())
    }

    pub fn wait(&mut self, stream: u64, event: u64) -> Result<()> {
        let node = self.node_of(event)?;
        self.enqueue(stream, Work::Nothing, node).map(drop)
    }

    pub fn take_for_event(&mut self, event: u64) -> Result<Vec<Work>> {
        self.node_of(event).map(|node| self.pending.take(node))
    }

    pub fn time_of(&mut self, event: u64) -> Result<u64> {
        let Event { is_timed, record } = self.event(event)?;
        ensure!(*is_timed, "the event keeps no time");
        record.as_ref().and_then(|(_, time)| time.get().copied()).context("the event has not been reached")
    }
}
