//! The seconds from SIGTERM to SIGKILL.

use super::Job;
use crate::attribute::{QueueKey, ServerKey};
use crate::site::{Queue, Server};

/// No dialect's default is longer, whatever a client says that its own is.
const LONGEST_DEFAULT: u8 = 10;
/// A longer setting counts as this, so that it can be added to a date.
const LONGEST: u64 = u32::MAX as u64;

impl Job {
    /// The queue's setting, else the server's, else the default of the job's dialect.
    pub fn site_kill_delay(&self, queue: Option<&Queue>, server: &Server) -> u64 {
        let of_queue = queue.and_then(|queue| queue.settings.get(QueueKey::KILL_DELAY));
        let chosen = of_queue.or(server.settings.get(ServerKey::KILL_DELAY));
        chosen.unwrap_or(self.conventions.delete_grace.min(LONGEST_DEFAULT).into()).min(LONGEST)
    }

    /// A job can only shorten the site's.
    pub fn kill_delay_at_limit(&self, queue: Option<&Queue>, server: &Server) -> u64 {
        self.site_kill_delay(queue, server).min(self.spec.execution.kill_delay.unwrap_or(u64::MAX))
    }
}
