//! Whether a queue takes a job, and where a routing queue sends it.

use crate::Turn;
use pawl_model::access::{allows_group, allows_host, allows_user};
use pawl_model::attribute::Role;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, Stage, Stop};
use pawl_model::message::{JobEvent, Lack};
use pawl_model::request::RequestContext;
use pawl_model::site::Queue;
use pawl_model::value::{Party, Resources, Value};
use pawl_model::{Dialect, Name, Time};
use std::sync::Arc;

/// A refusal that may not hold later.
fn is_passing(fault: &Fault) -> bool {
    matches!(fault.cause, Cause::QueueDisabled | Cause::QueueFull | Cause::QueueFullForUser | Cause::LimitReached(_))
}

impl Turn<'_> {
    /// The queue's values of a per-resource attribute, then the server's.
    fn inherited(&self, queue: Option<&Queue>, attribute: &str) -> Resources {
        let mut all = queue.map(|queue| queue.settings.resources(attribute).clone()).unwrap_or_default();
        self.cluster.server.settings.resources(attribute).iter().for_each(|(name, value)| all.set_default(name, value));
        all
    }

    pub(crate) fn with_site<T>(
        &self,
        queue: Option<&Queue>,
        rank_per_cpu: bool,
        read: impl FnOnce(&RequestContext) -> T,
    ) -> T {
        let catalog = &self.cluster.catalog;
        let hosts = &self.cluster.hosts;
        let server = &self.cluster.server;
        let mut defaults = queue.map(|_| self.inherited(queue, "resources_default")).unwrap_or_default();
        if server.dialect() == Dialect::OpenPbs && queue.is_some() {
            let maxima = self.inherited(queue, "resources_max");
            let is_job_wide =
                |name: &str| catalog.role(name) == Role::JobWide && !matches!(name, "nodes" | "procs" | "gpus");
            maxima
                .iter()
                .filter(|(name, _)| is_job_wide(name))
                .for_each(|(name, value)| defaults.set_default(name, value));
        }
        read(&RequestContext {
            catalog,
            defaults,
            default_chunk: self.inherited(queue, "default_chunk"),
            is_node: &|word| hosts.find(word).is_some(),
            is_property: &|word| hosts.iter().any(|host| host.node.has_property(word)),
            bare_nodes_are_cores: server.settings.text("bare_nodes") == Some("cores"),
            rank_per_cpu,
        })
    }

    /// The job as it would be in this queue, with the queue's defaults.
    pub(crate) fn shape(&self, job: &Job, queue: &Queue) -> Result<Job, Fault> {
        let asked = job.settings.resources("Resource_List");
        let (resources, mut demand) =
            self.with_site(Some(queue), job.conventions.rank_per_cpu, |site| site.compile(asked))?;
        demand.exclusive |= job.settings.is_on("node_exclusive");
        let mut shaped = Job { queue: queue.name.clone(), resources, demand: Arc::new(demand), ..job.clone() };
        if let Some(most) = self.cluster.server.settings.amount("max_slot_limit").filter(|_| job.array.is_some()) {
            if job.settings.amount("max_run_subjobs") > Some(most) {
                return Err(Fault::new(Cause::BadArray, format!("the server's max_slot_limit allows at most %{most}")));
            }
            shaped
                .settings
                .set("max_run_subjobs", Value::count(job.settings.amount("max_run_subjobs").unwrap_or(most)));
        }
        Ok(shaped)
    }

    /// The job in this queue or, for a routing queue, as far on as it can go now.
    pub(crate) fn enter(&self, job: &Job, queue: &Queue, may_skip_route: bool) -> Result<Job, Fault> {
        if queue.settings.is_on("from_route_only") && !may_skip_route {
            return Err(Fault::new(
                Cause::RouteOnly,
                format!("queue {} takes jobs only from a routing queue", queue.name),
            ));
        }
        self.pass_through(job, queue, &mut Vec::new())
    }

    /// Refusals that may pass are tested last, so that a job never waits for a queue that will not have it.
    fn pass_through(&self, job: &Job, queue: &Queue, seen: &mut Vec<Name>) -> Result<Job, Fault> {
        self.check_access(job, queue)?;
        self.check_kind(job, queue)?;
        let shaped = Job { queued: self.now.unix, ..self.shape(job, queue)? };
        self.check_limits(&shaped, queue)?;
        let onward = if queue.is_route() {
            self.route(&shaped, queue, seen)?
        } else {
            self.check_nodes(&shaped, queue).map(|()| None)?
        };
        if !queue.settings.is_on("enabled") {
            let hint = format!("queue {} is not enabled; an operator can open it with qenable", queue.name);
            return Err(
                Fault::new(Cause::QueueDisabled, hint).about(format!("user {}, queue {}", job.owner, queue.name))
            );
        }
        self.check_count(&shaped, queue)?;
        Ok(onward.unwrap_or(shaped))
    }

    /// The job in the first destination that takes it, or None if it must stay for now.
    fn route(&self, job: &Job, queue: &Queue, seen: &mut Vec<Name>) -> Result<Option<Job>, Fault> {
        seen.push(queue.name.clone());
        let may_leave = queue.settings.is_on("started")
            && match job.stage() {
                Stage::Held => queue.settings.is_on("route_held_jobs"),
                Stage::Deferred => queue.settings.is_on("route_waiting_jobs"),
                _ => true,
            };
        let mut reasons = Vec::new();
        let mut later = false;
        for name in queue.settings.list("route_destinations") {
            let tried = match self.cluster.queue(name) {
                Ok(next) if seen.contains(&next.name) => continue,
                Ok(next) => self.pass_through(job, next, seen),
                Err(fault) => Err(fault),
            };
            match tried {
                Ok(routed) => return Ok(may_leave.then_some(routed)),
                Err(fault) => {
                    later |= is_passing(&fault);
                    reasons.push(fault.hint);
                }
            }
        }
        let hint = || format!("no destination of queue {} takes the job: {}", queue.name, reasons.join("; "));
        if later { Ok(None) } else { Err(Fault::new(Cause::NoRoute, hint())) }
    }

    /// Moves on what waits in routing queues. Returns when the next such job outstays its welcome.
    pub(crate) fn route_waiting_jobs(&mut self) -> Option<Time> {
        let mut next = None::<Time>;
        let anything_changed = self.memory.is_stirred;
        for id in self.cluster.indexes.unrouted.clone() {
            let Some(job) = self.cluster.jobs.get(&id).cloned() else { continue };
            let Some(queue) = self.cluster.queues.get(&job.queue).cloned() else { continue };
            let lifetime = queue.settings.integer("route_lifetime").filter(|seconds| *seconds > 0);
            let deadline = lifetime.map(|seconds| job.queued.saturating_add(seconds));
            let routed = if anything_changed { self.route(&job, &queue, &mut Vec::new()) } else { Ok(None) };
            match routed {
                Ok(Some(routed)) => {
                    let routed = self.put(routed);
                    self.record(&routed, JobEvent::Queued);
                }
                Ok(None) if deadline.is_none_or(|deadline| deadline > self.now.unix) => {
                    next = next.into_iter().chain(deadline).min()
                }
                Ok(None) => self.stop(
                    Job::clone(&job),
                    &Stop::Abort(format!("it outlasted the route_lifetime of queue {}", queue.name)),
                    None,
                ),
                Err(fault) => self.stop(Job::clone(&job), &Stop::Abort(fault.hint), None),
            }
        }
        next
    }

    fn check_access(&self, job: &Job, queue: &Queue) -> Result<(), Fault> {
        let settings = &queue.settings;
        let who = &*job.owner;
        let is_set = |flag| settings.is_on(flag) || self.cluster.server.settings.is_on(flag);
        let test = |flag, allowed: bool| settings.is_on(flag).then_some(allowed);
        let groups = if is_set("acl_group_sloppy") { &who.groups[..] } else { std::slice::from_ref(&job.group) };
        let user = test("acl_user_enable", allows_user(settings.list("acl_users"), who));
        let group = test("acl_group_enable", allows_group(settings.list("acl_groups"), groups));
        let either = is_set("acl_logic_or") && (user == Some(true) || group == Some(true));
        let (cause, list) =
            if test("acl_host_enable", allows_host(settings.list("acl_hosts"), &who.host)) == Some(false) {
                (Cause::BadHost, "acl_hosts")
            } else if user == Some(false) && !either {
                (Cause::NotOnList, "acl_users")
            } else if group == Some(false) && !either {
                (Cause::NotOnList, "acl_groups")
            } else {
                return Ok(());
            };
        let hint = format!("the {list} of queue {} does not admit {who}", queue.name);
        Err(Fault::new(cause, hint).about(format!("user {who}, queue {}", queue.name)))
    }

    fn check_kind(&self, job: &Job, queue: &Queue) -> Result<(), Fault> {
        let is_of = |kind: &&Name| match &***kind {
            "batch" => true,
            "rerunable" => job.is_rerunnable(),
            "nonrerunable" => !job.is_rerunnable(),
            "fault_tolerant" => job.settings.is_on("fault_tolerant"),
            "fault_intolerant" => !job.settings.is_on("fault_tolerant"),
            "job_array" => job.array.is_some(),
            _ => false,
        };
        if let Some(kind) = queue.settings.list("disallowed_types").iter().find(is_of) {
            let hint = format!("queue {} has disallowed_types = {kind}", queue.name);
            return Err(Fault::new(Cause::KindDisallowed, hint).about(&**kind));
        }
        let size = job.array.as_ref().map_or(0, |array| array.indices.len());
        let server = &self.cluster.server.settings;
        let own = queue.settings.amount("max_array_size").or(server.amount("max_array_size"));
        for (attribute, most) in [("max_array_size", own), ("max_job_array_size", server.amount("max_job_array_size"))]
        {
            if let Some(most) = most.filter(|most| size > *most) {
                return Err(Fault::new(
                    Cause::ArrayTooLarge,
                    format!("the array has {size} elements, and {attribute} is {most}"),
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn check_limits(&self, job: &Job, queue: &Queue) -> Result<(), Fault> {
        let mut totals = job.totals();
        totals.get("min_walltime").cloned().into_iter().for_each(|least| totals.set("walltime", least));
        self.check_qos(job, &totals)?;
        let is_shaped = ["select", "nodes", "procs"].iter().any(|name| job.resources.has(name));
        let minima = queue.settings.resources("resources_min");
        for (cause, limits) in
            [(Cause::AboveMaximum, &self.inherited(Some(queue), "resources_max")), (Cause::BelowMinimum, minima)]
        {
            let is_maximum = cause == Cause::AboveMaximum;
            for (name, limit) in limits.iter() {
                let count = limit.as_text().and_then(|nodes| nodes.split(':').next()?.parse().ok()).map(Value::count);
                let (counted, limit) = match &**name {
                    "nodes" => ("nodect", count.as_ref().unwrap_or(limit)),
                    "procs" | "procct" => ("ncpus", limit),
                    "gpus" => ("ngpus", limit),
                    name => (name, limit),
                };
                // A job that says nothing of a resource is not below any minimum of it.
                let Some(wanted) =
                    totals.get(counted).filter(|_| is_maximum || is_shaped || job.resources.has(counted))
                else {
                    continue;
                };
                let is_outside = match wanted.amount().zip(limit.amount()) {
                    Some((wanted, limit)) => {
                        if is_maximum {
                            wanted > limit
                        } else {
                            wanted < limit
                        }
                    }
                    None => wanted != limit,
                };
                if is_outside {
                    let attribute = if is_maximum { "resources_max" } else { "resources_min" };
                    let hint = format!(
                        "the job has {counted}={wanted}, and {attribute}.{name} is {limit} in queue {}",
                        queue.name
                    );
                    return Err(Fault::new(cause, hint).about(&**name));
                }
            }
        }
        let lacks = |word: &&Name| !job.demand.chunks.iter().all(|chunk| chunk.properties.contains(word));
        queue.settings.list("features_required").iter().find(lacks).map_or(Ok(()), |word| {
            Err(Fault::new(Cause::BelowMinimum, format!("queue {} takes only jobs that ask for {word}", queue.name))
                .about("feature"))
        })
    }

    pub(crate) fn check_count(&self, job: &Job, queue: &Queue) -> Result<(), Fault> {
        let Some(breach) = pawl_sched::admission_breach(&self.cluster.view(self.now.unix), queue, job) else {
            return Ok(());
        };
        let hint = format!("no more jobs can be queued now: {breach}");
        let (cause, subject) = match (breach.attribute.as_str(), breach.limit.party) {
            ("max_queuable", _) => (Cause::QueueFull, format!("user {}, queue {}", job.owner, queue.name)),
            ("max_user_queuable", _) => (Cause::QueueFullForUser, format!("user {}, queue {}", job.owner, queue.name)),
            (_, Party::Group) => (Cause::LimitReached(Box::new(breach)), job.group.to_string()),
            (_, Party::Project) => (Cause::LimitReached(Box::new(breach)), job.project().into()),
            _ => (Cause::LimitReached(Box::new(breach)), job.owner.user.to_string()),
        };
        Err(Fault::new(cause, hint).about(subject))
    }

    /// TORQUE refuses a `nodes=` that names more cores, GPUs or nodes than exist.
    fn check_nodes(&self, job: &Job, queue: &Queue) -> Result<(), Fault> {
        if !job.conventions.refuse_unplaceable || !job.resources.has("nodes") {
            return Ok(());
        }
        match self.cluster.view(self.now.unix).never_fits(job, queue) {
            Some(Lack::Amount(shortage)) if !matches!(&*shortage.resource, "ncpus" | "ngpus") => Ok(()),
            Some(lack) => Err(Fault::new(Cause::Unplaceable, format!("no nodes could ever run this job: {lack}"))),
            None => Ok(()),
        }
    }
}
