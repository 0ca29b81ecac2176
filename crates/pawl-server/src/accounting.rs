//! The accounting log and the journal. Their lines are committed to an outbox in the database, and written from there.

pub mod coverage;
pub mod files;
pub mod follower;
