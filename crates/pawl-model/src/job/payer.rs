//! Who is charged for a job.

use crate::Name;
use crate::value::Entity;
use serde::{Deserialize, Serialize};

/// Usage is kept for each combination, so that the fair share tree can be changed at any time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Payer {
    pub user: Name,
    pub group: Name,
    /// Empty if the job names none.
    pub account: Name,
    pub project: Name,
}

impl Payer {
    pub fn member(&self, entity: Entity) -> &Name {
        match entity {
            Entity::Everyone | Entity::User => &self.user,
            Entity::Group => &self.group,
            Entity::Account => &self.account,
            Entity::Project => &self.project,
        }
    }
}
