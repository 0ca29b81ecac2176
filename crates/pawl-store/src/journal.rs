//! The lines of the journal, which each head keeps in files beside the accounting log.

use crate::body::{decode, encode};
use crate::{CommitPosition, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use pawl_model::message::JournalEntry;
use serde::{Deserialize, Serialize};

/// The entries of one commit.
#[derive(Serialize, Deserialize)]
pub struct JournalLine {
    epoch: u64,
    count: u64,
    pub entries: Vec<JournalEntry>,
}

impl JournalLine {
    pub(crate) fn new(epoch: u64, count: u64, entries: Vec<JournalEntry>) -> Self {
        Self { epoch, count, entries }
    }

    /// Lines sort by this in the order of their commits.
    pub fn rank(&self) -> (u64, u64) {
        (self.epoch, self.count)
    }

    pub fn is_after(&self, position: CommitPosition) -> bool {
        self.rank() > (position.in_epoch, position.count)
    }

    pub fn text(&self) -> Result<String> {
        Ok(BASE64_STANDARD.encode(encode(self)?) + "\n")
    }

    /// None if it is damaged.
    pub fn parse(line: &[u8]) -> Option<Self> {
        decode(&BASE64_STANDARD.decode(line).ok()?).ok()
    }
}
