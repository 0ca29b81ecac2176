//! Jobs, nodes, queues and reservations as `--json` and the REST API give them. Fields may be added, but never changed.

use pawl_dialect::status::{comment, job};
use pawl_model::attribute::{NodeKey, ReservationKey};
use pawl_model::message::{JobView, NodeView, ReservationView, Situation};
use pawl_model::node::Tenant;
use pawl_model::{Dialect, Time};
use serde::Serialize;
use utoipa::ToSchema;

/// Times are seconds since 1970, and sizes are bytes.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = Job)]
pub struct JobRecord {
    pub id: String,
    pub name: String,
    pub user: String,
    pub group: String,
    pub account: Option<String>,
    pub project: String,
    pub queue: String,
    /// waiting, held, running, suspended; or succeeded, failed, timeout, out-of-memory, deleted, aborted.
    pub state: &'static str,
    /// Why it waits, or how it ended.
    pub reason: Option<String>,
    pub exit_status: Option<i32>,
    pub submitted: i64,
    pub started: Option<i64>,
    pub ended: Option<i64>,
    /// Joined by `+`.
    pub nodes: String,
    pub cpus: u64,
    pub gpus: u64,
    pub memory: Option<u64>,
    pub walltime: Option<u64>,
    pub used_walltime: Option<u64>,
    pub used_cpu_seconds: Option<u64>,
    pub used_gpu_seconds: Option<u64>,
    /// The peak.
    pub used_memory: Option<u64>,
    /// Set for an array. Its request is that of each element.
    pub elements: Option<u64>,
    pub elements_ended: Option<u64>,
}

impl JobRecord {
    pub fn of(view: &JobView, server: &str, now: Time) -> Self {
        let own = &*view.job;
        let run = view.job.last_run();
        let totals = own.spec.demand.totals();
        let usage = run.map(|run| run.usage);
        Self {
            id: own.full_id(server),
            name: own.name().into(),
            user: own.owner.user.to_string(),
            group: own.group().to_string(),
            account: own.spec.account().map(String::from),
            project: own.spec.payer.project.to_string(),
            queue: own.queue.to_string(),
            state: Situation::of(own).word(),
            reason: own.end().map(|end| pawl_dialect::why::cause(own, end)).or_else(|| comment::obstacle(view)),
            exit_status: job::exit_status(own, Dialect::OpenPbs),
            submitted: own.created,
            started: job::started(own),
            ended: own.end().map(|end| end.at),
            nodes: Vec::from_iter(run.iter().flat_map(|run| run.allocation.hosts()).map(|node| &**node)).join("+"),
            cpus: totals.amount("ncpus").unwrap_or(0),
            gpus: totals.amount("ngpus").unwrap_or(0),
            memory: totals.amount("mem"),
            walltime: own.walltime(),
            used_walltime: job::elapsed(own, now),
            used_cpu_seconds: usage.map(|usage| usage.cpu_ms / 1000),
            used_gpu_seconds: usage.map(|usage| usage.gpu_ms / 1000),
            used_memory: usage.map(|usage| usage.memory),
            elements: own.array.as_ref().map(|array| array.indices.len()),
            elements_ended: own.array.as_ref().map(|array| array.ended()),
        }
    }

    /// Without the server's name.
    pub fn short_id(&self) -> &str {
        self.id.split('.').next().unwrap_or_default()
    }
}

/// How much of a resource is allocated to jobs, and how much there is.
#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
pub struct Gauge {
    pub used: u64,
    pub total: u64,
}

impl Gauge {
    pub fn share(self) -> f64 {
        (self.used as f64 / self.total.max(1) as f64).min(1.0)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
pub struct Gauges {
    pub cpus: Gauge,
    pub memory: Gauge,
    pub gpus: Gauge,
}

impl Gauges {
    pub fn all(self) -> [Gauge; 3] {
        [self.cpus, self.memory, self.gpus]
    }

    pub(crate) fn from(mut gauge: impl FnMut(usize, &str) -> Gauge) -> Self {
        Self { cpus: gauge(0, "ncpus"), memory: gauge(1, "mem"), gpus: gauge(2, "ngpus") }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Gpu)]
pub struct GpuRecord {
    pub index: u32,
    /// Its UUID, or its bus address if it has none.
    pub id: Option<String>,
    pub model: Option<String>,
    pub job: Option<String>,
    /// Why no new job gets it.
    pub out_of_service: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Node)]
pub struct NodeRecord {
    pub name: String,
    /// idle, busy, full, offline or down.
    pub state: &'static str,
    /// Its comment, and what its health check says.
    pub reason: Option<String>,
    /// The queue that the node is dedicated to.
    pub queue: Option<String>,
    pub load: Gauges,
    pub gpus: Vec<GpuRecord>,
    /// Why GPUs are out of service, or were not found. `reason` says it too.
    pub gpu_problems: Vec<String>,
    pub jobs: Vec<String>,
}

impl NodeRecord {
    pub const STATES: [&str; 5] = ["idle", "busy", "full", "offline", "down"];

    pub fn of(view: &NodeView, server: &str) -> Self {
        let node = &*view.node;
        let id = |tenant: &Tenant| format!("{}.{server}", tenant.job);
        let mut load = Gauges::from(|_, resource| {
            let holders = view.tenants.iter().filter(|tenant| !tenant.is_suspended());
            let kept = view.kept_by_suspended.amount(resource).unwrap_or(0);
            let used = holders.filter_map(|tenant| tenant.takes.amount(resource)).fold(kept, u64::saturating_add);
            Gauge { used, total: node.available(resource).map_or(0, |_| node.capacity(resource)) }
        });
        load.gpus.total -= node.idle_gpus_out_of_service(&view.tenants);
        let is_full = view.tenants.iter().any(|tenant| node.gives_exclusively(tenant.sharing))
            || load.cpus.used >= load.cpus.total;
        let states = [
            (!node.state.is_up(), "down"),
            (!view.takes_jobs(), "offline"),
            (view.tenants.is_empty(), "idle"),
            (is_full, "full"),
        ];
        let is_silent = !node.state.is_up() && !node.state.has(pawl_model::node::Unavailability::AgentVersion);
        let silence = is_silent.then(|| match node.facts {
            Some(_) => format!("its agent has been silent since {}", crate::format::date(node.state.changed)),
            None => "its agent has never connected".into(),
        });
        let gpu_problems = node.gpu_problems();
        let outages = node.gpu_outages();
        let reasons = node
            .settings
            .get(NodeKey::COMMENT)
            .map(String::from)
            .into_iter()
            .chain(node.state.details().map(String::from))
            .chain(silence)
            .chain(view.is_in_maintenance().then(|| "in maintenance until its jobs get admin-resume".to_owned()))
            .chain(gpu_problems.clone());
        let gpu = |index: u32| GpuRecord {
            index,
            id: node.gpu(index).map(|gpu| gpu.id.to_string()).filter(|id| !id.is_empty()),
            model: node.gpu(index).map(|gpu| gpu.model.clone()),
            out_of_service: outages
                .iter()
                .find(|outage| outage.number == index)
                .map(|outage| outage.cause.words().into()),
            job: view.tenants.iter().find(|tenant| tenant.gpus.contains(&index)).map(id),
        };
        Self {
            name: node.name.to_string(),
            state: states.into_iter().find(|(holds, _)| *holds).map_or("busy", |(_, state)| state),
            reason: reasons.reduce(|all, more| format!("{all}; {more}")),
            queue: node.settings.get(NodeKey::QUEUE).map(String::from),
            gpus: node.domains().into_iter().flat_map(|domain| domain.gpus).map(gpu).collect(),
            gpu_problems,
            jobs: view.tenants.iter().map(id).collect(),
            load,
        }
    }

    pub fn is_out(&self) -> bool {
        matches!(self.state, "offline" | "down")
    }
}

/// An array counts as its elements.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Queue)]
pub struct QueueRecord {
    pub name: String,
    /// It takes new jobs.
    pub enabled: bool,
    /// Its jobs may start.
    pub started: bool,
    pub waiting: u64,
    pub held: u64,
    pub running: u64,
    /// What its jobs hold, against the total of the usable nodes that they may run on.
    pub load: Gauges,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Reservation)]
pub struct ReservationRecord {
    /// Also the name of its queue.
    pub id: String,
    pub name: Option<String>,
    pub user: String,
    /// confirmed, running or degraded.
    pub state: &'static str,
    /// The start of its next occurrence.
    pub start: i64,
    pub end: i64,
    pub select: String,
    pub nodes: Vec<String>,
}

impl ReservationRecord {
    pub fn of(view: &ReservationView) -> Self {
        let held = &view.reservation;
        let next = view.reservation.next();
        let mut nodes: Vec<String> = next.chunks.iter().map(|chunk| chunk.node.to_string()).collect();
        nodes.dedup();
        Self {
            id: held.name.to_string(),
            name: held.settings.get(ReservationKey::RESERVE_NAME).map(String::from),
            user: held.owner.user.to_string(),
            state: if view.degraded {
                "degraded"
            } else if held.begun {
                "running"
            } else {
                "confirmed"
            },
            start: next.start,
            end: next.end,
            select: held.demand.select(),
            nodes,
        }
    }
}
