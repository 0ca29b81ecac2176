//! The core on virtual time, with a disk and agents that live in memory.

mod admission;
mod allocations;
mod backlogs;
mod clock_steps;
mod clones;
mod dependencies;
mod faults;
mod gpus;
mod growth;
mod jobs;
mod kept_folders;
mod multi_node;
mod policies;
mod promises;
mod random;
mod relocation;
mod reservation_limits;
mod routing;
mod rules;
mod scheduler_growth;
mod sick_nodes;
mod site;
mod steps;
mod time_limits;
mod trust;
mod world;
