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
/// `fn(control) -> i32`: cancels the launch if the stack is nearly full; then as [`POLL`].
pub const POLL_STACK: &str = "qd_poll_stack";
/// `fn(control, text, bytes, values, count)`: the text is a message, and each value takes 8 bytes.
pub const PRINT: &str = "qd_print";
/// As [`PRINT`], but records an error and cancels the launch. The text is a JSON [`Report`].
pub const FAIL: &str = "qd_fail";

/// What a failed check says about itself.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub message: String,
    /// The function, file and line of each call, outermost first, and then of the check.
    pub frames: Vec<(String, String, u32)>,
}
