//! The cluster as a state machine. An input and the time go in; changes to store, a reply and
//! effects come out. No I/O, clock or thread.
//!
//! The caller must store the changes of an [`Output`] before it lets the reply or any effect out.

mod act;
mod admit;
mod agents;
mod alter;
mod boards;
mod census;
mod check;
mod checkpoint;
mod cluster;
mod crew;
mod depend;
mod forecast;
mod founding;
mod hooks;
mod inherit;
mod ledger;
mod life;
mod manage;
mod peers;
mod qos;
mod read;
mod receipts;
mod reserve;
mod schedule;
mod submit;
mod trust;

pub use cluster::Cluster;
pub use read::{Findings, Reader};
pub use receipts::{Receipts, StoredReceipts};

use pawl_model::attribute::Edit;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Pool, RunId};
use pawl_model::message::{Caller, Change, Command, Order, Record, Reply, Report, Saved, Token};
use pawl_model::node::{Applicant, HostFacts, Key};
use pawl_model::{Dialect, Name, Time};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    pub unix: Time,
    /// Seconds since this server started, which a change of the clock does not move.
    pub uptime: u64,
    /// Seconds that local time is ahead of UTC.
    pub utc_offset: Time,
}

/// The ended jobs, including those whose changes the caller has yet to store.
pub trait History {
    fn ended(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault>;
}

#[derive(Clone, Debug)]
pub enum Input {
    Command(Caller, Token, Command),
    Report(Name, Report),
    Disconnected(Name),
    /// With the digest of its token, if it has one.
    Application(Applicant, Option<Key>),
    /// From the agent beside a server, which has proven that it can read the database.
    HeadApplication(Applicant),
    /// No repeat of this user's command can come any more.
    Heard(Name, Token),
    /// What the `runjob` hooks changed, and why they refuse the start if they do.
    Vetted(RunId, Vec<Edit>, Option<String>),
}

#[derive(Clone, Debug)]
pub enum Effect {
    /// Send this job's current attempt, with its payload, to one of its nodes.
    Start(Name, Arc<Job>),
    Order(Name, Order),
    /// Ask the `runjob` hooks, and answer with [`Input::Vetted`].
    Vet(Arc<Job>),
    Exit,
}

#[derive(Debug, Default)]
pub struct Output {
    pub changes: Vec<Change>,
    pub records: Vec<Record>,
    pub effects: Vec<Effect>,
}

/// How a new home begins.
pub struct InitialState {
    pub name: Name,
    pub dialect: Dialect,
    pub by_root: bool,
}

pub struct Core {
    cluster: Cluster,
    memory: Memory,
}

/// What readers do not need, and what is rebuilt after a restart.
#[derive(Default)]
struct Memory {
    receipts: Receipts,
    pool: Pool,
    /// The agents that are connected, whether or not their nodes exist.
    links: HashMap<Name, HostFacts>,
    /// The uptime at which each node with no agent was last heard.
    silent_since: BTreeMap<Name, u64>,
    /// Those of them that this server saw go; the others may only be slow to find it.
    departed: BTreeSet<Name>,
    /// Something has changed since the last pass over the line.
    is_stirred: bool,
    /// During a pass, the starts that it makes are no reason for another.
    is_in_pass: bool,
    /// When the passing of time alone is a reason for one.
    next_pass: Option<Time>,
    /// The starts that an earlier server had no answer to.
    unvetted: Vec<Arc<Job>>,
    next_expiry: u64,
    /// The uptime at which a shutdown was asked for.
    closing_since: u64,
}

/// The handling of one input.
struct Turn<'a> {
    cluster: &'a mut Cluster,
    memory: &'a mut Memory,
    history: &'a dyn History,
    now: Now,
    out: &'a mut Output,
    /// The jobs that ended in this turn, or None for those purged in it.
    ended: HashMap<JobId, Option<Arc<Job>>>,
    /// Jobs that have moved on, and whose dependents have not been judged again.
    advanced: VecDeque<Arc<Job>>,
}

impl Core {
    pub fn new(mut saved: Saved, founding: &InitialState, now: Now, out: &mut Output) -> Self {
        if saved.server.is_none() {
            founding.furnish(&mut saved, now.unix, out);
        }
        let mut memory = Memory { is_stirred: true, ..Memory::default() };
        let jobs = std::mem::take(&mut saved.jobs);
        let receipts = std::mem::take(&mut saved.receipts);
        memory.silent_since = saved
            .nodes
            .iter()
            .filter(|node| node.board_of.is_none())
            .map(|node| (node.name.clone(), now.uptime))
            .collect();
        let mut core = Self { cluster: Cluster::restore(saved), memory };
        let mut pool = Pool::default();
        core.restore_jobs(jobs.into_iter().map(|mut job| {
            pool.compact(&mut job);
            Arc::new(job)
        }));
        core.memory.pool = pool;
        let mut stored = StoredReceipts::default();
        receipts.into_iter().for_each(|receipt| stored.add(receipt));
        core.restore_receipts(stored.into());
        core
    }

    /// In place of [`Saved::jobs`], for more than can be held twice. It must come before any input, and the jobs are
    /// best compacted by a pool.
    pub fn restore_jobs(&mut self, jobs: impl Iterator<Item = Arc<Job>>) {
        let unvetted = &mut self.memory.unvetted;
        self.cluster.put_all_jobs(
            jobs.inspect(|job| unvetted.extend(job.running().is_some_and(|run| !run.is_vetted).then(|| job.clone()))),
        );
    }

    /// In place of [`Saved::receipts`], so that they can be gathered while the jobs are.
    pub fn restore_receipts(&mut self, receipts: Receipts) {
        self.memory.receipts = receipts;
    }

    /// Cloning this is cheap, and gives readers a snapshot.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Whether a command with this token would be given its earlier reply, in place of being carried out.
    pub fn has_answered(&self, caller: &Caller, token: Token) -> bool {
        self.memory.receipts.reply(caller, token, &self.cluster.server.name).is_some()
    }

    /// Applies one input. Only a command or an application has a reply. Jobs start in [`Self::advance`].
    pub fn handle(&mut self, input: Input, history: &dyn History, now: Now, out: &mut Output) -> Option<Reply> {
        let mut turn = Turn::new(&mut self.cluster, &mut self.memory, history, now, out);
        let mut reply = None;
        match input {
            Input::Command(caller, token, command) => reply = Some(turn.once(&caller, token, command)),
            Input::Report(node, report) => turn.on_report(&node, report),
            Input::Heard(user, token) => turn.memory.receipts.forget(&user, token),
            Input::HeadApplication(applicant) => {
                reply = Some(turn.enrol_head(&applicant).unwrap_or_else(Reply::Refused))
            }
            Input::Vetted(run, edits, veto) => turn.on_vetted(run, &edits, veto),
            Input::Disconnected(node) => turn.on_disconnected(&node),
            Input::Application(applicant, token) => {
                reply = Some(turn.on_application(applicant, token).unwrap_or_else(Reply::Refused))
            }
        }
        turn.judge_dependents();
        reply
    }

    /// Does what is due and starts what can start. Returns the seconds until it should be called
    /// again if no input comes first: zero when it stopped short to let inputs in.
    pub fn advance(&mut self, history: &dyn History, now: Now, out: &mut Output) -> u64 {
        Turn::new(&mut self.cluster, &mut self.memory, history, now, out).advance()
    }
}

impl<'a> Turn<'a> {
    fn new(
        cluster: &'a mut Cluster,
        memory: &'a mut Memory,
        history: &'a dyn History,
        now: Now,
        out: &'a mut Output,
    ) -> Self {
        cluster.utc_offset = now.utc_offset;
        Self { cluster, memory, history, now, out, ended: HashMap::new(), advanced: VecDeque::new() }
    }

    /// A command that is refused has changed nothing.
    fn obey(&mut self, caller: &Caller, command: Command) -> Result<Reply, Fault> {
        self.cluster.permit(caller)?;
        self.cluster.require_voucher(caller)?;
        match command {
            Command::Submit(submission) => self.submit(caller, &submission),
            Command::Act { jobs, action } => self.act(caller, &jobs, &action),
            Command::Swap(one, other) => self.swap(caller, &one, &other),
            Command::Manage { verb, object, name, edits } => self.manage(caller, verb, object, &name, &edits),
            Command::Reserve(booking) => self.reserve(caller, &booking),
            Command::AlterReservation(amendment) => self.alter_reservation(caller, &amendment),
            Command::DeleteReservation(name) => self.delete_reservation(caller, &name),
            Command::ChangeMembership(admission) => self.admit(caller, admission),
            Command::ImportHook(name, content) => self.import_hook(caller, &name, content),
            Command::SetUsage(change) => self.recharge(caller, change),
            Command::Import(relics) => self.inherit(caller, &relics),
            Command::Shutdown(manner) => self.shut_down(caller, manner),
        }
    }
}
