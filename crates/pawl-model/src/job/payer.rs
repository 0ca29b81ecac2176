//! Who is charged for a job.

use crate::Name;
use crate::value::Party;
use serde::{Deserialize, Serialize};

/// Usage is kept for each combination, so that the hierarchy of shares can be changed at any time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Payer {
    pub user: Name,
    pub group: Name,
    /// Empty if the job names none.
    pub account: Name,
    pub project: Name,
}

impl Payer {
    pub fn member(&self, party: Party) -> &Name {
        match party {
            Party::Everyone | Party::User => &self.user,
            Party::Group => &self.group,
            Party::Account => &self.account,
            Party::Project => &self.project,
        }
    }
}
