//! Why a device could not do something.

use std::fmt;

use crate::device_id::DeviceId;

#[derive(Clone, Debug)]
pub enum Error {
    OutOfMemory,
    /// The driver allows no allocation of more than this many bytes.
    TooLarge(u64),
    Driver(String),
    /// A command that needs the host was given to a stream under capture.
    NotCapturable,
    /// Memory or code of the device `owner` was given to another.
    WrongDevice {
        owner: DeviceId,
        user: DeviceId,
    },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[inline]
pub fn require_same_device(owner: DeviceId, user: DeviceId) -> Result<()> {
    if owner == user { Ok(()) } else { Err(Error::WrongDevice { owner, user }) }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OutOfMemory => formatter.write_str("the device is out of memory"),
            Self::TooLarge(most) => write!(formatter, "the driver allows at most {most} bytes in one allocation"),
            Self::NotCapturable => formatter.write_str("this needs the host, so it cannot be captured in a graph"),
            Self::Driver(reason) => formatter.write_str(reason),
            Self::WrongDevice { owner, user } => write!(formatter, "{user} cannot use memory or code of {owner}"),
        }
    }
}

impl std::error::Error for Error {}
