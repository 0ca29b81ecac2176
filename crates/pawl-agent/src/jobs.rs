//! Starting jobs, following them to their ends, and the checks that decide whether the node takes more.

mod gpus;
mod kept_folders;
mod left_memory;
pub mod memory;
pub mod periodic;
pub mod records;
mod self_check;
pub mod shepherds;
