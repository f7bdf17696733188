//! The memory in which gradient kernels record their loops. One allocation serves them all, and only grows.

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use qd_abi::arguments::TAPE_WORD;
use qd_runtime::{Allocation, Error};

use super::sys::{Call, Part};
use crate::session::{Session, device_error, lock};

/// Runs a gradient kernel, which returns the words that it needs, and has done nothing if it got fewer.
pub fn launch(session: &Session, call: &mut Call, part: Part) -> PyResult<()> {
    let mut memory = lock(&session.tape).take();
    loop {
        let (capacity, mut needed) = (call.set_tape(memory.clone())?, [0]);
        call.launch(part, &mut needed)?;
        if needed[0] <= capacity {
            *lock(&session.tape) = memory;
            return Ok(());
        }
        // The old memory goes first, to make room.
        call.set_tape(None)?;
        drop(memory);
        memory = Some(allocate(session, needed[0].saturating_mul(TAPE_WORD))?);
    }
}

fn allocate(session: &Session, bytes: u64) -> PyResult<Allocation> {
    session.queue.allocate(bytes as usize).map_err(|error| match error {
        Error::OutOfMemory | Error::TooLarge(_) => PyMemoryError::new_err(format!(
            "Cannot allocate the tape of this gradient, which takes at least {bytes} bytes. \
             Run fewer iterations in one launch"
        )),
        _ => device_error(error),
    })
}
