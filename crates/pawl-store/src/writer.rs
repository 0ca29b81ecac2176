//! Loading the state, taking the lead, and committing changes.

use crate::amendments::{self, Amendments};
use crate::body::encode;
use crate::digests::Digests;
use crate::expiry::Expiry;
use crate::format::{self, MIGRATIONS, Migration};
use crate::heads::Lease;
use crate::sql::{Access, Database, sql};
use crate::{JournalLine, Note, OutboxEntry, Place, Result, changes, live};
use pawl_model::Time;
use pawl_model::job::Job;
use pawl_model::message::{Change, JournalEntry, Receipt, Saved, Topic};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const CHANGES_BETWEEN_CATCH_UPS: usize = 128;

/// The kind of the object that holds the latest [`CommitPosition`].
const POSITION: &str = "position";

/// Which commit of changes was a database's last. Of two states of one cluster, the later has the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CommitPosition {
    pub in_epoch: u64,
    /// It counts the commits of that epoch.
    pub count: u64,
    /// By the committer's clock.
    pub at: Time,
}

/// Anyone can read through this, but only the leader can change anything.
pub struct Store {
    pub(crate) database: Box<dyn Database>,
    pub(crate) format: i64,
    pub(crate) steps: &'static [Migration],
    /// No lease has this until the lead is taken.
    pub(crate) epoch: u64,
    /// Of the last changes that this has committed.
    committed: CommitPosition,
    expiry: Expiry,
    digests: Digests,
    /// None if the database may have changed since the last commit that is known to have succeeded.
    pub(crate) amendments: Option<Amendments>,
    /// The last id given to an outbox entry or to a row of receipts.
    last_id: i64,
    /// The changes since the database last caught up.
    changes_since_catch_up: usize,
}

impl Store {
    /// Makes the tables if there are none.
    pub fn open(place: &Place) -> Result<Self> {
        Self::open_with(place, MIGRATIONS)
    }

    /// As a Pawl with these migrations would.
    pub fn open_with(place: &Place, steps: &'static [Migration]) -> Result<Self> {
        Self::connect(place, Access::Write, steps)
    }

    pub fn open_to_read(place: &Place) -> Result<Self> {
        Self::connect(place, Access::Read, MIGRATIONS)
    }

    fn connect(place: &Place, access: Access, steps: &'static [Migration]) -> Result<Self> {
        let (database, format) = format::open(place, access, steps)?;
        Ok(Self {
            database,
            format,
            steps,
            epoch: u64::MAX,
            committed: CommitPosition::default(),
            expiry: Expiry::default(),
            digests: Digests::default(),
            amendments: None,
            last_id: 0,
            changes_since_catch_up: 0,
        })
    }

    pub fn format(&self) -> i64 {
        self.format
    }

    pub fn inspect(&self) -> Result<()> {
        self.database.inspect()
    }

    pub fn lease(&self) -> Result<Lease> {
        Lease::read(&*self.database)
    }

    /// Takes the lead, unless the lease is no longer as it was seen. Returns the new epoch, which is at least `least`.
    pub fn take_lead(&mut self, seen: &Lease, holder: &str, least: u64) -> Result<Option<u64>> {
        let epoch = least.max(seen.epoch + 1);
        let take = "UPDATE lease SET epoch = ?1, holder = ?2, beat = 0 WHERE epoch = ?3 AND beat = ?4";
        self.database.disconnect_leader(seen.epoch)?;
        self.database.label_as_leader(epoch)?;
        if self.database.run(&[sql!(take, epoch, holder, seen.epoch, seen.beat)])? == 0 {
            self.database.label_as_leader(0)?;
            return Ok(None);
        }
        self.epoch = epoch;
        self.amendments = None;
        self.find_last_id()?;
        Ok(Some(epoch))
    }

    /// Lets the next server lead at once.
    pub fn resign(&self) -> Result<()> {
        Lease::release(&*self.database, self.epoch)
    }

    /// An id that a head has passed is never given again.
    pub(crate) fn find_last_id(&mut self) -> Result<()> {
        let last = "SELECT coalesce(max(id), 0) FROM (SELECT max(id) AS id FROM outbox \
            UNION ALL SELECT max(id) FROM receipts UNION ALL SELECT max(written) FROM heads) AS each_last";
        self.last_id = self.database.number(sql!(last))?;
        Ok(())
    }

    fn all<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        self.database.bodies(sql!("SELECT body FROM objects WHERE kind = ?1", kind))
    }

    pub fn note<T: DeserializeOwned>(&self, note: Note) -> Result<Option<T>> {
        Ok(self.all(note.kind())?.pop())
    }

    pub fn put_note(&self, note: Note, value: Option<&impl Serialize>) -> Result<()> {
        let statement = changes::object(note.kind(), b"", value)?;
        self.database.transaction(self.epoch, || self.database.run(&[statement]).map(drop))
    }

    /// Whether another commit, even of nothing, would remove more of what has expired.
    pub fn has_upkeep(&self) -> bool {
        self.expiry.is_due() || self.digests.is_due()
    }

    /// The parts are of about one size, and each job is in one of them. Its jobs share what they have in common.
    pub fn each_job_of_part(&self, part: u64, parts: u64, mut take: impl FnMut(Job)) -> Result<()> {
        let count = self.database.number(sql!("SELECT count(*) FROM jobs"))? as u64;
        let first_of = |part: u64| {
            if part >= parts {
                return Ok(i64::MAX);
            }
            self.database
                .number(sql!("SELECT number FROM jobs ORDER BY number LIMIT 1 OFFSET ?1", count * part / parts))
        };
        let from = first_of(part)?;
        let until = first_of(part + 1)?;
        let mut amendments = amendments::read(&*self.database, from, until)?;
        let mut reader = live::Reader::default();
        self.database.read(&sql!("SELECT body FROM jobs WHERE number >= ?1 AND number < ?2", from, until), &mut |row| {
            let job = reader.decode(row[0].bytes()?)?;
            let later = amendments.remove(&job.id).unwrap_or_default();
            take(later.into_iter().fold(job, |job, amendment| amendment.apply(job)));
            Ok(())
        })
    }

    /// The oldest first.
    pub fn each_receipt(&self, mut take: impl FnMut(Receipt)) -> Result<()> {
        self.database.read(&sql!("SELECT body FROM receipts ORDER BY id"), &mut |row| {
            for receipt in row[0].decode::<Vec<Receipt>>()? {
                take(receipt);
            }
            Ok(())
        })
    }

    /// Zero in a new database.
    pub fn next_number(&self) -> Result<u64> {
        Ok(self.all("next_number")?.pop().unwrap_or_default())
    }

    /// The default in a database that no changes were committed to since it had format 1.
    pub fn stored_position(&self) -> Result<CommitPosition> {
        Ok(self.all(POSITION)?.pop().unwrap_or_default())
    }

    /// Of the last changes that were committed through this.
    pub fn committed(&self) -> CommitPosition {
        self.committed
    }

    /// For the next commit of changes.
    pub fn journal_line(&self, entries: Vec<JournalEntry>) -> JournalLine {
        JournalLine::new(self.epoch, self.committed.count + 1, entries)
    }

    /// All but the jobs and the receipts.
    pub fn load(&self) -> Result<Saved> {
        Ok(Saved {
            server: self.all("server")?.pop(),
            resources: self.all("resources")?.pop().unwrap_or_default(),
            hooks: self.all("hooks")?.pop(),
            next_number: self.next_number()?,
            balances: self.all("balance")?,
            scheduler_balances: self.all("scheduler_balance")?,
            past_runs: self.all("habits")?,
            queues: self.all("queue")?,
            nodes: self.all("node")?,
            peers: self.all("peer")?,
            invitations: self.all("invitations")?.pop().unwrap_or_default(),
            reservations: self.all("reservation")?,
            reviews: self.all("review")?,
            ..Saved::default()
        })
    }

    /// The accounting lines and mail not yet known to be delivered, oldest first.
    pub fn outbox(&self) -> Result<Vec<(i64, OutboxEntry)>> {
        let query = sql!("SELECT id, body FROM outbox WHERE is_mail <= 1 ORDER BY id");
        self.database.rows(query, |row| Ok((row[0].number()?, row[1].decode()?)))
    }

    /// Those of which the outbox has notifications.
    pub fn pending_topics(&self) -> Result<Vec<Topic>> {
        let kinds = self.database.rows(sql!("SELECT DISTINCT is_mail FROM outbox"), |row| row[0].number())?;
        Ok(Topic::ALL.into_iter().filter(|topic| kinds.contains(&crate::kind_of(*topic))).collect())
    }

    /// Stores everything or nothing, in one synced transaction. Returns the ids of the new entries. After
    /// [`StoreError::Full`](crate::StoreError::Full) it can be called again.
    pub fn commit(&mut self, changes: &[Change], entries: &[OutboxEntry], delivered: &[i64]) -> Result<Vec<i64>> {
        let mut statements = Vec::new();
        let mut ids = Vec::new();
        for ids in delivered.chunk_by(|one, next| one + 1 == *next) {
            statements.push(sql!("DELETE FROM outbox WHERE id BETWEEN ?1 AND ?2", ids[0], ids[ids.len() - 1]));
        }
        // A row of receipts shares its id with an outbox entry, so that the entries' ids run on without a gap.
        let receipts =
            changes.iter().filter_map(|change| if let Change::Receipt(one) = change { Some(one) } else { None });
        let receipts = receipts.collect::<Vec<_>>();
        let first_id = self.last_id + 1;
        if let Some(latest) = receipts.iter().map(|receipt| receipt.at).max() {
            statements.push(sql!("INSERT INTO receipts VALUES (?1, ?2, ?3)", first_id, latest, encode(&receipts)?));
            self.last_id = first_id;
        }
        for (entry, id) in entries.iter().zip(first_id..) {
            statements.push(sql!("INSERT INTO outbox VALUES (?1, ?2, ?3)", id, entry.kind(), encode(entry)?));
            ids.push(id);
            self.last_id = id;
        }
        let mut position = self.committed;
        if !changes.is_empty() {
            let at = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as Time;
            position = CommitPosition { in_epoch: self.epoch, count: position.count + 1, at };
            statements.push(changes::object(POSITION, b"", Some(&position))?);
        }
        let mut amendments = self.amendments.take().map_or_else(|| Amendments::load(&*self.database), Ok)?;
        let Self { database, expiry, digests, epoch, .. } = self;
        database.transaction(*epoch, || {
            expiry.sweep(&**database, changes)?;
            changes::store(&**database, changes, &mut amendments)?;
            database.run(&statements)?;
            digests.follow(&**database, changes)
        })?;
        self.amendments = Some(amendments);
        self.committed = position;
        // A commit of no changes may have removed much.
        self.changes_since_catch_up += if changes.is_empty() { CHANGES_BETWEEN_CATCH_UPS } else { changes.len() };
        Ok(ids)
    }

    /// Lets the write-ahead log start over, so that the next commits need no more room on the disk.
    pub fn checkpoint(&self) {
        self.database.checkpoint();
    }

    /// Does now, between commits, the upkeep that would else hold up one of them.
    pub fn catch_up(&mut self) {
        if self.changes_since_catch_up >= CHANGES_BETWEEN_CATCH_UPS {
            self.changes_since_catch_up = 0;
            self.database.catch_up();
        }
    }
}
