//! The durable state, in SQLite: one writer, and any number of readers of the history.

mod archive;
mod writer;

pub use archive::Archive;
pub use writer::Store;

use pawl_model::id::JobId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The stored format, kept as the database's `user_version`.
pub const FORMAT: i32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database has format {0}, and this Pawl reads format {FORMAT}: use a newer Pawl")]
    Newer(i32),
    #[error("the file is some other program's database")]
    Foreign,
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error("a record cannot be read: {0}")]
    Damaged(#[from] rmp_serde::decode::Error),
    #[error("a record cannot be written: {0}")]
    Unwritable(#[from] rmp_serde::encode::Error),
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// Something that must leave the server because of a change, stored with that change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Letter {
    Accounting { file: String, line: String },
    Mail { from: String, to: Vec<String>, text: String },
}

/// A job's key. A whole job has index -1, which sorts before its elements.
fn key(id: JobId) -> (i64, i64) {
    (id.number.min(i64::MAX as u64) as i64, id.index.map_or(-1, i64::from))
}

fn bodies<T: DeserializeOwned>(
    database: &rusqlite::Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<T>> {
    let mut found = Vec::new();
    each_body(database, query, parameters, |body| found.push(body)).map(|()| found)
}

fn each_body<T: DeserializeOwned>(
    database: &rusqlite::Connection,
    query: &str,
    parameters: impl rusqlite::Params,
    mut take: impl FnMut(T),
) -> Result<()> {
    let mut statement = database.prepare_cached(query)?;
    let mut rows = statement.query(parameters)?;
    while let Some(row) = rows.next()? {
        take(rmp_serde::from_slice(row.get_ref(0)?.as_blob().map_err(rusqlite::Error::from)?)?);
    }
    Ok(())
}
