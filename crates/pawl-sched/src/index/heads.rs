//! The subqueues of one queue and QoS in the order of their first jobs, so that a pass can stop after the first few.

use super::{QueuePosition, Subqueue};
use imbl::OrdMap;
use pawl_model::Name;
use std::ops::Bound;
use std::sync::Arc;

/// A subqueue, with the [age](QueuePosition::age) of its first job.
#[derive(Clone)]
pub(crate) struct Head {
    pub age: QueuePosition,
    pub subqueue: Arc<Subqueue>,
}

/// An owner is a user with a group. One has several subqueues if the jobs differ in account or project.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Heads {
    /// The first subqueue of each owner.
    of_owners: OrdMap<QueuePosition, Arc<Subqueue>>,
    by_owner: OrdMap<(Name, Name, QueuePosition), Arc<Subqueue>>,
}

fn key(subqueue: &Subqueue, age: &QueuePosition) -> (Name, Name, QueuePosition) {
    (subqueue.payer.user.clone(), subqueue.payer.group.clone(), age.clone())
}

impl Heads {
    pub fn is_empty(&self) -> bool {
        self.by_owner.is_empty()
    }

    pub fn owners(&self) -> usize {
        self.of_owners.len()
    }

    /// After the first job of a subqueue has changed. None is for a subqueue that was or is empty.
    pub fn replace(&mut self, subqueue: &Arc<Subqueue>, old: Option<&QueuePosition>, new: Option<&QueuePosition>) {
        if let Some(first) = self.of_same_owner(subqueue, None) {
            self.of_owners.remove(&first.age);
        }
        if let Some(age) = old {
            self.by_owner.remove(&key(subqueue, age));
        }
        if let Some(age) = new {
            self.by_owner.insert(key(subqueue, age), subqueue.clone());
        }
        if let Some(first) = self.of_same_owner(subqueue, None) {
            self.of_owners.insert(first.age, first.subqueue);
        }
    }

    /// The first subqueue of the next owner.
    pub fn of_next_owner(&self, after: Option<QueuePosition>) -> Option<Head> {
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        let (age, subqueue) = self.of_owners.range((from, Bound::Unbounded)).next()?;
        Some(Head { age: age.clone(), subqueue: subqueue.clone() })
    }

    /// The next subqueue of this one's owner.
    pub fn of_same_owner(&self, known: &Subqueue, after: Option<&QueuePosition>) -> Option<Head> {
        let from = match after {
            Some(age) => Bound::Excluded(key(known, age)),
            None => Bound::Included(key(known, &QueuePosition::FIRST)),
        };
        let ((user, group, age), subqueue) = self.by_owner.range((from, Bound::Unbounded)).next()?;
        (*user == known.payer.user && *group == known.payer.group)
            .then(|| Head { age: age.clone(), subqueue: subqueue.clone() })
    }
}
