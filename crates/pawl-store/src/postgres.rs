//! PostgreSQL, which several servers can share. Pawl's tables are in a schema named `pawl`.

use crate::sql::{Cell, Database, Statement, sql};
use crate::{Result, StoreError};
use futures_util::TryStreamExt;
use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, NoTls, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

/// For any one answer. A host that has vanished is noticed much sooner, by TCP.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How many statements are sent before their answers are awaited.
const PIPELINE: usize = 512;

pub struct Postgres {
    client: Client,
    prepared: RefCell<HashMap<&'static str, tokio_postgres::Statement>>,
    /// None only while this is dropped.
    runtime: Option<Runtime>,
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
            _ => Self::Failed(said),
        }
    }
}

pub fn without_secrets(address: &str) -> String {
    let config: Config = address.parse().unwrap_or_default();
    let host = |host: &Host| match host {
        Host::Tcp(name) => name.clone(),
        Host::Unix(folder) => folder.display().to_string(),
    };
    let hosts: Vec<String> = config.get_hosts().iter().map(host).collect();
    format!("{} of PostgreSQL at {}", config.get_dbname().or(config.get_user()).unwrap_or("?"), hosts.join(" or "))
}

/// Scripts and the cluster's key pass through this connection, so across a network it is never open by default.
fn needs_tls(config: &Config) -> bool {
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    match config.get_ssl_mode() {
        SslMode::Disable => false,
        SslMode::Prefer => {
            !(config.get_hosts().iter().all(is_here) && config.get_hostaddrs().iter().all(|ip| ip.is_loopback()))
        }
        _ => true,
    }
}

async fn connect(mut config: Config) -> Result<Client> {
    if !needs_tls(&config) {
        let (client, connection) = config.connect(NoTls).await?;
        tokio::spawn(connection);
        return Ok(client);
    }
    let (tls, _) = MakeRustlsConnect::with_native_certs().map_err(|_| {
        StoreError::Failed("this host trusts no certificate, so the database's cannot be checked".into())
    })?;
    let (client, connection) = config.ssl_mode(SslMode::Require).connect(tls).await.map_err(|error| {
        let advice = if error.to_string().contains("TLS") {
            "; on a network that you trust, sslmode=disable does without"
        } else {
            ""
        };
        StoreError::Failed(format!("{}{advice}", StoreError::from(error)))
    })?;
    tokio::spawn(connection);
    Ok(client)
}

fn too_slow(_: tokio::time::error::Elapsed) -> StoreError {
    StoreError::Failed("PostgreSQL does not answer".into())
}

pub fn open(address: &str) -> Result<Postgres> {
    let mut config: Config = address.parse()?;
    // Of several hosts, the primary is chosen.
    config
        .target_session_attrs(TargetSessionAttrs::ReadWrite)
        .connect_timeout(CONNECT_TIMEOUT)
        .application_name("pawl");
    config.keepalives_idle(CONNECT_TIMEOUT).keepalives_interval(CONNECT_TIMEOUT).tcp_user_timeout(3 * CONNECT_TIMEOUT);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| StoreError::Failed(error.to_string()))?;
    let limit = CONNECT_TIMEOUT * (config.get_hosts().len() as u32 + 1);
    let client = runtime.block_on(async { tokio::time::timeout(limit, connect(config)).await.map_err(too_slow)? })?;
    let database = Postgres { client, prepared: RefCell::default(), runtime: Some(runtime) };
    // A query plan that was made while a table was empty must not scan it once it is large. A site's own default
    // isolation could make the lease's renewals fail the commits.
    database.script(
        "SET search_path = pawl; SET enable_seqscan = off; SET jit = off; \
        SET default_transaction_isolation = 'read committed'",
    )?;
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

    fn prepare(&self, statement: &Statement) -> Result<tokio_postgres::Statement> {
        if let Some(known) = self.prepared.borrow().get(statement.text) {
            return Ok(known.clone());
        }
        let kind = |cell: &Cell| match cell {
            Cell::Number(_) => Type::INT8,
            Cell::Text(_) => Type::TEXT,
            Cell::Bytes(_) | Cell::Null => Type::BYTEA,
        };
        let kinds: Vec<Type> = statement.cells.iter().map(kind).collect();
        let prepared = self.wait(self.client.prepare_typed(&statement.text.replace('?', "$"), &kinds))?;
        self.prepared.borrow_mut().insert(statement.text, prepared.clone());
        Ok(prepared)
    }

    fn count(&self, query: Statement) -> Result<i64> {
        (self as &dyn Database).number(query)
    }
}

impl Database for Postgres {
    fn read(&self, query: &Statement, each_row: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()> {
        let mut rows = std::pin::pin!(self.wait(self.client.query_raw(&self.prepare(query)?, values(&query.cells)))?);
        while let Some(row) = self.wait(rows.try_next())? {
            each_row(&cells(&row)?)?;
        }
        Ok(())
    }

    fn run(&self, statements: &[Statement]) -> Result<u64> {
        let mut changed = 0;
        for part in statements.chunks(PIPELINE) {
            let prepared = part.iter().map(|statement| self.prepare(statement)).collect::<Result<Vec<_>>>()?;
            // Each is sent when it is first polled, and this polls them first in their order.
            let sent = part.iter().zip(&prepared).map(|(one, form)| self.client.execute_raw(form, values(&one.cells)));
            changed = self.wait(futures_util::future::try_join_all(sent))?.pop().unwrap_or(0);
        }
        Ok(changed)
    }

    fn script(&self, text: &str) -> Result<()> {
        self.wait(self.client.batch_execute(text))
    }

    fn begin_reading(&self) -> Result<()> {
        self.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    /// This lock holds up a change of the epoch, which is the row's key, but not a renewal.
    fn begin_writing(&self, epoch: u64) -> Result<()> {
        let held = self.run(&[sql!("BEGIN"), sql!("SELECT FROM lease WHERE epoch = ?1 FOR KEY SHARE", epoch)])?;
        if held == 1 { Ok(()) } else { Err(StoreError::Deposed) }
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
        self.script(&format!("CREATE SCHEMA pawl; {schema} {version}"))
            .or_else(|error| self.format()?.map(drop).ok_or(error))
    }

    /// Every other value of `synchronous_commit` waits for the local disk, and perhaps for a replica's.
    fn require_durability(&self) -> Result<()> {
        self.script(
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
        )?;
        match self.count(sql!("SELECT count(*) WHERE current_setting('fsync') = 'off'"))? {
            0 => Ok(()),
            _ => Err(StoreError::Failed("it runs with fsync = off, so a power cut could lose jobs".into())),
        }
    }

    fn inspect(&self) -> Result<()> {
        Ok(())
    }

    fn label_as_leader(&self, epoch: u64) -> Result<()> {
        self.script(&format!("SET application_name = 'pawl leader {epoch}'"))
    }

    fn disconnect_leader(&self, epoch: u64) -> Result<()> {
        self.script(&format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() \
            AND application_name = 'pawl leader {epoch}' AND pid <> pg_backend_pid()"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_connection_or_an_explicit_choice_does_without_tls() {
        for (address, expected) in [
            ("postgresql://db.example/pawl", true),
            ("postgresql://localhost,db.example/pawl", true),
            ("host=localhost hostaddr=192.0.2.1", true),
            ("postgresql://127.0.0.1/pawl?sslmode=require", true),
            ("postgresql://db.example/pawl?sslmode=disable", false),
            ("postgresql://[::1]/pawl", false),
            ("host=/run/postgresql dbname=pawl", false),
        ] {
            assert_eq!(needs_tls(&address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn a_password_is_never_shown() {
        assert_eq!(without_secrets("postgresql://me:hush@one,two/jobs"), "jobs of PostgreSQL at one or two");
    }
}
