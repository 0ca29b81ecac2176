//! The checks that an agent makes of its node unasked, and the clearing of its temporary folder.

use super::records::SCRATCH;
use crate::state::Agent;
use pawl_shepherd::leftovers;
use pawl_shepherd::self_check::{self, Problem};
use std::path::Path;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(5);
/// A node that has failed is checked more often, so that it is soon back.
const PERIOD_WHILE_FAILING: Duration = Duration::from_secs(1);
/// A check that takes longer has met a file system that hangs.
const LONGEST_CHECK: Duration = Duration::from_secs(30);
const CLEARING_PERIOD: Duration = Duration::from_secs(600);

impl Agent {
    /// Where jobs' folders are made.
    pub(crate) fn temporary_folder(&self) -> &Path {
        self.config.scratch.as_deref().unwrap_or(SCRATCH.as_ref())
    }

    /// Called once a second.
    pub(crate) fn check_self(&mut self) {
        let spool = self.folder.runs();
        let temporary = self.temporary_folder().to_owned();
        if self.periodic.self_checks_began.get(&temporary).is_some_and(|began| began.elapsed() > LONGEST_CHECK) {
            let why =
                format!("ERROR the spool {} or the temporary folder {} hangs", spool.display(), temporary.display());
            return self.set_failed_self_check(Some(why));
        }
        let period = if self.periodic.failed_self_check.is_some() { PERIOD_WHILE_FAILING } else { PERIOD };
        let checked = temporary.clone();
        let check = move || (self_check::check_folders(&spool, &checked), checked);
        // A folder that hangs must not hold up the check of one that an admin has named in its place.
        let name = format!("self-check of {}", temporary.display());
        let has_begun = self.every(name, period, check, |agent, (failure, checked)| {
            agent.periodic.self_checks_began.remove(&checked);
            if checked == agent.temporary_folder() {
                let is_full = failure.as_ref().is_some_and(|failed| failed.problem == Problem::Full);
                agent.overuse.is_due |= is_full != agent.overuse.was_full;
                agent.overuse.was_full = is_full;
                agent.set_failed_self_check(failure.map(|failed| failed.to_string()));
            }
        });
        if has_begun {
            self.periodic.self_checks_began.insert(temporary, Instant::now());
        }
    }

    pub(crate) fn set_failed_self_check(&mut self, failure: Option<String>) {
        let before = self.health();
        self.periodic.failed_self_check = failure;
        self.report_health_change(before);
    }

    pub(crate) fn clear_spare_folders(&mut self) {
        let temporary = self.temporary_folder().to_owned();
        let clear = move || leftovers::clear_spare_folders(&temporary);
        self.every("spare folders".into(), CLEARING_PERIOD, clear, |agent, removed| {
            for folder in removed {
                agent.log_node(&format!("removed {}, which a shepherd had left", folder.display()));
            }
        });
    }
}
