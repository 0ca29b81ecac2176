//! The changes that one input makes. The server commits them together.

use super::Cluster;
use super::routing_waits::RoutingWaits;
use pawl_model::attribute::{QueueKey, ServerKey};
use pawl_model::clock::Reading;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Change, Event, JournalEntry, Order, Subject};
use pawl_model::site::{Queue, ResourceScript, Server};
use pawl_model::{Name, Time};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// An agent that is alive connects again within this many seconds.
pub(crate) const RECONNECTION_SECONDS: u64 = 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    pub unix: Time,
    /// Seconds since this server started, which a change of the clock does not move.
    pub uptime: u64,
    /// As in a [`Reading`].
    pub stepped: Time,
    pub unproven: Time,
}

impl Now {
    pub fn new(Reading { unix, stepped, unproven }: Reading, uptime: u64) -> Self {
        Self { unix, uptime, stepped, unproven }
    }

    /// The latest time that is known to have come. Nothing is expired or deleted by any later one.
    pub(crate) fn proven(self) -> Time {
        self.unix - self.unproven
    }

    /// The seconds until every agent that is alive has found this server.
    pub(crate) fn until_agents_are_known(self) -> u64 {
        RECONNECTION_SECONDS.saturating_sub(self.uptime)
    }
}

#[derive(Clone, Debug)]
pub enum Effect {
    /// Send this job's current attempt, with its payload, to one of its hosts.
    Start(Name, Arc<Job>),
    Order(Name, Order),
    /// Run the `runjob` hooks, and answer with `Input::RunjobAnswer`.
    AskRunjobHooks(Arc<Job>),
    /// Run a script of `server_dyn_res`, and answer with `Input::ScriptAnswer`.
    RunScript(ResourceScript),
    Exit,
}

#[derive(Debug, Default)]
pub struct Output {
    pub changes: Vec<Change>,
    pub events: Vec<Event>,
    pub journal: Vec<JournalEntry>,
    pub effects: Vec<Effect>,
}

/// When the scheduler must next go through the eligible jobs.
#[derive(Default)]
pub(crate) struct PassState {
    /// Something has changed since the last pass.
    pub is_needed: bool,
    /// The starts that a pass makes are no reason for another.
    pub is_running: bool,
    /// When the passing of time alone is a reason for one.
    pub due: Option<Time>,
    /// When a reservation stops waiting for the agent of one of its nodes, or for its turn to move.
    pub relocation_due: Option<Time>,
    /// The first reservation that the last step had no time to move.
    pub next_relocation: Option<u64>,
    /// Jobs with `create_resv_from_job` that have just started.
    pub to_reserve_for: Vec<JobId>,
    /// Hosts that a job has left, and from whose vnodes something is withheld.
    pub hosts_to_arrange: BTreeSet<Name>,
    pub routing: RoutingWaits,
    pub accrual: AccrualSweep,
    /// By queue.
    pub closing: BTreeMap<Name, Closing>,
    /// The job whose review had the last turn.
    pub last_review: Option<JobId>,
}

/// How far the jobs' `accrue_type` has been checked.
#[derive(Default)]
pub(crate) struct AccrualSweep {
    /// Something has changed since the last sweep began.
    pub is_needed: bool,
    /// The first job that the present sweep has not looked at.
    pub next: Option<JobId>,
    /// As an uptime.
    pub last_step: Option<u64>,
}

/// How far the jobs have been ended of a reservation that is gone.
pub(crate) struct Closing {
    pub why: &'static str,
    /// The first job that has not been looked at. None once all have.
    pub next: Option<JobId>,
}

impl PassState {
    pub fn is_closing(&self) -> bool {
        self.closing.values().any(|closing| closing.next.is_some())
    }

    pub fn needed() -> Self {
        Self { is_needed: true, ..Self::default() }
    }
}

pub(crate) struct Transaction<'a> {
    pub cluster: &'a mut Cluster,
    pub pass: &'a mut PassState,
    pub now: Now,
    pub out: &'a mut Output,
}

impl<'a> Transaction<'a> {
    pub fn new(cluster: &'a mut Cluster, pass: &'a mut PassState, now: Now, out: &'a mut Output) -> Self {
        Self { cluster, pass, now, out }
    }

    pub fn store(&mut self, change: Change) {
        self.out.changes.push(change);
    }

    pub fn emit(&mut self, subject: Subject) {
        self.out.events.push(Event { at: self.now.unix, subject });
    }

    pub fn order(&mut self, host: &Name, order: Order) {
        self.out.effects.push(Effect::Order(host.clone(), order));
    }

    pub fn request_pass(&mut self) {
        self.pass.is_needed = true;
    }

    /// Numbers only rise: one that was given out must never name a second job.
    pub fn raise_next_number(&mut self, to: u64) {
        self.cluster.next_number = self.cluster.next_number.max(to);
        self.store(Change::NextNumber(self.cluster.next_number));
    }

    pub fn put_server(&mut self, server: Server) {
        let rules = |server: &Server| {
            let mut settings = server.settings.clone();
            settings.remove(ServerKey::SCHEDULING);
            (settings, server.qos.clone())
        };
        if rules(&server) != rules(&self.cluster.server) {
            self.pass.routing.on_rules_changed();
        }
        let accrues = |server: &Server| server.settings.is_on(ServerKey::ELIGIBLE_TIME_ENABLE);
        self.pass.accrual.is_needed |= accrues(&server) != accrues(&self.cluster.server);
        self.cluster.put_server(server);
        self.store(Change::Server(self.cluster.server.clone()));
    }

    /// Any user can change the queue of a reservation, which seldom has a part in routing.
    fn on_queue_changed(&mut self, name: &str) {
        let is_it = |destination: &Name| destination.split('@').next() == Some(name);
        let mut routing_queues = self.cluster.queues.values().filter(|queue| queue.is_route());
        if routing_queues
            .any(|queue| *queue.name == *name || queue.settings.get(QueueKey::ROUTE_DESTINATIONS).iter().any(is_it))
        {
            self.pass.routing.on_rules_changed();
        }
    }

    pub fn put_queue(&mut self, queue: Queue) {
        let queue = Arc::new(Queue { modified: self.now.unix, ..queue });
        self.cluster.put_queue(&queue.name, Some(queue.clone()));
        self.on_queue_changed(&queue.name);
        self.store(Change::Queue(queue.name.clone(), Some(queue)));
    }

    pub fn remove_queue(&mut self, name: &Name) {
        self.cluster.put_queue(name, None);
        self.on_queue_changed(name);
        self.store(Change::Queue(name.clone(), None));
        let default = self.cluster.server.settings.get(ServerKey::DEFAULT_QUEUE);
        if default.is_some_and(|queue| self.cluster.queue(queue).is_err()) {
            let mut server = Server::clone(&self.cluster.server);
            server.settings.remove(ServerKey::DEFAULT_QUEUE);
            self.put_server(server);
        }
    }
}
