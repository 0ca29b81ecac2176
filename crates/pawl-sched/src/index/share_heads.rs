//! The subqueues of one queue and QoS along the fair share tree, so that a pass can stop after the members that have
//! used least.

use super::{QueuePosition, Subqueue, UsageRank};
use crate::policy::MOST_KEYS;
use imbl::OrdMap;
use pawl_model::Name;
use std::cmp::Reverse;
use std::ops::Bound;
use std::sync::Arc;

/// The place of a member among its siblings, or of a subqueue among those of a member at the lowest level.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SharePosition {
    /// The members above it.
    pub parents: Vec<Name>,
    system_priority: Reverse<i32>,
    pub usage: UsageRank,
    /// Of the first job of its first subqueue.
    pub age: QueuePosition,
}

impl SharePosition {
    fn new(parents: &[Name], usage: UsageRank, age: &QueuePosition) -> Self {
        Self { parents: parents.to_vec(), system_priority: age.system_priority, usage, age: age.clone() }
    }
}

/// With its first subqueue.
pub(crate) type ShareHead = (SharePosition, Arc<Subqueue>);
type UsageRanks = [UsageRank; MOST_KEYS];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ShareHeads(OrdMap<SharePosition, Arc<Subqueue>>);

impl ShareHeads {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn next_under(&self, parents: &[Name], from: Bound<SharePosition>) -> Option<ShareHead> {
        let (position, subqueue) = self.0.range((from, Bound::Unbounded)).next()?;
        (position.parents == parents).then(|| (position.clone(), subqueue.clone()))
    }

    pub fn first_under(&self, parents: &[Name]) -> Option<ShareHead> {
        self.next_under(parents, Bound::Included(SharePosition::new(parents, UsageRank::MIN, &QueuePosition::FIRST)))
    }

    pub fn next_sibling(&self, of: &SharePosition) -> Option<ShareHead> {
        self.next_under(&of.parents, Bound::Excluded(of.clone()))
    }

    /// The entry of one member on the path, as those below it make it.
    fn of_member(&self, path: &[Name], level: usize, ranks: &UsageRanks) -> Option<ShareHead> {
        let (first, subqueue) = self.first_under(&path[..=level])?;
        Some((SharePosition::new(&path[..level], ranks[level], &first.age), subqueue))
    }

    fn remove_members(&mut self, path: &[Name], ranks: &UsageRanks) {
        for level in 0..path.len() {
            let Some((position, _)) = self.of_member(path, level, ranks) else { break };
            self.0.remove(&position);
        }
    }

    fn add_members(&mut self, path: &[Name], ranks: &UsageRanks) {
        for level in (0..path.len()).rev() {
            if let Some((position, subqueue)) = self.of_member(path, level, ranks) {
                self.0.insert(position, subqueue);
            }
        }
    }

    /// After the first job of a subqueue has changed. None is for a subqueue that was or is empty.
    pub fn replace(
        &mut self,
        subqueue: &Arc<Subqueue>,
        path: &[Name],
        ranks: &UsageRanks,
        old: Option<&QueuePosition>,
        new: Option<&QueuePosition>,
    ) {
        self.remove_members(path, ranks);
        if let Some(age) = old {
            self.0.remove(&SharePosition::new(path, 0, age));
        }
        if let Some(age) = new {
            self.0.insert(SharePosition::new(path, 0, age), subqueue.clone());
        }
        self.add_members(path, ranks);
    }

    /// After the usage of the members on a path has changed.
    pub fn rerank(&mut self, path: &[Name], old: &UsageRanks, new: &UsageRanks) {
        self.remove_members(path, old);
        self.add_members(path, new);
    }
}
