//! A user who has too much in one of a node's disks, or in its memory.

use crate::Name;
use serde::{Deserialize, Serialize};

/// It is close to full, and the user has over half of what is in it. The node takes no jobs of that user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overuse {
    pub user: Name,
    /// The folders, or the kinds of shared memory.
    pub places: Vec<String>,
    pub bytes: u64,
    /// Set if it is inodes that run short.
    pub files: Option<u64>,
    /// It is full. No node takes that user's jobs.
    pub has_filled: bool,
}

impl std::fmt::Display for Overuse {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let user = &self.user;
        let amount = match self.files {
            Some(files) => format!("{files} files"),
            None => format!("{}mb", self.bytes.div_ceil(1 << 20)),
        };
        let places = self.places.join(" and ");
        if self.has_filled {
            write!(f, "{user} has filled it with {amount} in {places}, so that user's jobs start on no node")
        } else {
            write!(f, "it takes no jobs of {user}, who has left {amount} in {places}, which is more than is free")
        }
    }
}
