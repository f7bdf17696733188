//! The stages, and the entry points that run them.

mod driver;
mod opt;
mod registry;
mod stages;
mod verify_stage;

pub use driver::{compile, derive, inspect, parse, reports_locations, stage_names};
pub use opt::opt_main;
pub use registry::{all_passes, pipeline_flags};
pub use verify_stage::FRONTEND;
