//! Why a call failed, as a status and a message.

use qd_runtime::{Error, Stop};

use crate::text;

/// `qd_status` in the header.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Status {
    Ok,
    InvalidArgument,
    CheckFailed,
    OutOfMemory,
    StackOverflow,
    UnsupportedCpu,
    Busy,
    InternalError,
}

pub struct Failure(pub Status, pub String);

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure(Status::InvalidArgument, message.into()))
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Failed(message) => Self(Status::CheckFailed, text::report(&message)),
            Stop::StackOverflow => Self(Status::StackOverflow, "the recursion is too deep for the stack".into()),
            Stop::NoStacks(count, bytes) => {
                Self(Status::OutOfMemory, format!("cannot allocate {count} stacks of {bytes} bytes"))
            }
            Stop::Device(Error::OutOfMemory) => Self(Status::OutOfMemory, "cannot allocate scratch memory".into()),
            Stop::Device(_) | Stop::Interrupted => Self(Status::InternalError, format!("{stop:?}")),
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self(Status::InternalError, error.to_string())
    }
}
