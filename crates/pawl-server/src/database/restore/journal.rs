//! What the journal says has been done to a backup's jobs, nodes and reservations since it was taken.

use super::accounting_log::each_line_since;
use pawl_model::Time;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::JournalEntry;
use pawl_store::{CommitPosition, JournalLine};
use std::collections::BTreeMap;
use std::path::Path;

pub struct Journal {
    /// In the order in which they were committed.
    pub entries: Vec<JournalEntry>,
    /// Some entries may be missing.
    pub has_gap: bool,
}

impl Journal {
    /// The entries after a commit that was made at about `since`, without those of other jobs than `live`.
    pub fn read(
        folder: &Path,
        since: Time,
        commit: CommitPosition,
        live: &BTreeMap<JobId, Job>,
    ) -> std::io::Result<Self> {
        let is_wanted = |entry: &JournalEntry| match entry {
            JournalEntry::Job(id, _) => live.contains_key(&id.parent()),
            JournalEntry::Node(..) | JournalEntry::Reservation(..) => true,
        };
        let mut commits = BTreeMap::new();
        let mut has_gap = false;
        each_line_since(folder, since, |line| match JournalLine::parse(line) {
            Some(line) if line.is_after(commit) => {
                let rank = line.rank();
                let mut entries = line.entries;
                entries.retain(is_wanted);
                entries.shrink_to_fit();
                commits.insert(rank, entries);
            }
            Some(_) => {}
            None => has_gap = true,
        })?;
        Ok(Self { entries: commits.into_values().flatten().collect(), has_gap })
    }
}
