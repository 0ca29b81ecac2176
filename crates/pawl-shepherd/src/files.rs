//! A job's output and staged files. All of this runs as the job's owner.

pub mod cleanup;
pub mod delivery;
pub mod full_disk;
pub mod leftovers;
pub mod output;
mod quota;
pub mod server;
pub mod staging;
pub mod transfer;
pub mod tree;
