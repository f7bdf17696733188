//! Safe wrappers of the parts of CPython's C API that pyo3 does not cover, of DLPack and streams, and of the unwinder.

pub mod buffer;
pub mod cpython;
pub mod dlpack;
pub mod stream;
#[cfg(target_os = "linux")]
mod wrapped;
