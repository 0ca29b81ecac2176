//! The core on virtual time, with a disk and agents that live in memory.

mod faults;
mod jobs;
mod multi_node;
mod policies;
mod promises;
mod random;
mod site;
mod trust;
mod world;
