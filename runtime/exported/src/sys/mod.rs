//! All that touches the caller's pointers.

mod api;
mod state;
mod tables;
