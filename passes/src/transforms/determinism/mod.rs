//! The passes of `qd.deterministic`, after which results depend neither on threads nor on the target. They leave any
//! other module alone.

mod batches;
mod buckets;
mod effects;
mod fusion;
mod log;
pub mod order_updates;
mod ordered_part;
pub mod portable_math;
pub mod refuse_waiting;
mod tasks;
mod totals;
mod workspace;
