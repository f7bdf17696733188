//! From a call that needs code to a loaded program.

pub mod build;
pub mod edited;
mod facts;
mod fit;
pub mod lowering;
pub mod recorded;
pub mod tiers;
