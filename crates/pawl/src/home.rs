//! The home on this machine: what it is set up to run, and its daemons.

pub mod daemons;
pub mod executable;
pub mod layout;
