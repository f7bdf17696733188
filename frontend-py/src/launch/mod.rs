//! Calling a kernel: finding or compiling the version that suits the arguments, and running it.

mod caller;
mod kernel;
mod quick;
mod recorded;
mod results;
mod routes;
#[allow(unsafe_code)]
mod sys;
mod table;
mod tape;
mod xla;

pub use kernel::Kernel;
pub use recorded::RecordedLaunch;
pub use xla::{Placement, handler_capsule, register as register_with_xla};
