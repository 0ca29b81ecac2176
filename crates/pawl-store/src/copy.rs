//! Copying a whole cluster from one database to another, which is also how it is backed up and restored.

use crate::sql::{Cell, Database, Statement, sql};
use crate::{Attachment, Note, Place, Result, Store, StoreError, body};
use std::path::Path;

/// A table, and the first of its columns that carry a checksum.
struct Table {
    select: &'static str,
    insert: &'static str,
    clear: &'static str,
    sealed_from: usize,
}

macro_rules! table {
    ($name:literal, $values:literal, $sealed_from:literal) => {
        Table {
            select: concat!("SELECT * FROM ", $name),
            insert: concat!("INSERT INTO ", $name, " VALUES (", $values, ")"),
            clear: concat!("DELETE FROM ", $name),
            sealed_from: $sealed_from,
        }
    };
}

/// The lease and the registry belong to a database, and not to the cluster in it.
const TABLES: [Table; 6] = [
    table!("objects", "?1, ?2, ?3", 2),
    table!("jobs", "?1, ?2, ?3", 2),
    table!("history", "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9", 8),
    table!("payloads", "?1, ?2, ?3", 1),
    table!("receipts", "?1, ?2, ?3", 2),
    table!("outbox", "?1, ?2, ?3", 2),
];
const BYTES_AT_ONCE: usize = 1 << 20;

fn copy(table: &Table, from: &dyn Database, to: &dyn Database) -> Result<()> {
    let mut rows = vec![sql!(table.clear)];
    let mut bytes = 0;
    from.read(&sql!(table.select), &mut |row| {
        for cell in row[table.sealed_from..].iter().filter(|cell| !matches!(cell, Cell::Null)) {
            bytes += body::unseal(cell.bytes()?)?.len();
        }
        rows.push(Statement { text: table.insert, cells: row.iter().map(Cell::detach).collect() });
        if bytes >= BYTES_AT_ONCE {
            to.run(&std::mem::take(&mut rows))?;
            bytes = 0;
        }
        Ok(())
    })?;
    to.run(&rows).map(drop)
}

fn failed(error: std::io::Error) -> StoreError {
    StoreError::Failed(error.to_string())
}

impl Store {
    /// Replaces all that this holds by one state of `source`, in one transaction. Every checksum is verified.
    /// This must have the lead.
    pub fn fill_from(&mut self, source: &Self) -> Result<()> {
        if source.format != self.format {
            return Err(StoreError::Older(source.format.min(self.format)));
        }
        self.amendments = None;
        let _held = source.database.hold()?;
        self.database.transaction(self.epoch, || {
            self.database.run(&[sql!("UPDATE heads SET written = 0")])?;
            self.database.run(&[sql!("DELETE FROM digests")])?;
            TABLES.iter().try_for_each(|table| copy(table, &*source.database, &*self.database))
        })?;
        self.find_last_id()
    }

    /// Removes the accounting entries that this head of `source` has written or, with no head, everything.
    pub fn prune_outbox(&self, written_by: Option<(&Self, &str)>) -> Result<()> {
        let statement = match written_by {
            Some((source, id)) => sql!(
                "DELETE FROM outbox WHERE is_mail = 0 AND id <= ?1",
                source.database.number(sql!("SELECT written FROM heads WHERE id = ?1", id))?
            ),
            None => sql!("DELETE FROM outbox"),
        };
        self.database.transaction(self.epoch, || self.database.run(&[statement]).map(drop))
    }

    /// A SQLite file of this database's format, which appears only once it is whole and synced.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        self.back_up_with(path, &[])
    }

    /// The files are read after the database, so they are no older than it.
    pub fn back_up_with(&self, path: &Path, attachments: &[Attachment]) -> Result<()> {
        let partial = path.with_added_extension("partial");
        let remove_partial = || {
            for suffix in ["partial", "partial-wal", "partial-shm"] {
                let _ = std::fs::remove_file(path.with_added_extension(suffix));
            }
        };
        let write = || {
            let taken = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
            let mut backup = Self::open_with(&Place::File(partial.clone()), &self.steps[..self.format as usize - 1])?;
            backup.take_lead(&backup.lease()?, "", self.lease()?.epoch)?;
            // With a rollback journal the result is one file, which can be read from any medium.
            backup.database.script("PRAGMA journal_mode = DELETE")?;
            backup.fill_from(self)?;
            if !attachments.is_empty() {
                backup.attach(attachments)?;
            }
            backup.put_note(Note::Taken, Some(&taken))?;
            drop(backup);
            let folder = std::path::absolute(path).map_err(failed)?.with_file_name("");
            std::fs::rename(&partial, path).and_then(|()| std::fs::File::open(folder)?.sync_all()).map_err(failed)
        };
        remove_partial();
        write().inspect_err(|_| remove_partial())
    }
}
