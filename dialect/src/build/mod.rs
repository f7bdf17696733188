//! Shorthands on [`Builder`](crate::builder::Builder) for the ops that passes build most.

mod arith;
mod control;
mod memory;

pub use arith::Compare;
