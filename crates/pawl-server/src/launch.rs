//! What a node is sent to start a job.

pub mod dispatch;
