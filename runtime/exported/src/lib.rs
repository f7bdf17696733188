//! The runtime of an exported library: the JIT's own CPU runtime, behind a C interface.
//!
//! `python/quadrants/_export` generates the C file that calls it, and links the two with the kernels' objects. This
//! crate does for a call from C what the front end's binding plan does for one from Python.

#![deny(unsafe_code)]

mod arrays;
mod failure;
mod processor;
#[allow(unsafe_code)]
mod sys;
mod text;
