//! The verbs with which users submit, follow and review their jobs.

pub mod check;
pub mod history;
pub mod logs;
pub mod report;
pub mod retry;
pub mod run;
pub mod shell;
pub mod wait;
pub mod why;
