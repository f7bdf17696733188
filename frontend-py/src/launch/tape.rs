//! The memory in which gradient kernels record their loops. One allocation serves them all, and only grows.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use qd_runtime::{Allocation, Error};

use super::plan::Packed;
use crate::session::{Session, device_error, lock};

const WORD: u64 = 4;

/// It is empty while a launch has the memory, so a launch on another thread gets its own.
#[derive(Default)]
pub struct Tape(Mutex<Option<Arc<dyn Allocation>>>);

impl Tape {
    /// Runs a gradient kernel, which returns the words that it needs, and has done nothing if it got fewer.
    pub fn lend(
        session: &Session,
        slot: usize,
        packed: &mut Packed,
        mut launch: impl FnMut(&mut Packed) -> PyResult<u64>,
    ) -> PyResult<()> {
        let mut memory = lock(&session.tape.0).take();
        loop {
            let capacity = memory.as_ref().map_or(0, |memory| memory.bytes() as u64 / WORD);
            packed.block[slot] = memory.as_ref().map_or(0, |memory| memory.address());
            packed.block[slot + 1] = capacity;
            let needed = launch(packed)?;
            if needed <= capacity {
                *lock(&session.tape.0) = memory;
                return Ok(());
            }
            drop(memory);
            let bytes = needed.saturating_mul(WORD);
            memory = Some(session.device.allocate(bytes as usize).map_err(|error| match error {
                Error::OutOfMemory => PyMemoryError::new_err(format!(
                    "Cannot allocate the tape of this gradient, which takes at least {bytes} bytes. \
                     Run fewer iterations in one launch"
                )),
                _ => device_error(error),
            })?);
        }
    }
}

#[pyfunction]
pub fn tape_bytes() -> PyResult<usize> {
    Ok(lock(&Session::current()?.tape.0).as_ref().map_or(0, |memory| memory.bytes()))
}
