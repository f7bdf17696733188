//! The device memory through which threads print, and report a failed check. It is an array of 8-byte words.
//!
//! The first word has two halves. Then come the values of the check that failed, and then a log of prints, each of which
//! is the number of its message followed by its values.

use serde::{Deserialize, Serialize};

/// The half that is zero, or one more than the number of the first check that failed.
pub const FAILED_HALF: usize = 0;
/// The half that counts the words of the log that have been claimed.
pub const CLAIMED_HALF: usize = 1;

pub const MAX_VALUES: usize = 4095;
pub const FAILURE: usize = 1;
pub const LOG: usize = FAILURE + MAX_VALUES;
/// A print is kept if it starts in this many words.
pub const LOG_WORDS: usize = 1 << 21;
pub const WORDS: usize = LOG + LOG_WORDS + MAX_VALUES;

/// The text of a print that says that others were lost.
pub const FULL: &str = "[the kernel printed more than the device can hold; the rest is lost]\n";

/// A print or a check, with the text that the CPU would pass to [`PRINT`](crate::control::PRINT) or its like.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub text: String,
    pub values: usize,
}
