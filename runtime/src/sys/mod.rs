//! Safe wrappers of the operating system, the processor and LLVM's linker, and the contract of a launch.
//!
//! Calls into generated code are in `cpu::sys`, and the GPU drivers in `gpu::sys`.

mod arguments;
mod floats;
mod foreign;
mod memory;
#[cfg(feature = "jit")]
pub mod orc;
pub mod os;
pub mod scoped;

pub use arguments::Arguments;
pub use floats::FloatMode;
pub use foreign::ForeignBytes;
pub use memory::HostMemory;
