//! The functions and classes through which Python reaches the current session. They hand it down as a value.

pub mod allocate;
pub mod callable;
pub mod hooks;
pub mod indexed;
pub mod launcher;
pub mod library;
pub mod recorded;
pub mod session;
pub mod streams;
