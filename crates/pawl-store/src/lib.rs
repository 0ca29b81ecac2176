//! The durable state, in SQLite or PostgreSQL: one writer under a lease, and any number of readers of the history.

mod amendments;
mod archive;
mod attachments;
mod body;
mod changes;
mod copy;
mod digests;
mod expiry;
mod format;
mod heads;
mod journal;
mod live;
mod postgres;
mod search;
mod sql;
mod sqlite;
mod writer;

pub use archive::{Archive, Payloads};
pub use attachments::Attachment;
pub use format::{FORMAT, Migration};
pub use heads::{HeadRegistry, Lease};
pub use journal::JournalLine;
pub use writer::{CommitPosition, Store};

use pawl_model::id::JobId;
use pawl_model::message::{Notification, Topic};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database has format {0}, and this Pawl reads format {FORMAT}: use a newer Pawl")]
    Newer(i64),
    #[error("the database has format {0}; the server of this Pawl converts it when it starts")]
    Older(i64),
    #[error("the file is some other program's database")]
    Foreign,
    #[error("it holds no cluster")]
    Empty,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("another server has taken the lead")]
    Deposed,
    #[error("the address is unusable: {0}")]
    BadAddress(String),
    #[error("its disk is full")]
    Full,
    /// It may work when tried again.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// Where the state is kept.
#[derive(Clone, PartialEq, Eq)]
pub enum Place {
    File(PathBuf),
    /// A connection string, which may hold a password.
    Postgres(String),
}

impl Place {
    /// An address as it is typed for `psql`, which takes its defaults from this process's environment.
    pub fn postgres_as_typed(address: &str) -> Result<Self> {
        postgres::self_contained(address, |name| std::env::var(name).ok().filter(|value| !value.is_empty()))
            .map(Self::Postgres)
    }

    /// An address with the meaning that it had for Pawl 0.1.0, if it had any.
    pub fn postgres_from_1(address: &str) -> Self {
        Self::Postgres(postgres::from_1::convert(address).unwrap_or_else(|| address.into()))
    }

    fn connect(&self, access: sql::Access) -> Result<Box<dyn sql::Database>> {
        Ok(match self {
            Self::File(path) => Box::new(sqlite::open(path, access)?),
            Self::Postgres(address) => Box::new(postgres::open(address)?),
        })
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(address) => f.write_str(&postgres::without_secrets(address)),
        }
    }
}

/// Something that must leave the server because of a change, stored with that change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutboxEntry {
    Accounting { file: String, lines: String },
    Journal { file: String, lines: String },
    Mail { from: String, to: Vec<String>, text: String },
    Notification(Notification),
}

impl OutboxEntry {
    /// For the column `is_mail`, which has its name from the first two kinds.
    fn kind(&self) -> i64 {
        match self {
            Self::Accounting { .. } | Self::Journal { .. } => 0,
            Self::Mail { .. } => 1,
            Self::Notification(notification) => kind_of(notification.topic()),
        }
    }
}

fn kind_of(topic: Topic) -> i64 {
    2 + topic as i64
}

/// What the database keeps for the server beside the core's state.
#[derive(Clone, Copy)]
pub enum Note {
    /// The cluster's secret key.
    Authority,
    /// Where the cluster has gone from this database.
    Moved,
    /// When this copy was taken, if it is a backup.
    Taken,
    /// A head has found that this database has lost commits. It holds the next job number as that head knew it.
    Stale,
}

impl Note {
    fn kind(self) -> &'static str {
        ["authority", "moved", "taken", "stale"][self as usize]
    }
}

/// A job's key. A whole job has index -1, which sorts before its elements.
fn key(id: JobId) -> (i64, i64) {
    (id.number.min(i64::MAX as u64) as i64, id.index.map_or(-1, i64::from))
}
