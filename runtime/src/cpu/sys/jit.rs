//! Links the objects of a kernel into this process.

use qd_abi::{Artefact, blocks, control};

use super::Library;
use super::routines::*;
use crate::cpu::{builtins, perf_map};
use crate::sys::orc::{self, Routine};

// SAFETY: `link` is given the objects of the artefact, and they stay mapped until this is dropped.
unsafe impl Library for orc::Library {
    fn lookup(&self, symbol: &str) -> anyhow::Result<*const ()> {
        self.lookup(symbol)
    }
}

pub fn link(artefact: &Artefact) -> anyhow::Result<Box<dyn Library>> {
    let library = orc::Library::link(&artefact.objects, routines)?;
    perf_map::announce(artefact, &library);
    Ok(Box::new(library))
}

fn routines() -> Vec<Routine> {
    let own: [Routine; 7] = [
        (control::POLL, qd_poll as _),
        (control::POLL_STACK, qd_poll_stack as _),
        (control::PRINT, qd_print as _),
        (control::FAIL, qd_fail as _),
        (control::CLOCK, qd_clock as _),
        (blocks::EVENT, qd_thread_event as _),
        (blocks::SHARED, qd_shared_memory as _),
    ];
    [&own[..], &builtins::routines()].concat()
}
