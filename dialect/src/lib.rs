//! The `qd` dialect, and a safe API to build, match, walk and clone IR.
//!
//! [`Op`], [`Value`] and the other handles are `Copy`, and valid for a lifetime `'c`: the borrow of a [`Module`], or
//! one run of a [`Pass`]. An op that is erased is only detached, and freed after that lifetime ends, so no handle
//! dangles. Misuse, such as asking for an operand that an op lacks, panics.
//!
//! Ops of `qd`, `arith`, `scf`, `math` and `func` are known by type, through views that are generated from ODS:
//!
//! ```
//! # use qd_dialect::{Module, qd};
//! # let module = Module::empty();
//! for parallel in module.top().find_all::<qd::ParallelOp>() {
//!     println!("from {:?} to {:?}", parallel.lower(), parallel.upper());
//! }
//! ```
//!
//! Two rules are the caller's to keep, as neither the types nor an assertion hold them. Handles of two modules must not
//! meet in one call. And MLIR's own code takes ops to be well formed, so verify a module before running passes on it.

#![deny(unsafe_code)]

mod build;
mod builder;
mod builtin;
mod mapping;
mod module;
mod ods;
mod ops;
mod pass;
#[allow(unsafe_code)]
mod sys;

pub use build::Compare;
pub use builder::{Builder, OpBuilder, ops_built};
pub use builtin::{FastMath, Frame};
pub use mapping::Mapping;
pub use module::Module;
pub use ods::qd::{Scope, Update, keys};
pub use ods::{AttrValue, Key, OpKind, OpView, TypedOp, arith, func, math, qd, scf};
pub use ops::{Access, Dimension};
pub use pass::{Failure, Invariant, Options, Pass, PassOption, PassResult, panic_message};
pub use sys::{Attr, Block, Context, Location, MemoryKind, Op, Region, Type, Value, opt_main, register_pipeline};

/// The dialect's reference, as Markdown generated from ODS.
pub const REFERENCE: &str = include_str!(concat!(env!("OUT_DIR"), "/reference.md"));
