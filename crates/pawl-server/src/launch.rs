//! What a node is sent to start a job.

pub mod dispatch;
mod files;
mod hosts;
mod order;
pub mod outbound;
mod variables;
