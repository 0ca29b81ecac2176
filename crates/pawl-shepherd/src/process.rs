//! Forking, becoming the owner, and finding the processes of a job.

pub mod fork;
pub mod owner;
pub mod tree;
