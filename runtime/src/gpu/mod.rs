//! A GPU as a device. All that differs between vendors is in `sys`.

mod graph;
mod program;
mod record;
#[allow(unsafe_code)]
mod sys;

pub use graph::graph_launches;
pub use program::Program;
pub use sys::{Context, Memory, Queue, open};
