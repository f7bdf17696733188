//! One run of a device, from `qd.init` to `qd.reset`. Only `exports` knows which session is the current one.

mod caching;
pub mod scope;
pub mod shutdown;
mod state;
pub mod streams;

pub use caching::Caching;
pub use state::{Options, Resource, Session, device_error, lock, open_gpu};
