//! The cluster as a state machine. An input and the time go in; changes to store, a reply and
//! effects come out. No I/O, clock or thread.
//!
//! The caller must store the changes of an [`Output`] before it lets the reply or any effect out.

// Each module uses only those above it.
mod state;

mod admission;
mod dynamic_resources;
mod membership;
mod nodes;
mod receipts;
mod usage;

mod jobs;
mod site;

mod job_commands;
mod reports;
mod reservations;

mod clock_steps;
mod scheduling;

mod queries;
mod self_check;

pub use job_commands::{Steps, check_action, check_submission};
pub use pawl_sched::LocalZone;
pub use queries::{Reader, ReaderCache};
pub use receipts::{Receipts, StoredReceipts};
pub use reservations::fit_queue;
pub use state::{Cluster, Effect, History, Now, Output};

use jobs::Jobs;
use membership::Claims;
use nodes::Agents;
use pawl_model::attribute::Edit;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Pool, RunId};
use pawl_model::message::{Caller, Change, Command, Reply, Report, Saved, Token};
use pawl_model::node::{Applicant, Claimant, Key};
use pawl_model::site::{DEFAULT_SCHEDULER, Queue, ResourceScript, Server};
use pawl_model::{Dialect, Name, bounds};
use scheduling::Timers;
use state::{PassState, Transaction};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum Input {
    Command(Caller, Token, Command),
    Report(Name, Report),
    Disconnected(Name),
    /// This node's agent is alive, but was turned away for its version.
    AgentRefused {
        node: Name,
        why: String,
    },
    /// With the digest of its token, if it has one.
    Application(Applicant, Option<Key>),
    /// From the agent beside a server, which has proven that it can read the database.
    HeadApplication(Applicant),
    /// An agent that has proven this host's key asks to connect from this machine.
    Claim {
        host: Name,
        machine: Claimant,
        address: std::net::IpAddr,
    },
    /// No repeat of this user's command can come any more.
    Heard(Name, Token),
    /// The first line of a script of `server_dyn_res`, or why it has none.
    ScriptAnswer {
        script: ResourceScript,
        output: Result<String, String>,
    },
    /// What the `runjob` hooks changed, and why they refuse the start if they do.
    RunjobAnswer {
        run: RunId,
        edits: Vec<Edit>,
        refusal: Option<String>,
    },
    /// What the `postqueuejob` hooks changed of a job that they saw like this.
    PostqueuejobAnswer {
        seen: Arc<Job>,
        edits: Vec<Edit>,
    },
    /// The `postqueuejob` hooks have no answer for a job.
    PostqueuejobFailure {
        id: JobId,
        why: String,
    },
}

/// How a new home begins.
pub struct InitialState {
    pub name: Name,
    pub dialect: Dialect,
    pub by_root: bool,
}

impl InitialState {
    fn create(&self, now: Now, out: &mut Output) -> Saved {
        let server = Server::initial(self.name.clone(), self.dialect, self.by_root);
        let queue = Queue::initial(self.dialect, now.unix);
        out.changes.push(Change::Server(Arc::new(server.clone())));
        out.changes.push(Change::Queue(queue.name.clone(), Some(Arc::new(queue.clone()))));
        out.changes.push(Change::NextNumber(1));
        Saved { server: Some(server), queues: vec![queue], next_number: 1, ..Saved::default() }
    }
}

/// All but the cluster is of no use to readers, and is rebuilt after a restart.
pub struct Core {
    cluster: Cluster,
    receipts: Receipts,
    pool: Pool,
    agents: Agents,
    pass: PassState,
    timers: Timers,
    claims: Claims,
    /// The time of the last input, or of the start.
    last_time: Now,
    is_just_started: bool,
}

impl Core {
    pub fn new(mut saved: Saved, initial: &InitialState, now: Now, out: &mut Output) -> Self {
        if saved.server.is_none() {
            saved = initial.create(now, out);
        }
        let jobs = std::mem::take(&mut saved.jobs);
        let mut receipts = StoredReceipts::default();
        for receipt in std::mem::take(&mut saved.receipts) {
            receipts.add(receipt);
        }
        let agents = Agents::all_silent(&saved.nodes, now.uptime);
        let mut cluster = Cluster::restore(saved);
        let mut pool = Pool::default();
        cluster.put_all_jobs(jobs.into_iter().map(|mut job| {
            pool.compact(&mut job);
            Arc::new(job)
        }));
        Self {
            cluster,
            receipts: receipts.into(),
            pool,
            agents,
            pass: PassState::needed(),
            timers: Timers::default(),
            claims: Claims::default(),
            last_time: now,
            is_just_started: true,
        }
    }

    /// In place of [`Saved::jobs`], for more than can be held twice. It must come before any input, and the jobs are
    /// best compacted by a pool.
    pub fn restore_jobs(&mut self, jobs: impl Iterator<Item = Arc<Job>>) {
        self.cluster.put_all_jobs(jobs);
    }

    /// In place of [`Saved::receipts`], so that they can be gathered while the jobs are.
    pub fn restore_receipts(&mut self, receipts: Receipts) {
        self.receipts = receipts;
    }

    /// The zone of dedicated time and prime time. It is UTC until this is called.
    pub fn set_time_zone(&mut self, zone: LocalZone) {
        self.cluster.zone = zone;
    }

    /// For a simulated pool of processors, where it does not matter which ones a job has. Numbering them would cost as much
    /// as the pool is wide. It must come before any job.
    pub fn only_count_cpus(&mut self) {
        self.cluster.hosts.only_counts_cpus = true;
    }

    /// For a simulation, in which the resources of `server_dyn_res` hold no job back.
    pub fn run_no_scripts(&mut self) {
        self.cluster.dynamic.freeze();
    }

    /// Cloning this is cheap, and gives readers a snapshot.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Whether a command with this token would be given its earlier reply, in place of being carried out.
    pub fn has_answered(&self, caller: &Caller, token: Token) -> bool {
        self.earlier_reply(caller, token).is_some_and(|reply| !matches!(reply, Reply::Unfinished(_)))
    }

    /// To the command with this token, or to its latest step.
    pub fn earlier_reply(&self, caller: &Caller, token: Token) -> Option<Reply> {
        self.receipts.reply(caller, token, &self.cluster.server.name)
    }

    /// Applies one input. Only a command, an application, a claim or one from `postqueuejob` hooks has a reply. Jobs
    /// start in [`Self::advance`].
    pub fn handle(&mut self, input: Input, history: &dyn History, now: Now, out: &mut Output) -> Option<Reply> {
        let Self { cluster, receipts, pool, agents, pass, .. } = self;
        let mut jobs = Jobs::new(Transaction::new(cluster, pass, now, out), history, pool);
        catch_up(&mut jobs, &mut self.last_time, &mut self.is_just_started);
        let mut reply = None;
        match input {
            Input::Command(caller, token, Command::Act { jobs: names, action }) => {
                reply = Some(match Steps::new(caller, token, names, action) {
                    Ok(mut steps) => steps.take(&mut jobs, receipts, u64::MAX),
                    Err(fault) => Reply::Refused(fault),
                });
            }
            Input::Command(caller, token, command) => {
                let earlier = receipts.reply(&caller, token, &jobs.cluster().server.name);
                reply = earlier.or_else(|| match carry_out(&mut jobs, agents, &caller, command) {
                    Ok(reply) => Some(receipts.keep(&mut jobs.tx, &caller, token, reply)),
                    Err(fault) => Some(Reply::Refused(fault)),
                });
            }
            Input::Report(node, report) => reports::on_report(&mut jobs, agents, &node, report),
            Input::Disconnected(node) => {
                self.claims.on_disconnected(&node, now.uptime);
                reports::on_disconnected(&mut jobs, agents, &node);
            }
            Input::Claim { host, machine, address } => {
                reply = Some(self.claims.judge(&mut jobs.tx, &host, &machine, address).unwrap_or_else(Reply::Refused));
            }
            Input::AgentRefused { node, why } => reports::on_agent_refused(&mut jobs.tx, agents, &node, why),
            Input::Heard(user, token) => receipts.forget(&user, token),
            Input::ScriptAnswer { script, output } => dynamic_resources::on_answer(&mut jobs.tx, &script, output),
            Input::RunjobAnswer { run, edits, refusal } => jobs.on_runjob_answer(run, &edits, refusal),
            Input::PostqueuejobAnswer { seen, edits } => {
                reply = Some(jobs.on_postqueuejob_answer(&seen, &edits).map_or_else(Reply::Refused, |()| Reply::DONE));
            }
            Input::PostqueuejobFailure { id, why } => {
                jobs.on_postqueuejob_failure(id, &why);
                reply = Some(Reply::DONE);
            }
            Input::HeadApplication(applicant) => {
                reply = Some(membership::enrol_head(&mut jobs.tx, &applicant).unwrap_or_else(Reply::Refused));
            }
            Input::Application(applicant, token) => {
                reply = Some(membership::on_application(&mut jobs.tx, applicant, token).unwrap_or_else(Reply::Refused));
            }
        }
        jobs.review_dependents();
        reply
    }

    /// Carries out a bounded part of a command on jobs, which [`Self::handle`] would carry out whole. Call it again, once
    /// the changes are stored, for as long as it returns [`Reply::Unfinished`].
    pub fn step(&mut self, steps: &mut Steps, history: &dyn History, now: Now, out: &mut Output) -> Reply {
        let Self { cluster, receipts, pool, pass, .. } = self;
        let mut jobs = Jobs::new(Transaction::new(cluster, pass, now, out), history, pool);
        catch_up(&mut jobs, &mut self.last_time, &mut self.is_just_started);
        let reply = steps.take(&mut jobs, receipts, bounds::STEP_JOBS);
        jobs.review_dependents();
        reply
    }

    /// Whether [`Self::advance`] is in the middle of a large change, of which each call makes one step.
    pub fn is_between_steps(&self) -> bool {
        scheduling::is_between_steps(&self.cluster, &self.pass)
    }

    /// Does what is due and starts what can start. Returns the seconds until it should be called
    /// again if no input comes first: zero when it stopped short to let inputs in.
    pub fn advance(&mut self, history: &dyn History, now: Now, out: &mut Output) -> u64 {
        let Self { cluster, receipts, pool, agents, pass, timers, .. } = self;
        let mut jobs = Jobs::new(Transaction::new(cluster, pass, now, out), history, pool);
        catch_up(&mut jobs, &mut self.last_time, &mut self.is_just_started);
        let silence = reports::give_up_silent_nodes(&mut jobs, agents);
        let time_out = nodes::failing::end_time_outs(&mut jobs.tx);
        let expiry = timers.expire(&mut jobs, receipts);
        let pause = scheduling::advance(&mut jobs).min(expiry);
        let sweep = jobs.sweep_accrue_types();
        [silence, time_out, sweep].into_iter().flatten().fold(pause, u64::min)
    }
}

/// Comes before anything else that an input does.
fn catch_up(jobs: &mut Jobs, last_time: &mut Now, is_just_started: &mut bool) {
    let before = std::mem::replace(last_time, jobs.tx.now);
    clock_steps::follow(jobs, before);
    if std::mem::take(is_just_started) {
        resume_after_start(jobs);
    }
}

fn resume_after_start(jobs: &mut Jobs) {
    usage::move_future_times_back(&mut jobs.tx);
    usage::skip_unproven_time(&mut jobs.tx);
    jobs.ask_runjob_hooks_again();
    usage::recount_rates(&mut jobs.tx);
    nodes::failing::restart_time_outs(&mut jobs.tx);
    site::report_ignored_settings(&mut jobs.tx);
}

/// A command that is refused has changed nothing.
fn carry_out(jobs: &mut Jobs, agents: &mut Agents, caller: &Caller, command: Command) -> Result<Reply, Fault> {
    jobs.cluster().permit(caller)?;
    jobs.cluster().require_trusted_host(caller)?;
    let tx = &mut jobs.tx;
    match command {
        Command::Submit(submission) => job_commands::submit(jobs, caller, &submission),
        Command::Act { .. } => unreachable!("it is carried out in steps"),
        Command::Swap(one, other) => job_commands::swap(jobs, caller, &one, &other),
        Command::Import(imported) => job_commands::import(jobs, caller, &imported),
        Command::Reserve(request) => reservations::create(jobs, caller, &request),
        Command::AlterReservation(change) => reservations::alter(tx, caller, &change),
        Command::DeleteReservation(name) => reservations::delete(jobs, caller, &name),
        Command::Manage { verb, object, name, edits } => site::manage(tx, agents, caller, verb, object, name, edits),
        Command::ImportHook(name, content) => site::import_hook(tx, caller, &name, content),
        Command::ChangeMembership(change) => site::change_membership(tx, agents, caller, change),
        Command::SetUsage(change) => usage::set(tx, caller, DEFAULT_SCHEDULER, change),
        Command::SetUsageOf(scheduler, change) => usage::set(tx, caller, &scheduler, change),
        Command::Shutdown(manner) => scheduling::shut_down(jobs, caller, manner),
    }
}
