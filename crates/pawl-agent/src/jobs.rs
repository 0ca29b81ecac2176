//! Starting jobs, following them to their ends, and the checks that decide whether the node takes more.

mod gpus;
mod hooks;
mod left_memory;
pub mod memory;
mod overuse;
pub mod periodic;
pub mod records;
mod self_check;
pub mod shepherds;
