//! A GPU as a device. All that differs between vendors is in `sys`.

mod graph;
mod program;
mod record;
mod sections;
#[allow(unsafe_code)]
mod sys;

pub use graph::graph_launches;
pub use program::Program;
pub use sys::{Context, Event, ForeignStream, GpuOptions, Memory, Queue, open};
