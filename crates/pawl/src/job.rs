//! Submitting jobs and acting on them, for every family of commands.

pub mod act;
pub mod submit;
