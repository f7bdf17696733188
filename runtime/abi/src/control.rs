//! How running code talks to the runtime.

use std::sync::atomic::AtomicU32;

/// The start of the record that a launch shares with its tasks.
#[derive(Default)]
#[repr(C)]
pub struct Control {
    /// When this is not zero, a task calls [`POLL`] at its next opportunity.
    pub attention: AtomicU32,
}

/// `fn(control) -> i32`: whether the launch is cancelled.
pub const POLL: &str = "qd_poll";
/// `fn(control) -> i32`: cancels the launch if the stack has no room for another call; then as [`POLL`].
pub const POLL_STACK: &str = "qd_poll_stack";
/// `fn(control, text, bytes, values, count)`: the text is a [message](crate::message), and each value takes 8 bytes.
pub const PRINT: &str = "qd_print";
/// As [`PRINT`], but records an error and cancels the launch. The text is an encoded [`Report`].
pub const FAIL: &str = "qd_fail";
/// `fn() -> i64`: the nanoseconds since some moment before the call.
pub const CLOCK: &str = "qd_clock";

/// What a failed check says about itself.
pub struct Report {
    pub message: String,
    /// The function, file and line of each call, outermost first, and then of the check.
    pub frames: crate::blocks::Site,
}

impl Report {
    /// The number of frames, the three parts of each, and the message. Zeros separate them, as no name or path has one.
    pub fn encode(&self) -> String {
        let frames: Vec<_> =
            self.frames.iter().map(|(function, file, line)| format!("{function}\0{file}\0{line}\0")).collect();
        format!("{}\0{}{}", frames.len(), frames.concat(), self.message)
    }

    pub fn decode(text: &str) -> Option<Self> {
        let (count, rest) = text.split_once('\0')?;
        let count: usize = count.parse().ok()?;
        let mut parts = rest.splitn(3 * count + 1, '\0');
        let frame = |_| Some((parts.next()?.to_owned(), parts.next()?.to_owned(), parts.next()?.parse().ok()?));
        let frames = (0..count).map(frame).collect::<Option<_>>()?;
        Some(Self { frames, message: parts.next()?.to_owned() })
    }
}

/// The last value of a failed check is the index of its top-level loop, or this outside any.
pub const NO_THREAD: i64 = i64::MIN;
