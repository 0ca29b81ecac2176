//! The commands that make jobs and act on them, one file for each.

mod act;
mod alter;
mod budget;
mod delete;
mod hold;
mod import;
mod release_nodes;
mod relocate;
mod run;
mod signal;
mod steps;
mod submit;

pub use budget::check_action;
pub(crate) use import::import;
pub(crate) use relocate::swap;
pub use steps::Steps;
pub use submit::check_sizes as check_submission;
pub(crate) use submit::submit;

use pawl_model::fault::{Cause, Fault};
use pawl_model::job::Job;

fn bad_state(job: &Job, needed: &str) -> Fault {
    Fault::new(Cause::BadState, format!("job {} is not {needed}", job.id))
}
