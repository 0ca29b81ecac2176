//! The core on virtual time, with a disk and agents that live in memory.

mod faults;
mod jobs;
mod random;
mod world;
