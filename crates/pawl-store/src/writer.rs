//! Loading the state, and committing changes to it.

use crate::{FORMAT, Letter, Result, StoreError, bodies, each_body, key};
use pawl_model::change::{Change, Receipt, Saved};
use pawl_model::id::JobId;
use pawl_model::job::{Job, Payload, Program};
use pawl_model::{Time, ledger::Payer};
use rmp_serde::to_vec_named as encode;
use rusqlite::{Connection, Params};
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::path::Path;

pub struct Store(Connection, Expiry);

/// The times before which history and receipts are still to be removed. That is done a little at each commit.
#[derive(Default)]
struct Expiry {
    history: Option<Time>,
    receipts: Option<Time>,
}

/// How many rows each commit removes, besides one for each of its changes.
const SWEEP: usize = 500;

fn count(database: &Connection, statement: &str, parameters: impl Params) -> Result<usize> {
    Ok(database.prepare_cached(statement)?.execute(parameters)?)
}

impl Expiry {
    fn sweep(&mut self, database: &Connection, most: usize) -> Result<()> {
        // Receipts lie in the order of their making, so the first that stays ends the search.
        let oldest =
            "DELETE FROM receipts WHERE rowid IN (SELECT rowid FROM receipts ORDER BY rowid LIMIT ?2) AND at < ?1";
        if let Some(before) = self.receipts
            && count(database, oldest, (before, most as i64))? < most
        {
            self.receipts = None;
        }
        let Some(before) = self.history else { return Ok(()) };
        let expired = "SELECT number FROM history INDEXED BY history_by_end WHERE ended < ? AND element = -1 LIMIT ?";
        let numbers: Vec<i64> = database
            .prepare_cached(expired)?
            .query_map((before, most as i64), |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?;
        let mut left = most;
        // An array's elements go with it, however long before it they ended. Its own row goes last.
        let rows = "DELETE FROM history WHERE rowid IN (SELECT rowid FROM history WHERE number = ? ORDER BY element DESC LIMIT ?)";
        for number in numbers {
            run(database, "DELETE FROM payloads WHERE number = ?", [number])?;
            left -= count(database, rows, (number, left as i64))?;
            if left == 0 {
                return Ok(());
            }
        }
        self.history = None;
        Ok(())
    }
}

fn run(database: &Connection, statement: &str, parameters: impl Params) -> Result<()> {
    database.prepare_cached(statement)?.execute(parameters)?;
    Ok(())
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let database = Connection::open(path)?;
        let format: i32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let has_tables: bool = database.query_row("SELECT count(*) > 0 FROM sqlite_schema", [], |row| row.get(0))?;
        match format {
            0 if has_tables => return Err(StoreError::Foreign),
            0 | FORMAT => {}
            other => return Err(StoreError::Newer(other)),
        }
        // With FULL, the log is synced before a commit returns.
        database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
        database.set_prepared_statement_cache_capacity(48);
        if format == 0 {
            database.execute_batch(&format!(
                "BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT;",
                include_str!("schema.sql")
            ))?;
        }
        Ok(Self(database, Expiry::default()))
    }

    fn single<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(bodies(&self.0, "SELECT body FROM singles WHERE name = ?", [name])?.pop())
    }

    /// Whether another commit, even of nothing, would remove more of what has expired.
    pub fn has_chores(&self) -> bool {
        self.1.history.or(self.1.receipts).is_some()
    }

    pub fn each_job(&self, take: impl FnMut(Job)) -> Result<()> {
        each_body(&self.0, "SELECT body FROM jobs", [], take)
    }

    /// The oldest first.
    pub fn each_receipt(&self, take: impl FnMut(Receipt)) -> Result<()> {
        each_body(&self.0, "SELECT body FROM receipts ORDER BY rowid", [], take)
    }

    /// All but the jobs and the receipts.
    pub fn load(&self) -> Result<Saved> {
        Ok(Saved {
            server: self.single("server")?,
            resources: self.single("resources")?.unwrap_or_default(),
            hooks: self.single("hooks")?,
            next_number: self.single("next_number")?.unwrap_or_default(),
            balances: bodies(&self.0, "SELECT body FROM balances", [])?,
            habits: bodies(&self.0, "SELECT body FROM habits", [])?,
            queues: bodies(&self.0, "SELECT body FROM queues", [])?,
            nodes: bodies(&self.0, "SELECT body FROM nodes", [])?,
            peers: bodies(&self.0, "SELECT body FROM peers", [])?,
            invitations: self.single("invitations")?.unwrap_or_default(),
            reservations: bodies(&self.0, "SELECT body FROM reservations", [])?,
            ..Saved::default()
        })
    }

    /// The letters not yet known to be delivered, oldest first.
    pub fn outbox(&self) -> Result<Vec<(i64, Letter)>> {
        let mut statement = self.0.prepare("SELECT id FROM outbox ORDER BY id")?;
        let ids = statement.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>()?;
        Ok(ids.into_iter().zip(bodies(&self.0, "SELECT body FROM outbox ORDER BY id", [])?).collect())
    }

    /// Stores everything or nothing, in one synced transaction. Returns the ids of the new letters.
    pub fn commit(&mut self, changes: &[Change], letters: &[Letter], delivered: &[i64]) -> Result<Vec<i64>> {
        let transaction = self.0.transaction()?;
        // Of several versions of one thing, only the last is written.
        let last: HashMap<Subject, usize> =
            changes.iter().enumerate().filter_map(|(at, change)| Some((Subject::of(change)?, at))).collect();
        for (at, change) in changes.iter().enumerate() {
            match change {
                Change::ExpireHistory(before) => self.1.history = Some(*before),
                Change::ExpireReceipts(before) => self.1.receipts = Some(*before),
                _ if Subject::of(change).is_none_or(|subject| last[&subject] == at) => apply(&transaction, change)?,
                _ => {}
            }
        }
        self.1.sweep(&transaction, SWEEP + changes.len())?;
        for ids in delivered.chunk_by(|one, next| one + 1 == *next) {
            run(&transaction, "DELETE FROM outbox WHERE id BETWEEN ? AND ?", [ids[0], ids[ids.len() - 1]])?;
        }
        let mut ids = Vec::new();
        for letter in letters {
            run(&transaction, "INSERT INTO outbox (body) VALUES (?)", [encode(letter)?])?;
            ids.push(transaction.last_insert_rowid());
        }
        transaction.commit()?;
        Ok(ids)
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Subject<'a> {
    Job(JobId),
    NextNumber,
    Balance(&'a Payer),
    Habits(&'a str),
}

impl<'a> Subject<'a> {
    fn of(change: &'a Change) -> Option<Self> {
        Some(match change {
            Change::Job(job) => Self::Job(job.id),
            Change::NextNumber(_) => Self::NextNumber,
            Change::Balance(payer, _) => Self::Balance(payer),
            Change::Habits(user, _) => Self::Habits(user),
            _ => return None,
        })
    }
}

fn apply(database: &Connection, change: &Change) -> Result<()> {
    let single = |name: &str, body: Vec<u8>| run(database, "REPLACE INTO singles VALUES (?, ?)", (name, body));
    match change {
        Change::Server(server) => single("server", encode(server)?),
        Change::Resources(resources) => single("resources", encode(resources)?),
        Change::Hooks(hooks) => single("hooks", encode(hooks)?),
        Change::Balance(payer, Some(balance)) => {
            run(database, "REPLACE INTO balances VALUES (?, ?)", (encode(payer)?, encode(&(payer, balance))?))
        }
        Change::Balance(payer, None) => run(database, "DELETE FROM balances WHERE payer = ?", [encode(payer)?]),
        Change::Habits(user, past) => {
            run(database, "REPLACE INTO habits VALUES (?, ?)", (&**user, encode(&(user, past))?))
        }
        Change::NextNumber(number) => single("next_number", encode(number)?),
        Change::Queue(name, Some(queue)) => {
            run(database, "REPLACE INTO queues VALUES (?, ?)", (&**name, encode(queue)?))
        }
        Change::Queue(name, None) => run(database, "DELETE FROM queues WHERE name = ?", [&**name]),
        Change::Node(name, Some(node)) => run(database, "REPLACE INTO nodes VALUES (?, ?)", (&**name, encode(node)?)),
        Change::Node(name, None) => run(database, "DELETE FROM nodes WHERE name = ?", [&**name]),
        Change::Peer(name, Some(peer)) => run(database, "REPLACE INTO peers VALUES (?, ?)", (&**name, encode(peer)?)),
        Change::Peer(name, None) => run(database, "DELETE FROM peers WHERE name = ?", [&**name]),
        Change::Invitations(invitations) => single("invitations", encode(invitations)?),
        Change::Reservation(number, Some(held)) => {
            run(database, "REPLACE INTO reservations VALUES (?, ?)", (*number as i64, encode(held)?))
        }
        Change::Reservation(number, None) => {
            run(database, "DELETE FROM reservations WHERE number = ?", [*number as i64])
        }
        Change::Job(job) => put_job(database, job),
        Change::Payload(number, payload) => {
            let rest = Payload {
                program: Program { script: None, arguments: payload.program.arguments.clone() },
                variables: payload.variables.clone(),
                submit_arguments: payload.submit_arguments.clone(),
            };
            let script = payload.program.script.as_ref().map(|script| script.as_slice());
            run(database, "INSERT INTO payloads VALUES (?, ?, ?)", (*number as i64, encode(&rest)?, script))
        }
        Change::Purge(id) => {
            run(database, "DELETE FROM payloads WHERE number = ?", [key(*id).0])?;
            run(database, "DELETE FROM history WHERE number = ?", [key(*id).0])
        }
        Change::Receipt(receipt) => run(database, "INSERT INTO receipts VALUES (?, ?)", (receipt.at, encode(receipt)?)),
        Change::ExpireHistory(_) | Change::ExpireReceipts(_) => Ok(()),
    }
}

fn put_job(database: &Connection, job: &Job) -> Result<()> {
    let ((number, element), body) = (key(job.id), encode(job)?);
    let Some(end) = job.end() else {
        let upsert = "INSERT INTO jobs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body";
        return run(database, upsert, (number, element, body));
    };
    run(database, "DELETE FROM jobs WHERE number = ? AND element = ?", (number, element))?;
    run(
        database,
        "REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?)",
        (number, element, end.at, &*job.owner.user, &*job.queue, body),
    )
}
