//! Who is charged for a job.

use crate::Name;
use crate::job::Job;
use crate::value::Party;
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
