//! Reads what a kernel's threads have printed, and the check that failed.

use qd_abi::gpu::record::{self, CLAIMED_HALF, FAILED_HALF, FAILURE, LOG, LOG_WORDS, MAX_VALUES};

use super::sys::{Memory, Queue};
use crate::error::{Error, Result};
use crate::launch::Message;

#[derive(Default)]
pub struct Report {
    pub printed: Vec<Message>,
    pub failure: Option<Message>,
}

impl Report {
    /// Waits for the kernel, and leaves the record empty for the next.
    pub fn take(queue: &Queue, memory: &Memory, messages: &[record::Message]) -> Result<Self> {
        let header = queue.read_words(memory, 0, 1)?[0];
        if header == 0 {
            return Ok(Self::default());
        }
        queue.fill(memory, 0, 2, 0)?;
        let half = |position: usize| (header >> (32 * position)) as u32 as usize;
        let decode = |number: usize, words: &[u64]| -> Result<Message> {
            let message = messages.get(number).filter(|message| message.values <= words.len());
            let message = message.ok_or_else(|| Error::Driver("a kernel has written outside its arrays".into()))?;
            Ok(Message { text: message.text.clone(), values: words[..message.values].to_vec() })
        };

        let (claimed, mut position, mut printed) = (half(CLAIMED_HALF), 0, Vec::new());
        let log = queue.read_words(memory, LOG, claimed.min(LOG_WORDS + MAX_VALUES))?;
        while position < claimed.min(LOG_WORDS) {
            let message = decode(log[position] as usize, &log[position + 1..])?;
            position += 1 + message.values.len();
            printed.push(message);
        }
        if claimed >= LOG_WORDS {
            printed.push(Message { text: record::FULL.into(), values: Vec::new() });
        }
        let failed = half(FAILED_HALF).checked_sub(1);
        let failure =
            failed.map(|number| decode(number, &queue.read_words(memory, FAILURE, MAX_VALUES)?)).transpose()?;
        Ok(Self { printed, failure })
    }
}
