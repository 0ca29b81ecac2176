//! Machines that fail in dull ways.

mod clock_steps;
mod clones;
mod overuse;
mod relocation;
mod restored_jobs;
mod restored_reservations;
mod sharing;
mod sick_nodes;
mod vnode_definitions;
mod vnode_placement;
