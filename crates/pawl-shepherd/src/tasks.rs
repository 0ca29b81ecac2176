//! Processes that a command starts in a running job: tasks and interactive sessions.

pub mod io;
pub mod x11;
