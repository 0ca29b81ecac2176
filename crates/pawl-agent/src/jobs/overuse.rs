//! Telling the server which users have too much in the node's disks or in its memory.

use crate::state::Agent;
use pawl_host::account::Account;
use pawl_model::message::Report;
use pawl_model::node::Overuse;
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
        let running = Vec::from_iter(self.runs.0.values().map(|run| disk_use::folder_prefix(&run.own.full_id)));
        let name_of = |uid| Account::by_uid(uid).ok().map(|account| account.name.into());
        let count = move || disk_use::overuse(&spool, &temporary, &running, name_of);
        let pause = if self.overuse.is_due { Duration::ZERO } else { self.overuse.pause };
        let began = Instant::now();
        let has_begun = self.every(name, pause, count, move |agent, found| {
            agent.overuse.pause = (began.elapsed() * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            agent.set_overuse_of_disks(found, began);
        });
        self.overuse.is_due &= !has_begun;
    }

    /// From a shepherd, before the end of a job whose owner has filled a disk.
    pub(crate) fn on_disk_filled(&mut self, mut found: Vec<Overuse>) {
        let mut others = self.overuse.of_disks.clone();
        others.retain(|known| found.iter().all(|new| new.user != known.user));
        found.append(&mut others);
        self.set_overuse_of_disks(found, Instant::now());
        self.overuse.is_due = true;
    }

    fn set_overuse_of_disks(&mut self, found: Vec<Overuse>, as_of: Instant) {
        if self.overuse.counted.is_none_or(|counted| counted <= as_of) {
            self.overuse.counted = Some(as_of);
            self.overuse.of_disks = found;
            self.report_overuse();
        }
    }

    /// Until the first count, the server goes by what an earlier agent has told it.
    fn report_overuse(&mut self) {
        if self.overuse.counted.is_none() {
            return;
        }
        let all = [self.overuse.of_disks.clone(), self.machine.overuse_of_memory()].concat();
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
