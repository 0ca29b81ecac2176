//! Submitting jobs and acting on them, for every family of commands.

pub mod act;
pub mod submit;
mod submit_filter;
mod torque_cfg;
