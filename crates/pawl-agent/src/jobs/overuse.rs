//! Telling the server which users have too much in the node's disks or in its memory.

use crate::state::Agent;
use pawl_host::account::Account;
use pawl_model::message::Report;
use pawl_protocol::Node;
use pawl_shepherd::disk_use;
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A count is followed by a pause of so many times its length.
const PAUSE_FACTOR: u32 = 100;

impl Agent {
    /// Called once a second. An agent that is not root runs only its own account's jobs, and so has nobody to protect.
    pub(crate) fn review_overuse(&mut self) {
        if !self.handle.settings.runs_jobs || !nix::unistd::geteuid().is_root() {
            return;
        }
        self.report_overuse();
        let spool = self.folder.runs();
        let temporary = self.temporary_folder().to_owned();
        let name = format!("overuse of {}", temporary.display());
        let name_of = |uid| Account::by_uid(uid).ok().map(|account| account.name.into());
        let count = move || disk_use::overuse(&spool, &temporary, name_of);
        let pause = if self.overuse.is_due { Duration::ZERO } else { self.overuse.pause };
        let began = Instant::now();
        let has_begun = self.every(name, pause, count, move |agent, found| {
            agent.overuse.pause = (began.elapsed() * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            agent.overuse.of_disks = Some(found);
            agent.report_overuse();
        });
        self.overuse.is_due &= !has_begun;
    }

    /// Until the first count, the server goes by what an earlier agent has told it.
    fn report_overuse(&mut self) {
        let Some(mut all) = self.overuse.of_disks.clone() else { return };
        all.extend(self.machine.overuse_of_memory());
        if self.overuse.reported.as_ref() == Some(&all) {
            return;
        }
        let before = self.overuse.reported.replace(all.clone()).unwrap_or_default();
        for new in &all {
            if !before.iter().any(|old| old.user == new.user && old.has_filled == new.has_filled) {
                self.log_node(&new.to_string());
            }
        }
        self.tell(Report::Overuse(all));
    }
}
