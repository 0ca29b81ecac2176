//! PostgreSQL, which several servers can share. Pawl's tables are in a schema named `pawl`.

mod address;
mod connect;
mod tls;

pub use address::{from_1, self_contained, without_secrets};

use crate::sql::{Cell, Database, Statement, sql};
use crate::{Result, StoreError};
use address::Address;
use connect::Connection;
use futures_util::TryStreamExt;
use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

/// For any one answer. A host that has vanished is noticed much sooner, by TCP.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// How many statements are sent before their answers are awaited.
const PIPELINE: usize = 512;

/// The settings that Pawl needs whatever the site's defaults, each with the first version that has it.
const SETTINGS: [(u32, &str); 9] = [
    (0, "search_path = pawl"),
    // A query plan that was made while a table was empty must not scan it once it is large.
    (0, "enable_seqscan = off"),
    (11, "jit = off"),
    // Under a stricter one, the lease's renewals would fail the commits.
    (0, "default_transaction_isolation = 'read committed'"),
    // A server keeps its connections for as long as it leads, and loads all the jobs in one statement.
    (14, "idle_session_timeout = 0"),
    (0, "idle_in_transaction_session_timeout = 0"),
    (0, "statement_timeout = 0"),
    (0, "lock_timeout = 0"),
    (17, "transaction_timeout = 0"),
];

pub struct Postgres {
    client: Client,
    session: Session,
    is_in_transaction: std::cell::Cell<bool>,
    /// None only while this is dropped.
    runtime: Option<Runtime>,
}

enum Session {
    /// It lasts as long as the connection, and keeps its settings and prepared statements.
    Own { prepared: RefCell<HashMap<&'static str, tokio_postgres::Statement>> },
    /// A pooler may lend it for just one transaction. So all work is in transactions, each of which makes the settings
    /// for itself, and no statement is prepared.
    Pooled { settings: String, leader_label: RefCell<String> },
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        let said = match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(answer), _) => answer.message().into(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        };
        match error.code() {
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => Self::Damaged(said),
            Some(&SqlState::DISK_FULL) => Self::Full,
            None if error.is_closed() => Self::Failed("the connection to PostgreSQL was lost".into()),
            _ => Self::Failed(said),
        }
    }
}

fn too_slow(_: tokio::time::error::Elapsed) -> StoreError {
    StoreError::Failed("PostgreSQL does not answer".into())
}

/// The statements that make the settings, for the session or only for the transaction.
fn settings(version: u32, is_local: bool) -> String {
    let scope = if is_local { "LOCAL" } else { "SESSION" };
    let known = SETTINGS.iter().filter(|(since, _)| version >= *since);
    let plain: String = known.map(|(_, setting)| format!("SET {scope} {setting}; ")).collect();
    // Every other value waits for the local disk, and perhaps for a replica's.
    format!(
        "{plain} SELECT set_config('synchronous_commit', 'on', {is_local}) \
        WHERE current_setting('synchronous_commit') = 'off'"
    )
}

pub fn open(address: &str) -> Result<Postgres> {
    let address = Address::read(address)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| StoreError::Failed(error.to_string()))?;
    let Connection { client, version, is_proxied } = match runtime.block_on(connect::connect(&address)) {
        Ok(connection) => connection,
        Err(error) => {
            // A plain drop would wait for a name look-up that hangs.
            runtime.shutdown_background();
            return Err(error);
        }
    };
    let session = if is_proxied {
        Session::Pooled { settings: settings(version, true), leader_label: RefCell::default() }
    } else {
        Session::Own { prepared: RefCell::default() }
    };
    let database = Postgres { client, session, is_in_transaction: false.into(), runtime: Some(runtime) };
    if !is_proxied {
        database.send(&settings(version, false))?;
    }
    Ok(database)
}

impl Drop for Postgres {
    /// Unlike a plain drop, this is allowed inside another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn values<'a>(cells: &'a [Cell]) -> impl ExactSizeIterator<Item = Box<dyn ToSql + Sync + 'a>> {
    cells.iter().map(|cell| -> Box<dyn ToSql + Sync> {
        match cell {
            Cell::Number(number) => Box::new(number),
            Cell::Text(text) => Box::new(&**text),
            Cell::Bytes(bytes) => Box::new(&**bytes),
            Cell::Null => Box::new(None::<&[u8]>),
        }
    })
}

fn types<'a>(cells: &'a [Cell]) -> impl Iterator<Item = Type> + 'a {
    cells.iter().map(|cell| match cell {
        Cell::Number(_) => Type::INT8,
        Cell::Text(_) => Type::TEXT,
        Cell::Bytes(_) | Cell::Null => Type::BYTEA,
    })
}

fn text_of(statement: &Statement) -> String {
    statement.text.replace('?', "$")
}

fn cells(row: &Row) -> Result<Vec<Cell<'_>>> {
    let cell = |(at, column): (usize, &tokio_postgres::Column)| {
        Ok(match *column.type_() {
            Type::INT8 => Cell::Number(row.try_get(at)?),
            Type::TEXT => row.try_get::<_, &str>(at)?.into(),
            _ => row.try_get::<_, Option<&[u8]>>(at)?.map_or(Cell::Null, |bytes| Cell::Bytes(bytes.into())),
        })
    };
    row.columns().iter().enumerate().map(cell).collect()
}

impl Postgres {
    fn wait<T>(&self, work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>) -> Result<T> {
        let runtime = self.runtime.as_ref().ok_or(StoreError::Failed("the connection is closed".into()))?;
        Ok(runtime.block_on(async { tokio::time::timeout(ANSWER_TIMEOUT, work).await }).map_err(too_slow)??)
    }

    fn send(&self, script: &str) -> Result<()> {
        self.wait(self.client.batch_execute(script))
    }

    fn begin(&self, mode: &str) -> Result<()> {
        self.is_in_transaction.set(true);
        let begun = match &self.session {
            Session::Own { .. } => self.send(&format!("BEGIN {mode}")),
            Session::Pooled { settings, leader_label } => {
                self.send(&format!("BEGIN {mode}; {settings}; {}", leader_label.borrow()))
            }
        };
        begun.inspect_err(|_| self.roll_back())
    }

    /// Does work that needs Pawl's settings.
    fn with_settings<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_in_transaction.get() || matches!(self.session, Session::Own { .. }) {
            return work();
        }
        self.begin("ISOLATION LEVEL READ COMMITTED")?;
        let result = work().inspect_err(|_| self.roll_back())?;
        self.commit()?;
        Ok(result)
    }

    /// None in a pooled session.
    fn prepare(&self, statement: &Statement) -> Result<Option<tokio_postgres::Statement>> {
        let Session::Own { prepared } = &self.session else { return Ok(None) };
        if let Some(known) = prepared.borrow().get(statement.text) {
            return Ok(Some(known.clone()));
        }
        let form =
            self.wait(self.client.prepare_typed(&text_of(statement), &Vec::from_iter(types(&statement.cells))))?;
        prepared.borrow_mut().insert(statement.text, form.clone());
        Ok(Some(form))
    }

    async fn execute(
        &self,
        statement: &Statement<'_>,
        form: Option<tokio_postgres::Statement>,
    ) -> std::result::Result<u64, tokio_postgres::Error> {
        if let Some(form) = form {
            return self.client.execute_raw(&form, values(&statement.cells)).await;
        }
        let values = Vec::from_iter(values(&statement.cells));
        let typed = Vec::from_iter(values.iter().map(|value| &**value).zip(types(&statement.cells)));
        self.client.execute_typed(&text_of(statement), &typed).await
    }

    fn count(&self, query: Statement) -> Result<i64> {
        (self as &dyn Database).number(query)
    }
}

impl Database for Postgres {
    fn read(&self, query: &Statement, each_row: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()> {
        self.with_settings(|| {
            let values = values(&query.cells);
            let rows = match self.prepare(query)? {
                Some(form) => self.wait(self.client.query_raw(&form, values))?,
                None => self.wait(self.client.query_typed_raw(&text_of(query), values.zip(types(&query.cells))))?,
            };
            let mut rows = std::pin::pin!(rows);
            while let Some(row) = self.wait(rows.try_next())? {
                each_row(&cells(&row)?)?;
            }
            Ok(())
        })
    }

    fn run(&self, statements: &[Statement]) -> Result<u64> {
        self.with_settings(|| {
            let mut changed = 0;
            for part in statements.chunks(PIPELINE) {
                let forms = part.iter().map(|statement| self.prepare(statement)).collect::<Result<Vec<_>>>()?;
                // Each is sent when it is first polled, and this polls them first in their order.
                let sent = part.iter().zip(forms).map(|(statement, form)| self.execute(statement, form));
                changed = self.wait(futures_util::future::try_join_all(sent))?.pop().unwrap_or(0);
            }
            Ok(changed)
        })
    }

    fn script(&self, text: &str) -> Result<()> {
        self.with_settings(|| self.send(text))
    }

    fn begin_reading(&self) -> Result<()> {
        self.begin("ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    /// This lock holds up a change of the epoch, which is the row's key, but not a renewal.
    fn begin_writing(&self, epoch: u64) -> Result<()> {
        let lock = sql!("SELECT FROM lease WHERE epoch = ?1 FOR KEY SHARE", epoch);
        let held = match self.session {
            Session::Own { .. } => self.run(&[sql!("BEGIN"), lock])?,
            Session::Pooled { .. } => {
                self.begin("ISOLATION LEVEL READ COMMITTED")?;
                self.run(&[lock])?
            }
        };
        if held == 1 { Ok(()) } else { Err(StoreError::Deposed) }
    }

    fn commit(&self) -> Result<()> {
        self.is_in_transaction.set(false);
        self.send("COMMIT")
    }

    fn roll_back(&self) {
        self.is_in_transaction.set(false);
        let _ = self.send("ROLLBACK");
    }

    fn format(&self) -> Result<Option<i64>> {
        let exists = self.count(sql!("SELECT count(to_regclass('pawl.format'))"))? > 0;
        if !exists {
            return Ok(None);
        }
        self.count(sql!("SELECT version FROM format")).map(Some)
    }

    fn stamp(&self, format: i64) -> String {
        format!("UPDATE format SET version = {format}")
    }

    /// Of two servers that try this at once, one fails and finds the other's tables.
    fn create(&self, schema: &str, format: i64) -> Result<()> {
        let schema = schema.replace("INTEGER", "BIGINT").replace("BLOB", "BYTEA");
        let version = format!("CREATE TABLE format AS SELECT {format}::BIGINT AS version");
        // Even with IF NOT EXISTS this needs a right that the owner of a schema may lack.
        let has_schema = self.count(sql!("SELECT count(to_regnamespace('pawl'))"))? > 0;
        let make_schema = if has_schema { "" } else { "CREATE SCHEMA pawl;" };
        self.script(&format!("{make_schema} {schema} {version}")).or_else(|error| self.format()?.map(drop).ok_or(error))
    }

    fn require_durability(&self) -> Result<()> {
        match self.count(sql!("SELECT count(*) WHERE current_setting('fsync') = 'off'"))? {
            0 => Ok(()),
            _ => Err(StoreError::Failed("it runs with fsync = off, so a power cut could lose jobs".into())),
        }
    }

    fn inspect(&self) -> Result<()> {
        Ok(())
    }

    fn label_as_leader(&self, epoch: u64) -> Result<()> {
        let setting = format!("application_name = 'pawl leader {epoch}'");
        let Session::Pooled { leader_label, .. } = &self.session else { return self.send(&format!("SET {setting}")) };
        leader_label.replace(format!("SET LOCAL {setting}"));
        Ok(())
    }

    fn disconnect_leader(&self, epoch: u64) -> Result<()> {
        self.script(&format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() \
            AND application_name = 'pawl leader {epoch}' AND pid <> pg_backend_pid()"
        ))
    }
}
