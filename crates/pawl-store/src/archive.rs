//! Reading what is not kept in memory: ended jobs and payloads.

use crate::{Result, bodies, key};
use pawl_model::id::JobId;
use pawl_model::job::{Job, Payload};
use pawl_model::{Bytes, Time};
use rusqlite::{Connection, OpenFlags};
use std::path::Path;

pub struct Archive(Connection);

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?))
    }

    /// Takes the database's locks once for all the reads until the result is dropped. They see one state.
    pub fn hold(&self) -> Result<impl Drop + '_> {
        Ok(self.0.unchecked_transaction()?)
    }

    pub fn ended(&self, id: JobId) -> Result<Option<Job>> {
        Ok(bodies(&self.0, "SELECT body FROM history WHERE number = ? AND element = ?", key(id))?.pop())
    }

    /// The numbers of the jobs and arrays that ended at or after a time, of one owner or of all.
    pub fn ended_since(&self, since: Time, owner: Option<&str>) -> Result<Vec<u64>> {
        let query = "SELECT number FROM history INDEXED BY history_by_end \
            WHERE ended >= ?1 AND element = -1 AND (?2 IS NULL OR owner = ?2)";
        let mut statement = self.0.prepare_cached(query)?;
        let numbers = statement.query_map((since, owner), |row| row.get::<_, i64>(0).map(|number| number as u64))?;
        Ok(numbers.collect::<rusqlite::Result<_>>()?)
    }

    /// Up to `most` of an array's ended elements, from the one after `after` on.
    pub fn ended_elements(&self, after: JobId, most: u32) -> Result<Vec<Job>> {
        let (number, element) = key(after);
        bodies(
            &self.0,
            "SELECT body FROM history WHERE number = ? AND element > ? ORDER BY element LIMIT ?",
            (number, element, most),
        )
    }

    /// How many jobs and elements of a queue ended at or after a time. An array counts as its elements.
    pub fn count_ended(&self, queue: &str, since: Time) -> Result<u64> {
        let query = "SELECT count(*) FROM history AS job INDEXED BY history_by_end WHERE ended >= ? AND queue = ? \
            AND (element >= 0 OR NOT EXISTS (SELECT 1 FROM history WHERE number = job.number AND element >= 0))";
        Ok(self.0.prepare_cached(query)?.query_row((since, queue), |row| row.get::<_, i64>(0))? as u64)
    }

    pub fn payload_without_script(&self, number: u64) -> Result<Option<Payload>> {
        Ok(bodies(&self.0, "SELECT body FROM payloads WHERE number = ?", [number as i64])?.pop())
    }

    pub fn payload(&self, number: u64) -> Result<Option<Payload>> {
        let mut statement = self.0.prepare_cached("SELECT body, script FROM payloads WHERE number = ?")?;
        let mut rows = statement.query([number as i64])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let mut payload: Payload = rmp_serde::from_slice(&row.get::<_, Vec<u8>>(0)?)?;
        payload.program.script = row.get::<_, Option<Vec<u8>>>(1)?.map(Bytes::from);
        Ok(Some(payload))
    }
}
