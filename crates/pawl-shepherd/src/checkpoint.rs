//! Saving a job's processes, and resuming them.

pub mod restore;
pub mod save;
