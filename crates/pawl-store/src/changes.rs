//! The statements that store the core's changes.

use crate::amendments::Amendments;
use crate::body::{encode, seal};
use crate::search::Columns;
use crate::sql::{Cell, Database, Statement, sql};
use crate::{Result, key, live};
use foldhash::HashMap;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Payer, Payload, Program};
use pawl_model::message::Change;
use serde::Serialize;

#[derive(PartialEq, Eq, Hash)]
enum Subject<'a> {
    Job(JobId),
    NextNumber,
    Balance(&'a Payer),
    SchedulerBalance(&'a str, &'a Payer),
    PastRuns(&'a str),
}

impl<'a> Subject<'a> {
    fn of(change: &'a Change) -> Option<Self> {
        Some(match change {
            Change::Job(job) => Self::Job(job.id),
            Change::NextNumber(_) => Self::NextNumber,
            Change::Balance(payer, _) => Self::Balance(payer),
            Change::SchedulerBalance(scheduler, payer, _) => Self::SchedulerBalance(scheduler, payer),
            Change::PastRuns(user, _) => Self::PastRuns(user),
            _ => return None,
        })
    }
}

/// How many changes are encoded at a time.
const PART: usize = 512;

/// Of several versions of one thing, only the last is written. Receipts and expiry are left to the caller.
pub fn store(database: &dyn Database, changes: &[Change], amendments: &mut Amendments) -> Result<()> {
    let last: HashMap<Subject, usize> =
        changes.iter().enumerate().filter_map(|(at, change)| Some((Subject::of(change)?, at))).collect();
    let is_last = |(at, change): &(usize, &Change)| Subject::of(change).is_none_or(|subject| last[&subject] == *at);
    let kept = Vec::from_iter(changes.iter().enumerate().filter(is_last).map(|(_, change)| change));
    let mut parts = kept.chunks(PART).map(|part| {
        let mut all = Vec::new();
        for change in part {
            if let Change::Job(job) = change
                && amendments.try_amend(&mut all, job)?
            {
                continue;
            }
            add(&mut all, change)?;
        }
        Ok(all)
    });
    let run = |part: Result<Vec<Statement>>| database.run(&part?).map(drop);
    if kept.len() <= 4 * PART {
        return parts.try_for_each(run);
    }
    // Another thread encodes the next part while the database takes this one.
    std::thread::scope(|scope| {
        let (sender, encoded) = std::sync::mpsc::sync_channel(2);
        scope.spawn(move || parts.try_for_each(|part| sender.send(part).ok()));
        encoded.into_iter().try_for_each(run)
    })
}

/// Stores an object, or removes it.
pub fn object(kind: &'static str, name: &[u8], value: Option<&impl Serialize>) -> Result<Statement<'static>> {
    let put = "INSERT INTO objects VALUES (?1, ?2, ?3) ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body";
    Ok(match value {
        Some(value) => sql!(put, kind, name.to_vec(), encode(value)?),
        None => sql!("DELETE FROM objects WHERE kind = ?1 AND name = ?2", kind, name.to_vec()),
    })
}

fn add<'a>(all: &mut Vec<Statement<'a>>, change: &'a Change) -> Result<()> {
    let statement = match change {
        Change::Server(server) => object("server", b"", Some(server))?,
        Change::Resources(resources) => object("resources", b"", Some(resources))?,
        Change::Hooks(hooks) => object("hooks", b"", Some(hooks))?,
        Change::NextNumber(number) => object("next_number", b"", Some(number))?,
        Change::Invitations(invitations) => object("invitations", b"", Some(invitations))?,
        Change::Balance(payer, balance) => {
            // Users choose these names, and PostgreSQL refuses a long key.
            let digest = ring::digest::digest(&ring::digest::SHA256, &encode(payer)?);
            object("balance", digest.as_ref(), balance.map(|balance| (payer, balance)).as_ref())?
        }
        Change::SchedulerBalance(scheduler, payer, balance) => {
            let digest = ring::digest::digest(&ring::digest::SHA256, &encode(&(scheduler, payer))?);
            object("scheduler_balance", digest.as_ref(), balance.map(|balance| (scheduler, payer, balance)).as_ref())?
        }
        // The kind keeps the name under which it is stored.
        Change::PastRuns(user, past) => object("habits", user.as_bytes(), Some(&(user, past)))?,
        Change::Queue(name, queue) => object("queue", name.as_bytes(), queue.as_ref())?,
        Change::Node(name, node) => object("node", name.as_bytes(), node.as_ref())?,
        Change::Peer(name, peer) => object("peer", name.as_bytes(), peer.as_ref())?,
        Change::Reservation(number, held) => object("reservation", &number.to_be_bytes(), held.as_ref())?,
        Change::Review(id, review) => {
            object("review", id.to_string().as_bytes(), review.as_ref().map(|review| (id, review)).as_ref())?
        }
        Change::Job(job) => job_statement(all, job)?,
        Change::Payload(number, payload) => {
            let rest = Payload {
                program: Program { script: None, arguments: payload.program.arguments.clone() },
                variables: payload.variables.clone(),
                submit_arguments: payload.submit_arguments.clone(),
            };
            let script = payload.program.script.as_ref().map_or(Cell::Null, |script| seal(script.to_vec()).into());
            sql!("INSERT INTO payloads VALUES (?1, ?2, ?3)", *number, encode(&rest)?, script)
        }
        Change::Purge(id) => {
            all.extend(purge(key(*id).0, key(*id).0));
            return Ok(());
        }
        Change::PurgeElements(first, last) => {
            let (number, element) = key(*first);
            sql!(
                "DELETE FROM history WHERE number = ?1 AND element BETWEEN ?2 AND ?3",
                number,
                element,
                i64::from(*last)
            )
        }
        Change::Receipt(_) | Change::ExpireHistory(_) | Change::ExpireReceipts(_) => return Ok(()),
    };
    all.push(statement);
    Ok(())
}

/// Of the jobs with these numbers and all between.
pub fn purge(first: i64, last: i64) -> [Statement<'static>; 2] {
    ["DELETE FROM payloads WHERE number BETWEEN ?1 AND ?2", "DELETE FROM history WHERE number BETWEEN ?1 AND ?2"]
        .map(|text| sql!(text, first, last))
}

/// An ended job leaves its table by a statement of its own, which is added to `before`.
fn job_statement<'a>(before: &mut Vec<Statement<'a>>, job: &'a Job) -> Result<Statement<'a>> {
    let (number, element) = key(job.id);
    let Some(end) = job.end() else {
        let put =
            "INSERT INTO jobs VALUES (?1, ?2, ?3) ON CONFLICT (number, element) DO UPDATE SET body = excluded.body";
        return Ok(sql!(put, number, element, live::encode(job)?));
    };
    before.push(sql!("DELETE FROM jobs WHERE number = ?1 AND element = ?2", number, element));
    let put = "INSERT INTO history VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) \
        ON CONFLICT (number, element) DO UPDATE SET ended = excluded.ended, body = excluded.body";
    let Columns { outcome, name, nodes } = Columns::of(job);
    Ok(sql!(put, number, element, end.at, &*job.owner.user, &*job.queue, outcome, name, nodes, encode(job)?))
}
