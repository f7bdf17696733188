//! Calling a kernel: finding or compiling the version that suits the arguments, and running it.

mod caller;
mod kernel;
mod quick;
mod routes;
#[allow(unsafe_code)]
mod sys;
mod table;
mod tape;

pub use kernel::Kernel;
