//! Forking, becoming the owner, and finding the processes of a job.

pub mod fork;
pub mod limits;
pub mod owner;
pub mod signals;
pub mod tree;
