//! Loading the state, and committing changes to it.

use crate::{FORMAT, Letter, Result, StoreError, bodies, key};
use pawl_model::change::{Change, Saved};
use pawl_model::id::JobId;
use pawl_model::job::{Job, Payload, Program};
use rmp_serde::to_vec_named as encode;
use rusqlite::{Connection, Params};
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::path::Path;

pub struct Store(Connection);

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
        database.set_prepared_statement_cache_capacity(32);
        if format == 0 {
            database.execute_batch(&format!(
                "BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT;",
                include_str!("schema.sql")
            ))?;
        }
        Ok(Self(database))
    }

    fn single<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(bodies(&self.0, "SELECT body FROM singles WHERE name = ?", [name])?.pop())
    }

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
            jobs: bodies(&self.0, "SELECT body FROM jobs", [])?,
            receipts: bodies(&self.0, "SELECT body FROM receipts ORDER BY rowid", [])?,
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
        let job_of = |change: &Change| if let Change::Job(job) = change { Some(job.id) } else { None };
        let last: HashMap<JobId, usize> =
            changes.iter().enumerate().filter_map(|(at, change)| Some((job_of(change)?, at))).collect();
        for (at, change) in changes.iter().enumerate() {
            if job_of(change).is_none_or(|id| last[&id] == at) {
                apply(&transaction, change)?;
            }
        }
        delivered.iter().try_for_each(|id| run(&transaction, "DELETE FROM outbox WHERE id = ?", [id]))?;
        let mut ids = Vec::new();
        for letter in letters {
            run(&transaction, "INSERT INTO outbox (body) VALUES (?)", [encode(letter)?])?;
            ids.push(transaction.last_insert_rowid());
        }
        transaction.commit()?;
        Ok(ids)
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
        // An array's elements go with it, however long before it they ended.
        Change::ExpireHistory(before) => ["payloads", "history"].into_iter().try_for_each(|table| {
            let expired = "SELECT number FROM history INDEXED BY history_by_end WHERE ended < ? AND element = -1";
            run(database, &format!("DELETE FROM {table} WHERE number IN ({expired})"), [before])
        }),
        Change::Receipt(receipt) => run(database, "INSERT INTO receipts VALUES (?, ?)", (receipt.at, encode(receipt)?)),
        Change::ExpireReceipts(before) => run(database, "DELETE FROM receipts WHERE at < ?", [before]),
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
