//! What the journal says has been done to a backup's jobs since it was taken.

use super::accounting_log::each_line_since;
use pawl_model::Time;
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
    /// The entries after a commit that was made at about `since`.
    pub fn read(folder: &Path, since: Time, commit: CommitPosition) -> std::io::Result<Self> {
        let mut commits = BTreeMap::new();
        let mut has_gap = false;
        each_line_since(folder, since, |line| match JournalLine::parse(line) {
            Some(line) if line.is_after(commit) => {
                commits.insert(line.rank(), line.entries);
            }
            Some(_) => {}
            None => has_gap = true,
        })?;
        Ok(Self { entries: commits.into_values().flatten().collect(), has_gap })
    }
}
