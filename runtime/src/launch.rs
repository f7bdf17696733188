//! What passes between a launch and whoever started it.

use std::ops::Range;

use crate::error::Error;

/// What a launch needs from whoever started it. It is called on that thread only.
pub trait Caller {
    /// Returns whether it could. If not, the launch is interrupted.
    fn print(&self, message: &Message) -> bool;

    /// Asked about ten times a second during a long launch.
    fn is_interrupted(&self) -> bool;
}

/// Whether two arrays that the kernel writes overlap.
pub fn has_overlap(spans: &[Span]) -> bool {
    let mut written: Vec<_> = spans.iter().filter(|span| span.written).map(|span| &span.bytes).collect();
    written.sort_unstable_by_key(|span| span.start);
    written.windows(2).any(|pair| pair[1].start < pair[0].end)
}

/// The memory of one array of a launch.
#[derive(Clone, PartialEq, Eq)]
pub struct Span {
    /// The addresses of its first byte and past its last.
    pub bytes: Range<u64>,
    pub written: bool,
    pub home: Home,
}

/// Whose memory an array is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// The device allocated it.
    Own,
    /// Another library has it on the same GPU, and may use or free it as soon as the launch returns.
    Borrowed,
    /// The host, with the slot that points into it.
    Host { slot: usize },
}

/// The text of a `qd.print` or `qd.assert`, and the bits of its values.
#[derive(Debug)]
pub struct Message {
    pub text: String,
    pub values: Vec<u64>,
}

/// Why a launch ended early.
#[derive(Debug)]
pub enum Stop {
    Failed(Message),
    Interrupted,
    StackOverflow,
    /// There was no memory for this many stacks of this many bytes.
    NoStacks(usize, usize),
    Device(Error),
}
