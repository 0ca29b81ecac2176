//! Telling the server who holds the memory that has outlived its jobs.

use crate::state::Agent;
use pawl_model::message::Report;
use pawl_model::node::HeldMemory;
use pawl_protocol::Node;
use pawl_shepherd::shared_memory::left_files;
use std::time::{Duration, Instant};

const SHORTEST_PERIOD: Duration = Duration::from_secs(2);
const LONGEST_PERIOD: Duration = Duration::from_secs(300);
/// A search is followed by a pause of so many times its length.
const PAUSE_FACTOR: u32 = 100;

impl Agent {
    /// Called once a second.
    pub(crate) fn review_left_memory(&mut self) {
        if self.machine.memory.left_behind == 0 {
            self.memory.review_pause = Duration::ZERO;
            return self.set_holders(Vec::new());
        }
        let Ok(all) = self.machine.cgroups.clone() else { return };
        let began = Instant::now();
        let period = self.memory.review_pause.clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        self.every(
            "left memory".into(),
            period,
            move || left_files::holders(&all),
            move |agent, holders| {
                agent.memory.review_pause = began.elapsed() * PAUSE_FACTOR;
                agent.set_holders(holders);
            },
        );
    }

    fn set_holders(&mut self, holders: Vec<HeldMemory>) {
        if holders == self.machine.held_memory {
            return;
        }
        if !holders.is_empty() {
            self.log_node(&format!("jobs that have ended left {}", HeldMemory::list(&holders)));
        }
        self.machine.held_memory = holders;
        self.tell(Report::Facts(self.machine.facts(&self.name)));
    }
}
