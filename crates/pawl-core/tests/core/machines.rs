//! Machines that fail in dull ways.

mod clock_steps;
mod clones;
mod kept_folders;
mod relocation;
mod sick_nodes;
