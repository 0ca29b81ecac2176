//! The site's code on a node: prologues, epilogues, hooks and the health check.

pub mod before_start;
pub mod health;
pub mod hooks;
pub mod prologue;
pub mod script;
