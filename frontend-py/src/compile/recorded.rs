//! What a version has besides its own code, if its launches are recorded.

use qd_passes::Effects;
use serde::{Deserialize, Serialize};

use crate::binding::plan::NodeId;

/// What a tape has to know of a version.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    pub effects: Effects,
    /// The node of each array of the effects.
    pub nodes: Vec<NodeId>,
    /// The slot for the address of the log. The next has its capacity.
    pub log_slot: usize,
}

/// `Code` is the gradient in one of its forms: a module, the key of its code, that code, or a loaded program.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Recorded<Code> {
    pub interface: Interface,
    /// `None` if it would do nothing.
    pub gradient: Option<Code>,
}

impl<Code> Recorded<Code> {
    pub fn try_map<New, Error>(self, convert: impl FnOnce(Code) -> Result<New, Error>) -> Result<Recorded<New>, Error> {
        Ok(Recorded { interface: self.interface, gradient: self.gradient.map(convert).transpose()? })
    }
}
