//! The accounting log.

pub mod files;
pub mod follower;
