//! SQLite, in a file that one server has to itself.

use crate::sql::{Access, Cell, Database, Statement};
use crate::{Result, StoreError};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// A larger file takes too long to walk at each start. Its records are checked as they are read.
const MOST_INSPECTED_PAGES: i64 = 16_384;

/// The log is copied into the file at this size. A commit does so itself only at eight times as much.
const MOST_LOGGED_PAGES: i64 = 1000;

pub struct Sqlite(Connection);

pub fn open(path: &Path, access: Access) -> Result<Sqlite> {
    // Closing a file drops this process's locks on it, so one that exists is opened only by SQLite.
    // The log and its index take the mode of this file.
    if access == Access::Write && !path.exists() {
        let made = std::fs::File::options().write(true).create_new(true).mode(0o600).open(path);
        made.map_err(|error| StoreError::Failed(error.to_string()))?;
    }
    let mode =
        if access == Access::Read { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::SQLITE_OPEN_READ_WRITE };
    let connection = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.set_prepared_statement_cache_capacity(48);
    Ok(Sqlite(connection))
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            Some(ErrorCode::DiskFull) => Self::Full,
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl rusqlite::ToSql for Cell<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Number(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
            Self::Null => ValueRef::Null,
        }
        .to_sql(parameter)
    }
}

fn cell(value: ValueRef<'_>) -> Cell<'_> {
    match value {
        ValueRef::Integer(number) => Cell::Number(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes.into()),
        ValueRef::Null | ValueRef::Real(_) => Cell::Null,
    }
}

impl Sqlite {
    fn value<T: rusqlite::types::FromSql>(&self, query: &str) -> Result<T> {
        Ok(self.0.prepare_cached(query)?.query_row([], |row| row.get(0))?)
    }
}

impl Database for Sqlite {
    fn read(&self, query: &Statement, each_row: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()> {
        let mut prepared = self.0.prepare_cached(query.text)?;
        let columns = prepared.column_count();
        let mut rows = prepared.query(params_from_iter(&query.cells))?;
        while let Some(row) = rows.next()? {
            each_row(&(0..columns).map(|column| row.get_ref(column).map(cell)).collect::<rusqlite::Result<Vec<_>>>()?)?;
        }
        Ok(())
    }

    fn run(&self, statements: &[Statement]) -> Result<u64> {
        let mut changed = 0;
        for Statement { text, cells } in statements {
            changed = self.0.prepare_cached(text)?.execute(params_from_iter(cells))?;
        }
        Ok(changed as u64)
    }

    fn script(&self, text: &str) -> Result<()> {
        Ok(self.0.execute_batch(text)?)
    }

    fn begin_reading(&self) -> Result<()> {
        self.script("BEGIN")
    }

    fn begin_writing(&self, epoch: u64) -> Result<()> {
        self.0.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        if self.value::<i64>("SELECT epoch FROM lease")? == epoch as i64 { Ok(()) } else { Err(StoreError::Deposed) }
    }

    fn commit(&self) -> Result<()> {
        self.0.prepare_cached("COMMIT")?.execute([])?;
        Ok(())
    }

    fn roll_back(&self) {
        let _ = self.script("ROLLBACK");
    }

    fn format(&self) -> Result<Option<i64>> {
        match self.value("PRAGMA user_version")? {
            0 if self.value("SELECT count(*) > 0 FROM sqlite_schema")? => Err(StoreError::Foreign),
            0 => Ok(None),
            format => Ok(Some(format)),
        }
    }

    fn stamp(&self, format: i64) -> String {
        format!("PRAGMA user_version = {format}")
    }

    fn create(&self, schema: &str, format: i64) -> Result<()> {
        self.script(&format!("BEGIN; {schema} {}; COMMIT", self.stamp(format)))
    }

    /// With FULL, the log is synced before a commit returns. The limit gives back the room of a log that a long read made grow.
    fn require_durability(&self) -> Result<()> {
        self.script("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 33554432")?;
        self.script(&format!("PRAGMA wal_autocheckpoint = {}", 8 * MOST_LOGGED_PAGES))?;
        // SQLite answers with the old mode, and no error, where it cannot use this one.
        match self.value::<String>("PRAGMA journal_mode = WAL")?.as_str() {
            "wal" => Ok(()),
            _ => Err(StoreError::Failed("its file system cannot hold a write-ahead log".into())),
        }
    }

    fn catch_up(&self) {
        let uncopied = |row: &rusqlite::Row| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?);
        if self.0.query_row("PRAGMA wal_checkpoint(NOOP)", [], uncopied).is_ok_and(|pages| pages >= MOST_LOGGED_PAGES) {
            self.checkpoint();
        }
    }

    fn checkpoint(&self) {
        let _ = self.script("PRAGMA wal_checkpoint(PASSIVE)");
    }

    fn inspect(&self) -> Result<()> {
        if self.value::<i64>("PRAGMA page_count")? > MOST_INSPECTED_PAGES {
            return Ok(());
        }
        let finding: String = self.value("PRAGMA quick_check(1)")?;
        if finding == "ok" { Ok(()) } else { Err(StoreError::Damaged(finding.replace('\n', " "))) }
    }

    fn label_as_leader(&self, _: u64) -> Result<()> {
        Ok(())
    }

    /// The lock on the home has already shown that the last leader is dead.
    fn disconnect_leader(&self, _: u64) -> Result<()> {
        Ok(())
    }
}
