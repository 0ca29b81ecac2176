//! Answers from a snapshot of the cluster.

use crate::forecast::{FAR, GLANCE};
use crate::{Cluster, History};
use pawl_model::access::Rank;
use pawl_model::attribute::Role;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::Job;
use pawl_model::message::{
    Caller, Ended, JobView, Load, NodeView, QueueView, ReservationView, ServerView, Submission, Wait,
};
use pawl_model::reservation::Reservation;
use pawl_model::value::Party;
use pawl_model::{Name, Time};
use pawl_sched::{Lacks, Outlook};
use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

impl Cluster {
    pub fn history_seconds(&self) -> u64 {
        if self.server.keeps_history() { self.server.history_seconds() } else { 0 }
    }

    /// The earliest end at which a job of this queue is still shown.
    pub fn shown_since(&self, ended: Ended, queue: &str, now: Time) -> Time {
        let seconds = match ended {
            Ended::Hidden => 0,
            Ended::Recent => self.server.keep_completed(self.queues.get(queue).map(|queue| &**queue)),
            Ended::Kept => self.history_seconds(),
        };
        if seconds == 0 { Time::MAX } else { now.saturating_sub_unsigned(seconds) }
    }

    /// The earliest end at which any job is still shown.
    pub fn any_shown_since(&self, ended: Ended, now: Time) -> Time {
        self.queues
            .keys()
            .map(|queue| self.shown_since(ended, queue, now))
            .fold(self.shown_since(ended, "", now), Time::min)
    }

    /// A job in any state, or an element that never became a job of its own.
    pub fn find(&self, id: JobId, history: &dyn History) -> Result<Option<Arc<Job>>, Fault> {
        let whole = |id| self.job(id).map_or_else(|| history.ended(id), |job| Ok(Some(job.clone())));
        let own = whole(id)?;
        let (None, Some(index)) = (&own, id.index) else { return Ok(own) };
        let parent =
            whole(id.parent())?.filter(|job| job.array.as_ref().is_some_and(|array| array.indices.contains(index)));
        Ok(parent.map(|parent| Arc::new(parent.element(index))))
    }

    /// The job that a user means, given a way to find a job in any state.
    pub fn resolve(
        &self,
        name: &JobRef,
        now: Time,
        find: impl Fn(JobId) -> Result<Option<Arc<Job>>, Fault>,
    ) -> Result<Arc<Job>, Fault> {
        let unknown = || Fault::new(Cause::UnknownJob, format!("there is no job {}", name.in_full(&self.server.name)));
        let is_remembered = |job: &Arc<Job>| {
            let since =
                self.shown_since(Ended::Kept, &job.queue, now).min(self.shown_since(Ended::Recent, &job.queue, now));
            let since = if self.server.keeps_history() { since } else { Time::MAX };
            job.end().is_none_or(|end| end.at >= since) || self.jobs.contains_key(&job.id.parent())
        };
        let is_here = name.server.as_deref().is_none_or(|server| self.is_own_name(server));
        let whole = find(name.id().parent())?.filter(|job| is_here && is_remembered(job)).ok_or_else(unknown)?;
        let outside = || Fault::new(Cause::NoSuchElement, format!("array {} has no such index", whole.id));
        match (&name.part, &whole.array) {
            (Part::Plain, _) | (Part::Array, Some(_)) => Ok(whole),
            (_, None) => Err(unknown()),
            (Part::Element(index), Some(array)) if array.purged.contains(*index) => Err(unknown()),
            (Part::Element(_), Some(_)) => find(name.id())?.ok_or_else(outside),
            (Part::Elements(chosen), Some(array)) if array.indices.clone().take(chosen).is_empty() => Err(outside()),
            (Part::Elements(_), Some(_)) => Ok(whole),
        }
    }

    fn load(&self, queue: Option<&Name>) -> Load {
        let amounts = &self.indexes.tallies.active(queue, Party::Everyone, Name::default()).amounts;
        let is_counted = |name: &&Name| {
            matches!(self.catalog.role(name), Role::Takes | Role::Pooled) || matches!(&***name, "nodect" | "mpiprocs")
        };
        let assigned =
            amounts.names().filter(is_counted).map(|name| (name.clone(), self.catalog.value(name, amounts.get(name))));
        Load { assigned: assigned.collect(), ..self.indexes.censuses.of(queue) }
    }

    pub fn server_view(&self) -> ServerView {
        let server = self.server.clone();
        let next_number = self.next_number;
        ServerView { server, load: self.load(None), next_number, shutting_down: self.shutdown.is_some() }
    }

    pub fn queue_views(&self) -> Vec<QueueView> {
        let mut queues: Vec<_> = self.queues.values().cloned().collect();
        queues.sort_by_key(|queue| queue.position);
        queues
            .into_iter()
            .map(|queue| QueueView {
                load: self.load(Some(&queue.name)),
                has_nodes: self.hosts.has_tied_to(&queue.name),
                queue,
            })
            .collect()
    }

    pub fn node_views(&self, now: Time) -> Vec<NodeView> {
        let view = |host: &pawl_sched::Host| {
            let held = host.bookings.iter().filter_map(|booking| self.reservations.get(&booking.reservation));
            let reservations: std::collections::BTreeSet<Name> = held.map(|held| held.name.clone()).collect();
            NodeView {
                node: host.node.clone(),
                sample: Default::default(),
                tenants: host.tenants.iter().map(|tenant| (**tenant).clone()).collect(),
                reservations: reservations.into_iter().collect(),
                reserved_whole: host
                    .bookings
                    .iter()
                    .any(|booking| booking.start <= now && host.node.gives_exclusively(booking.exclusive)),
            }
        };
        let mut views: Vec<NodeView> = self.hosts.iter().map(view).collect();
        views.sort_by_key(|view| view.node.position);
        views
    }

    pub(crate) fn is_degraded(&self, reservation: &Reservation) -> bool {
        let next = reservation.next();
        let is_usable = |host: &pawl_sched::Host| {
            host.node.takes_jobs()
                && !host
                    .bookings
                    .iter()
                    .any(|other| other.maintenance && other.start < next.end && other.end > next.start)
        };
        !reservation.maintenance && !next.shares.iter().all(|share| self.hosts.get(&share.node).is_some_and(is_usable))
    }

    pub fn reservation_views(&self) -> Vec<ReservationView> {
        self.reservations
            .values()
            .map(|held| ReservationView { degraded: self.is_degraded(held), reservation: held.clone() })
            .collect()
    }

    /// The job that a submission would make, without making it.
    pub fn rehearse(
        &self,
        caller: &Caller,
        submission: &Submission,
        history: &dyn History,
        now: Time,
    ) -> Result<JobView, Fault> {
        self.require_voucher(caller)?;
        let (cluster, job) = self.with_job(caller, submission, history, now)?;
        let mut view = Reader::new(&cluster, caller, now).view(job.clone(), false);
        // A job that could never run is worth knowing about even while it is held or its queue is stopped.
        let queue = cluster.queues.get(&job.queue).filter(|queue| !queue.is_route());
        let never = queue.and_then(|queue| cluster.view(now).never_fits(&job, queue));
        view.estimate =
            never.is_none().then(|| cluster.forecast(now, Some(job.id), FAR).get(&job.id).copied()).flatten();
        view.wait = never.map(|lack| Wait::Nodes { lack, never: true }).or(view.wait);
        Ok(view)
    }
}

/// What is worked out once for a snapshot, however many pages its listing has.
#[derive(Default)]
pub struct Findings {
    lacks: Lacks,
    outlook: OnceCell<Outlook>,
    starts: OnceCell<HashMap<JobId, Time>>,
}

/// One caller's look at the jobs.
pub struct Reader<'a> {
    cluster: &'a Cluster,
    caller: &'a Caller,
    rank: Rank,
    is_vouched_for: bool,
    now: Time,
    pub findings: Findings,
}

impl<'a> Reader<'a> {
    pub fn new(cluster: &'a Cluster, caller: &'a Caller, now: Time) -> Self {
        Self {
            cluster,
            caller,
            rank: cluster.rank(caller),
            is_vouched_for: cluster.require_voucher(caller).is_ok(),
            now,
            findings: Findings::default(),
        }
    }

    fn owns(&self, job: &Job) -> bool {
        job.owner.user == self.caller.identity.user
    }

    pub fn may_see(&self, job: &Job) -> bool {
        self.owns(job) || self.may_see_others()
    }

    pub fn may_see_others(&self) -> bool {
        self.rank > Rank::User || self.cluster.server.settings.is_on("query_other_jobs")
    }

    /// Variables and arguments can hold secrets.
    pub fn may_see_payload(&self, job: &Job) -> bool {
        (self.owns(job) && self.is_vouched_for) || self.rank == Rank::Manager
    }

    /// What the caller may know of a job. Every job that leaves the server passes through here.
    pub fn visible(&self, job: Arc<Job>) -> Arc<Job> {
        if self.may_see_payload(&job) {
            return job;
        }
        job.without_private_text().map_or(job, Arc::new)
    }

    fn outlook(&self) -> &Outlook {
        self.findings.outlook.get_or_init(|| Outlook::of(&self.cluster.view(self.now)))
    }

    /// Unless `is_asked_for`, it looks beyond the jobs that have room reserved only while the line is short.
    pub fn estimate(&self, job: &Job, is_asked_for: bool) -> Option<Time> {
        let cluster = self.cluster;
        let is_waiting = job.state == pawl_model::job::State::Waiting;
        let effort = if is_asked_for {
            FAR
        } else if cluster.jobs.len() <= GLANCE / 2 {
            GLANCE
        } else {
            0
        };
        let starts = (is_waiting && effort > 0)
            .then(|| self.findings.starts.get_or_init(|| cluster.forecast(self.now, None, effort)));
        starts
            .and_then(|starts| starts.get(&job.id).copied())
            .or_else(|| job.is_eligible().then(|| self.outlook().start_of(job.id))?)
    }

    fn wait(&mut self, job: &Job) -> Option<Wait> {
        let view = self.cluster.view(self.now);
        let Findings { lacks, outlook, .. } = &mut self.findings;
        job.is_eligible().then(|| view.explain(job, lacks, || outlook.get_or_init(|| Outlook::of(&view))))?
    }

    pub fn view(&mut self, job: Arc<Job>, with_dependents: bool) -> JobView {
        let cluster = self.cluster;
        let id = job.id;
        let mut dependents = Vec::new();
        for waiter in
            cluster.dependents_of(id).filter(|_| with_dependents).filter_map(|waiter| cluster.jobs.get(&waiter))
        {
            let open = waiter.dependencies.iter().filter(|on| on.on == id && !on.met);
            dependents.extend(open.map(|on| (on.condition, waiter.id, waiter.array.is_some())));
        }
        JobView {
            wait: self.wait(&job),
            estimate: None,
            in_live_array: id.index.is_some() && cluster.jobs.contains_key(&id.parent()),
            in_route_queue: cluster.indexes.unrouted.contains(&id),
            dependents,
            payload: None,
            job: self.visible(job),
        }
    }
}
