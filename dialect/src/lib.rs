//! The `qd` dialect, and a safe API to build, match, walk and clone IR.
//!
//! [`Op`], [`Value`] and the other handles are `Copy`, and valid for a lifetime `'c`: the borrow of a [`Module`], or
//! one run of a [`Pass`]. An op that is erased is only detached, and freed after that lifetime ends, so no handle
//! dangles. Misuse, such as asking for an operand that an op lacks, panics.
//!
//! Two rules are the caller's to keep, as neither the types nor an assertion hold them. Handles of two modules must not
//! meet in one call. And MLIR's own code takes ops to be well formed, so verify a module before running passes on it.

mod access;
mod build;
mod ffi;
mod ir;
mod mapping;
mod module;
mod pass;
mod simt;

pub use access::{Access, Update};
pub use build::{Builder, Compare, OpBuilder, ops_built};
pub use ir::{Attr, Block, Context, Frame, Location, MemoryKind, Op, Region, Type, Value};
pub use mapping::Mapping;
pub use module::Module;
pub use pass::{
    Failure, Pass, PassResult, opt_main, panic_message, register_gpu_pass, register_pass, register_pipeline,
};
pub use simt::Scope;

/// The dialect's reference, as Markdown generated from ODS.
pub const REFERENCE: &str = include_str!(concat!(env!("OUT_DIR"), "/reference.md"));
