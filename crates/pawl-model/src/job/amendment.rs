//! A new version of a job, told by how its dependencies and its sets of indices differ from those of the one before.

use super::{Array, Dependencies, Dependency, Holds, Job};
use crate::id::JobId;
use crate::index_set::{IndexChanges, IndexSet};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Amendment {
    /// Without dependencies, and with empty sets.
    rest: Job,
    /// Those that are new or changed, by ascending position.
    dependencies: Vec<(usize, Dependency)>,
    pending: Vec<(Holds, IndexChanges)>,
    purged: IndexChanges,
}

fn pending_with(array: &Array, holds: Holds) -> IndexSet {
    array.pending.iter().find(|(own, _)| *own == holds).map(|(_, indices)| indices.clone()).unwrap_or_default()
}

impl Amendment {
    /// None if the new version has fewer dependencies, or other elements.
    pub fn between(old: &Job, new: &Job) -> Option<Self> {
        let [old_indices, new_indices] = [old, new].map(|job| job.array.as_ref().map(|array| &array.indices));
        if old_indices != new_indices {
            return None;
        }
        let changed = old.dependencies.differences(&new.dependencies).into_iter();
        let changed = changed.map(|position| Some((position, new.dependencies.get(position)?.clone())));
        let mut amendment = Self {
            dependencies: changed.collect::<Option<_>>()?,
            rest: Job { dependencies: Dependencies::default(), ..new.clone() },
            pending: Vec::new(),
            purged: IndexChanges::default(),
        };
        if let (Some(old), Some(array)) = (&old.array, &mut amendment.rest.array) {
            array.indices = IndexSet::default();
            amendment.purged = std::mem::take(&mut array.purged).changes_since(&old.purged);
            for (holds, indices) in array.take(None) {
                amendment.pending.push((holds, indices.changes_since(&pending_with(old, holds))));
            }
        }
        Some(amendment)
    }

    pub fn job(&self) -> JobId {
        self.rest.id
    }

    pub fn apply(self, old: Job) -> Job {
        let mut job = Job { dependencies: old.dependencies, ..self.rest };
        for (position, dependency) in self.dependencies {
            job.dependencies.set(position, dependency);
        }
        if let (Some(old), Some(array)) = (old.array, &mut job.array) {
            for (holds, changes) in self.pending {
                array.pending.push((holds, pending_with(&old, holds).with_changes(&changes)));
            }
            array.indices = old.indices.clone();
            array.purged = old.purged.clone().with_changes(&self.purged);
        }
        job
    }
}
