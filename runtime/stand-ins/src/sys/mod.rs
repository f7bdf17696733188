//! The C interfaces that the library exports.

mod api;
mod cuda;
mod hip;
