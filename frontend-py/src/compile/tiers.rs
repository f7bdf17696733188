//! Has the quick code of a kernel replaced by optimised code, in its program and in the cache.

use std::sync::Arc;

use qd_abi::{Artefact, Executable};
use qd_passes::background::{self, Client};
use qd_passes::{Code, Tiers};
use qd_runtime::{Digest, Program, Replaceable};

use crate::session::{Caching, Session, shutdown};

/// What is left to do for a kernel that has quick code.
pub struct Unfinished {
    pub code: Code,
    /// Where its optimised code goes, if there is a cache.
    pub key: Option<Digest>,
}

struct Waiting {
    program: Replaceable,
    entry: Option<(Arc<Caching>, Digest)>,
}

impl Client for Waiting {
    fn is_interested(&self) -> bool {
        self.entry.is_some() || self.program.is_alive() && !shutdown::is_exiting()
    }

    fn receive(&self, optimised: Artefact) {
        // If it cannot be linked, the quick code still gives the same results.
        _ = self.program.replace(&optimised);
        if let Some((caching, key)) = &self.entry {
            caching.cache.put(*key, &Executable::Cpu(optimised));
        }
    }
}

impl Unfinished {
    /// It needs the GIL, which keeps a fork away from the optimiser's queue.
    pub fn finish_later(self, _attached: pyo3::Python, session: &Session, program: &Program) {
        if session.tiers != Tiers::Always {
            let entry = session.caching.clone().zip(self.key);
            background::optimise(self.code, Waiting { program: program.replaceable(), entry });
        }
    }
}
