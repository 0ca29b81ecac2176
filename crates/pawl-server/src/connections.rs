//! The connections of commands and agents.

pub mod accept;
mod agent;
mod command;
