//! What one job leaves to the next, when that follows at once.
//!
//! Making and removing a folder and a set of cgroups costs a third as much as a login shell. So those that a job has
//! left as good as new are renamed for the next. A shepherd serves one user, so nothing passes between accounts.

use crate::cgroup::SpareCgroup;
use crate::scratch::SpareFolder;
use std::time::Duration;

/// How long they wait for a job.
pub const KEPT_FOR: Duration = Duration::from_millis(50);

/// Only a run of jobs shorter than this leaves spares, so any other job ends with nothing left of it.
pub const BRIEF: Duration = Duration::from_secs(1);

/// Each is removed when it is dropped.
#[derive(Default)]
pub struct Spares {
    pub cgroup: Option<SpareCgroup>,
    pub folder: Option<SpareFolder>,
    /// How long the job took that has just ended.
    pub last_took: Option<Duration>,
}
