//! The passes that decide how real arithmetic is rounded. `support::rounding` says what the flags then mean.

pub mod decide;
mod fuse;
pub mod narrow;
