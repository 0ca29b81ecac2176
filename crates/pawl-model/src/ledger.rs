//! What the scheduler remembers of the past: who has used how much, and how long their jobs ran.

use crate::job::Job;
use crate::limit::Party;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

/// Usage is kept for each combination, so that the hierarchy of shares can be changed at any time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Payer {
    pub user: Name,
    pub group: Name,
    pub account: Name,
    pub project: Name,
}

impl Payer {
    pub fn of(job: &Job) -> Self {
        let text = |name| job.settings.get(name).and_then(|value| value.as_text()).cloned();
        static USUAL: std::sync::LazyLock<Name> = std::sync::LazyLock::new(|| crate::job::DEFAULT_PROJECT.into());
        Self {
            user: job.owner.user.clone(),
            group: job.group.clone(),
            account: text("Account_Name").unwrap_or_default(),
            project: text("project").unwrap_or_else(|| USUAL.clone()),
        }
    }

    pub fn member(&self, party: Party) -> &Name {
        match party {
            Party::Everyone | Party::User => &self.user,
            Party::Group => &self.group,
            Party::Account => &self.account,
            Party::Project => &self.project,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    /// As of `at`, with its decay.
    pub usage: f64,
    pub at: Time,
    /// What its running jobs add each second, in thousandths.
    pub rate: u64,
}

impl Balance {
    /// `decay` is the share of usage that fades in a second.
    pub fn usage_at(&self, now: Time, decay: f64) -> f64 {
        let (seconds, rate) = (now.saturating_sub(self.at).max(0) as f64, self.rate as f64 / 1000.0);
        let faded = -libm::expm1(-decay * seconds);
        self.usage * (1.0 - faded) + rate * if decay > 0.0 { faded / decay } else { seconds }
    }
}

/// An ended job: its run time, its walltime or zero, and its CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Past(pub u64, pub u64, pub u64);
