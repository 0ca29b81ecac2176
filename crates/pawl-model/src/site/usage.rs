//! What the scheduler remembers of the past: who has used how much, and how long their jobs ran.

use crate::Time;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    /// As of `at`, with its decay.
    pub usage: f64,
    pub at: Time,
    /// What its running jobs add each second, in thousandths.
    pub rate: u64,
}

impl Balance {
    /// `decay` is the fraction of usage that decays in a second.
    pub fn usage_at(&self, now: Time, decay: f64) -> f64 {
        let seconds = now.saturating_sub(self.at).max(0) as f64;
        let rate = self.rate as f64 / 1000.0;
        let faded = -libm::expm1(-decay * seconds);
        self.usage * (1.0 - faded) + rate * if decay > 0.0 { faded / decay } else { seconds }
    }
}

/// An ended job. Times are in seconds. The fields are also read by position, so their order is part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastRun {
    pub run_time: u64,
    /// Zero if it asked for none.
    pub walltime: u64,
    pub cpus: u64,
}
