//! The core on virtual time, with a disk and agents that live in memory.

mod admission;
mod allocations;
mod blocks;
mod dependencies;
mod dynamic_resources;
mod eligible_time;
mod faults;
mod gpus;
mod jobs;
mod machines;
mod multi_node;
mod node_release;
mod partitions;
mod policies;
mod promises;
mod random;
mod reservation_changes;
mod reservation_limits;
mod routing;
mod rules;
mod running;
mod scale;
mod site;
mod time_limits;
mod trust;
mod world;
