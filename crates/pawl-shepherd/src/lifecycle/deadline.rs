//! How long a job may still go on: by its walltime, by the server's deadline, and with the kill delay after either.

use super::shepherd::{LONGEST_FREE_START, Shepherd};
use crate::usage::Overrun;
use pawl_model::job::{ExceededLimit, Outcome};
use std::time::{Duration, Instant};

/// For a run that Pawl 0.1 recorded with no delay.
const DELAY_OF_FORMAT_1: u64 = 1;

#[derive(Default)]
pub struct Deadline {
    /// When the job's time is over, whatever its walltime, as at the end of its reservation.
    of_server: Option<Instant>,
    /// Set at the latest when the script ends. The walltime stands from then on, while the job's other processes may run.
    last_moment: Option<Instant>,
}

impl Deadline {
    pub fn set(&mut self, seconds: u64) {
        self.of_server = Instant::now().checked_add(Duration::from_secs(seconds));
    }

    /// No kill delay follows this, and no later order puts it off.
    pub fn end_within(&mut self, time: Duration) {
        self.last_moment = Instant::now().checked_add(time.min(time_until(self.last_moment)));
    }
}

fn time_until(moment: Option<Instant>) -> Duration {
    moment.map_or(Duration::MAX, |moment| moment.saturating_duration_since(Instant::now()))
}

impl Shepherd<'_> {
    pub fn delay_at_limit(&self) -> Duration {
        Duration::from_secs(self.spec.launch.kill_delay.unwrap_or(DELAY_OF_FORMAT_1))
    }

    /// How long the job may go on from now before its time and the delay at that limit are both used up.
    pub fn longest_life(&self) -> Duration {
        let delay = self.delay_at_limit();
        let walltime = self.spec.launch.limits.walltime.map_or(Duration::MAX, Duration::from_secs);
        let by_walltime = walltime.saturating_add(delay).saturating_sub(self.meter.walltime());
        let by_server = time_until(self.deadline.of_server.and_then(|end| end.checked_add(delay)));
        by_walltime.min(by_server).min(time_until(self.deadline.last_moment))
    }

    /// At the end of the script.
    pub fn stop_clock_for_good(&mut self) {
        self.meter.run_clock(false);
        self.deadline.end_within(self.longest_life());
    }

    /// The limit or the deadline that the job has passed.
    pub fn overrun(&self) -> Option<Overrun> {
        if time_until(self.deadline.of_server).is_zero() {
            let why = "its reservation ended";
            return Some(Overrun::new(Outcome::Aborted(why.into()), why));
        }
        let launch = &self.spec.launch;
        if !launch.is_first_node()
            && is_sister_overdue(self.meter.walltime(), launch.limits.walltime, self.delay_at_limit())
        {
            let why = "its walltime is over, and its first node has not ended it";
            return Some(Overrun::new(Outcome::Exceeded(ExceededLimit::Walltime), why));
        }
        self.meter.overrun(self.spec)
    }
}

/// The first node ends a job at its walltime, so this is for when that node or the server is down. A sister's clock is
/// ahead by the start of the slowest sister, and then by that of the first node.
fn is_sister_overdue(run_for: Duration, walltime: Option<u64>, delay: Duration) -> bool {
    walltime.is_some_and(|most| run_for.saturating_sub(2 * LONGEST_FREE_START + delay).as_secs() > most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sister_ends_by_itself_only_after_the_script_must_have() {
        let is_overdue =
            |seconds, walltime| is_sister_overdue(Duration::from_secs(seconds), walltime, Duration::from_secs(10));
        assert!(!is_overdue(7270, Some(60)));
        assert!(is_overdue(7271, Some(60)));
        assert!(!is_overdue(u64::MAX, None));
    }
}
