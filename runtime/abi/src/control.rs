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
/// `fn(control, text, bytes, values, count)`: the text is a message, and each value takes 8 bytes.
pub const PRINT: &str = "qd_print";
/// As [`PRINT`], but records an error and cancels the launch. The text is a JSON [`Report`].
pub const FAIL: &str = "qd_fail";

/// What a failed check says about itself.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub message: String,
    /// The function, file and line of each call, outermost first, and then of the check.
    pub frames: crate::blocks::Site,
}

impl Report {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("plain data")
    }
}

/// The last value of a failed check is the index of its top-level loop, or this outside any.
pub const NO_THREAD: i64 = i64::MIN;

/// The message of a check that the compiler makes: JSON, with a title and the parts of a detail.
///
/// Each `{name}` in the detail stands for the next value, a signed integer of this many bits.
pub fn check_message(title: &str, detail: &str, bits: impl IntoIterator<Item = u32>) -> String {
    use serde_json::json;
    let (mut parts, mut rest) = (Vec::new(), detail);
    for bits in bits {
        let Some((text, (name, after))) =
            rest.split_once('{').and_then(|(text, hole)| Some((text, hole.split_once('}')?)))
        else {
            break;
        };
        parts.extend([json!(text), json!([format!("i{bits}"), "", name])]);
        rest = after;
    }
    parts.push(json!(rest));
    json!({"title": title, "parts": parts}).to_string()
}
