//! The elements of an array that are not yet jobs of their own.

use crate::Time;
use crate::index_set::IndexSet;
use crate::job::{Holds, Outcome, Stop};
use serde::{Deserialize, Serialize};

/// Each index is in exactly one place: `pending`, a live job, or the counts of ended elements.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Array {
    pub indices: IndexSet,
    /// Grouped by their holds; no group is empty.
    pub(super) pending: Vec<(Holds, IndexSet)>,
    /// Elements that have been started at least once.
    pub started: u64,
    pub running: u64,
    pub succeeded: u64,
    pub failed: u64,
    /// Ended without running to their own end.
    pub deleted: u64,
    /// Ended elements that left files on a node. They also count above.
    #[serde(default)]
    pub undelivered: u64,
    pub began: Option<Time>,
    /// Ended elements that were removed from the history. They still count above.
    pub purged: IndexSet,
    /// Set once the whole array has been told to end.
    pub stop: Option<Stop>,
}

impl Array {
    pub fn new(indices: IndexSet) -> Self {
        let pending = vec![(Holds::NONE, indices.clone())];
        Self {
            indices,
            pending,
            started: 0,
            running: 0,
            succeeded: 0,
            failed: 0,
            deleted: 0,
            undelivered: 0,
            began: None,
            purged: IndexSet::default(),
            stop: None,
        }
    }

    /// The elements that can still be listed and named.
    pub fn shown(&self) -> IndexSet {
        let mut shown = self.indices.clone();
        shown.take(&self.purged);
        shown
    }

    /// How many ranges it takes to write down its sets of indices.
    pub fn span_count(&self) -> usize {
        let pending = self.pending.iter().map(|(_, indices)| indices);
        pending.chain([&self.indices, &self.purged]).map(IndexSet::span_count).sum()
    }

    pub fn ended(&self) -> u64 {
        self.succeeded + self.failed + self.deleted
    }

    pub fn is_over(&self) -> bool {
        self.ended() == self.indices.len()
    }

    /// Of an array that is over.
    pub fn outcome(&self) -> Outcome {
        match &self.stop {
            Some(Stop::Abort(reason)) => Outcome::Aborted(reason.clone()),
            _ if self.started == 0 => Outcome::Deleted,
            _ if self.deleted > 0 => Outcome::Exited(2),
            _ => Outcome::Exited(i32::from(self.failed > 0)),
        }
    }

    pub fn pending_count(&self) -> u64 {
        self.pending.iter().map(|(_, indices)| indices.len()).sum()
    }

    pub fn pending(&self) -> IndexSet {
        let mut all = IndexSet::default();
        for (_, indices) in &self.pending {
            all.add(indices);
        }
        all
    }

    /// Those of the chosen elements that are pending.
    pub fn pending_among(&self, chosen: &IndexSet) -> IndexSet {
        let mut found = IndexSet::default();
        for (_, indices) in &self.pending {
            found.add(&indices.clone().take(chosen));
        }
        found
    }

    /// The pending elements without a hold.
    pub fn ready(&self) -> Option<&IndexSet> {
        self.pending.iter().find(|(holds, _)| holds.is_empty()).map(|(_, indices)| indices)
    }

    /// The holds of a pending element.
    pub fn holds(&self, index: u32) -> Option<Holds> {
        self.pending.iter().find(|(_, indices)| indices.contains(index)).map(|(holds, _)| *holds)
    }

    /// Takes the chosen elements, or all, out of the pending ones.
    pub fn take(&mut self, chosen: Option<&IndexSet>) -> Vec<(Holds, IndexSet)> {
        let Some(chosen) = chosen else { return std::mem::take(&mut self.pending) };
        let mut taken: Vec<_> =
            self.pending.iter_mut().map(|(holds, indices)| (*holds, indices.take(chosen))).collect();
        taken.retain(|(_, indices)| !indices.is_empty());
        self.pending.retain(|(_, indices)| !indices.is_empty());
        taken
    }

    pub fn change_holds(&mut self, chosen: Option<&IndexSet>, change: impl Fn(Holds) -> Holds) {
        for (holds, moved) in self.take(chosen) {
            let holds = change(holds);
            match self.pending.iter_mut().find(|(known, _)| *known == holds) {
                Some((_, indices)) => indices.add(&moved),
                None => self.pending.push((holds, moved)),
            }
        }
    }
}
