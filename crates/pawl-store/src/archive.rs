//! Reading what is not kept in memory: ended jobs, payloads and notifications.

use crate::sql::{Access, Cell, Database, sql};
use crate::{OutboxEntry, Place, Result, StoreError, body, key, kind_of};
use pawl_model::Time;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Payload};
use pawl_model::message::{Notification, Topic};
use std::sync::Arc;

pub struct Archive(pub(crate) Box<dyn Database>);

/// Reads payloads with an empty script in place of any that they have. Jobs that were submitted together often have equal
/// ones, which are decoded once.
pub struct Payloads<'a> {
    archive: &'a Archive,
    /// As it is stored, and decoded.
    last: Option<(Vec<u8>, Arc<Payload>)>,
}

impl Payloads<'_> {
    pub fn of(&mut self, number: u64) -> Result<Option<Arc<Payload>>> {
        let mut found = None;
        let last = &mut self.last;
        let query = sql!(
            "SELECT body, CAST(CASE WHEN script IS NULL THEN 0 ELSE 1 END AS BIGINT) FROM payloads WHERE number = ?1",
            number
        );
        self.archive.0.read(&query, &mut |row| {
            let stored = row[0].bytes()?;
            let has_script = row[1].number()? == 1;
            if last.as_ref().is_none_or(|(known, like)| known != stored || like.program.script.is_some() != has_script)
            {
                let mut payload: Payload = row[0].decode()?;
                payload.program.script = has_script.then(Arc::default);
                *last = Some((stored.into(), Arc::new(payload)));
            }
            found = last.as_ref().map(|(_, payload)| payload.clone());
            Ok(())
        })?;
        Ok(found)
    }
}

impl Archive {
    pub fn open(place: &Place) -> Result<Self> {
        Ok(Self(place.connect(Access::Read)?))
    }

    /// Takes the database's locks once for all the reads until the result is dropped. They see one state.
    pub fn hold(&self) -> Result<impl Drop + '_> {
        self.0.hold()
    }

    pub fn ended(&self, id: JobId) -> Result<Option<Job>> {
        let (number, element) = key(id);
        Ok(self.0.bodies(sql!("SELECT body FROM history WHERE number = ?1 AND element = ?2", number, element))?.pop())
    }

    /// The numbers of the jobs and arrays that ended at or after a time, of one owner or of all.
    pub fn ended_since(&self, since: Time, owner: Option<&str>) -> Result<Vec<u64>> {
        if owner.is_some_and(|owner| owner.is_empty() || owner.contains('\0')) {
            return Ok(Vec::new());
        }
        let query = "SELECT number FROM history WHERE ended >= ?1 AND element = -1 AND (?2 = '' OR owner = ?2)";
        self.0.rows(sql!(query, since, owner.unwrap_or_default()), |row| Ok(row[0].number()? as u64))
    }

    /// Up to `most` of an array's ended elements, from the one after `after` on.
    pub fn ended_elements(&self, after: JobId, most: u32) -> Result<Vec<Job>> {
        let query = "SELECT body FROM history WHERE number = ?1 AND element > ?2 ORDER BY element LIMIT ?3";
        self.0.bodies(sql!(query, key(after).0, key(after).1, i64::from(most)))
    }

    /// How many jobs and elements of a queue ended at or after a time. An array counts as its elements.
    pub fn count_ended(&self, queue: &str, since: Time) -> Result<u64> {
        let query = "SELECT count(*) FROM history AS job WHERE ended >= ?1 AND queue = ?2 \
            AND (element >= 0 OR NOT EXISTS (SELECT 1 FROM history WHERE number = job.number AND element >= 0))";
        Ok(self.0.number(sql!(query, since, queue))? as u64)
    }

    /// Up to `most` of a topic's outbox entries, from the one after `after` on. A damaged one does not hide the others.
    pub fn notifications(&self, topic: Topic, after: i64, most: u32) -> Result<Vec<(i64, Result<Notification>)>> {
        let query = "SELECT id, body FROM outbox WHERE is_mail = ?1 AND id > ?2 ORDER BY id LIMIT ?3";
        self.0.rows(sql!(query, kind_of(topic), after, i64::from(most)), |row| {
            let notification = row[1].decode().and_then(|entry| match entry {
                OutboxEntry::Notification(notification) => Ok(notification),
                _ => Err(StoreError::Damaged("an entry of the outbox is of the wrong kind".into())),
            });
            Ok((row[0].number()?, notification))
        })
    }

    pub fn payloads_without_scripts(&self) -> Payloads<'_> {
        Payloads { archive: self, last: None }
    }

    pub fn payload(&self, number: u64) -> Result<Option<Payload>> {
        let mut found = self.0.rows(sql!("SELECT body, script FROM payloads WHERE number = ?1", number), |row| {
            let mut payload: Payload = row[0].decode()?;
            if !matches!(row[1], Cell::Null) {
                payload.program.script = Some(Arc::new(body::unseal(row[1].bytes()?)?.to_vec().into()));
            }
            Ok(payload)
        })?;
        Ok(found.pop())
    }
}
