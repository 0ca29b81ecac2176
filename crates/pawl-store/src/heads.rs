//! The lease, and the registry of the servers that share a database.
//!
//! No clock is compared with another. A lease has lapsed once its beat has stood still for long enough by the clock of
//! whoever watches it, and a mistake in that costs only a change of leader.

use crate::body::encode;
use crate::format::{self, MIGRATIONS};
use crate::sql::{Access, Database, sql};
use crate::{OutboxEntry, Place, Result, StoreError};
use pawl_model::Time;
use pawl_model::node::Head;
use pawl_model::site::Server;

/// A head that has been away for longer is dropped, and the accounting lines are no longer kept for it.
const LONGEST_ABSENCE: Time = 14 * 86_400;
const ENTRIES_AT_ONCE: i64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub epoch: u64,
    /// Empty once it has resigned.
    pub holder: String,
    pub(crate) beat: i64,
}

impl Lease {
    pub(crate) fn read(database: &(dyn Database + 'static)) -> Result<Self> {
        let mut found = database.rows(sql!("SELECT epoch, holder, beat FROM lease"), |row| {
            Ok(Self { epoch: row[0].number()? as u64, holder: row[1].text()?.into(), beat: row[2].number()? })
        })?;
        found.pop().ok_or_else(|| StoreError::Damaged("it has no lease".into()))
    }

    pub(crate) fn release(database: &dyn Database, epoch: u64) -> Result<()> {
        database.run(&[sql!("UPDATE lease SET holder = '' WHERE epoch = ?1", epoch)]).map(drop)
    }
}

/// The heads and the lease, through a connection of its own so that no commit holds it up.
pub struct HeadRegistry(Box<dyn Database>);

impl HeadRegistry {
    pub fn open(place: &Place) -> Result<Self> {
        Ok(Self(format::open(place, Access::Write, MIGRATIONS)?.0))
    }

    pub fn renew(&self, epoch: u64) -> Result<()> {
        let renewed = self.0.run(&[sql!("UPDATE lease SET beat = beat + 1 WHERE epoch = ?1", epoch)])?;
        if renewed == 1 { Ok(()) } else { Err(StoreError::Deposed) }
    }

    pub fn release(&self, epoch: u64) -> Result<()> {
        Lease::release(&*self.0, epoch)
    }

    /// Records that a head is alive, and drops those that have long been away.
    pub fn check_in(&self, id: &str, head: &Head, now: Time) -> Result<()> {
        let put = "INSERT INTO heads VALUES (?1, ?2, 0, ?3) \
            ON CONFLICT (id) DO UPDATE SET seen = excluded.seen, body = excluded.body";
        let drop_absent = sql!("DELETE FROM heads WHERE seen < ?1", now - LONGEST_ABSENCE);
        self.0.run(&[sql!(put, id, now, encode(head)?), drop_absent]).map(drop)
    }

    /// Whether entries may have left the outbox without this head, since only others are registered.
    pub fn has_gone_on_without(&self, id: &str) -> Result<bool> {
        let others_alone = "SELECT count(*) FROM heads WHERE NOT EXISTS (SELECT 1 FROM heads WHERE id = ?1)";
        Ok(self.0.number(sql!(others_alone, id))? > 0)
    }

    pub fn server(&self) -> Result<Option<Server>> {
        Ok(self.0.bodies(sql!("SELECT body FROM objects WHERE kind = 'server'"))?.pop())
    }

    pub fn heads(&self) -> Result<Vec<Head>> {
        self.0.bodies(sql!("SELECT body FROM heads ORDER BY id"))
    }

    /// The next of the accounting entries that a head has yet to write. Asked again, this begins with the same ones.
    pub fn unwritten(&self, id: &str) -> Result<Vec<(i64, OutboxEntry)>> {
        let query = "SELECT id, body FROM outbox WHERE is_mail = 0 AND id > (SELECT written FROM heads WHERE id = ?1) \
            ORDER BY id LIMIT ?2";
        self.0.rows(sql!(query, id, ENTRIES_AT_ONCE), |row| Ok((row[0].number()?, row[1].decode()?)))
    }

    /// An entry leaves the outbox once every head has written it.
    pub fn note_written(&self, id: &str, last: i64) -> Result<()> {
        let prune = sql!("DELETE FROM outbox WHERE is_mail = 0 AND id <= (SELECT min(written) FROM heads)");
        self.0.run(&[sql!("UPDATE heads SET written = ?2 WHERE id = ?1", id, last), prune]).map(drop)
    }
}
