//! The stages, and the entry points that run them.

mod driver;
mod opt;
mod recording;
mod registry;
mod stages;
mod verify_stage;
mod warm_up;

pub use driver::{
    check_nans, compile, compile_in_tiers, derive, export, inspect, parse, reports_locations, stage_names,
};
pub use opt::opt_main;
pub use recording::{Recorded, record};
pub use registry::{all_passes, pipeline_flags};
pub use verify_stage::FRONTEND;
pub use warm_up::warm_up;
