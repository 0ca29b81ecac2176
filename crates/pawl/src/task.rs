//! The command's end of a task, which is a process that it starts inside a job.

pub mod broker;
pub mod session;
pub mod terminal;
pub mod x11;
