//! Finding jobs, queues, nodes, hosts and hooks by the names that people give them.

use super::Cluster;
use pawl_model::attribute::{HookKey, Resource, ServerKey, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef, Part, is_object_name, same_host};
use pawl_model::job::{Job, Run};
use pawl_model::message::Ended;
use pawl_model::node::{Confinement, Contact, Key, Node, Peer, Roles, Tenant};
use pawl_model::site::{CGROUPS_HOOK, Hook, HookEvent, Queue, hooks_at};
use pawl_model::value::Value;
use pawl_model::{Name, Time};
use pawl_sched::Host;
use std::sync::Arc;

/// The ended jobs, including those whose changes the caller has yet to store.
pub trait History {
    fn ended(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault>;
}

pub(crate) fn require_name(what: &str, name: &str) -> Result<Name, Fault> {
    pawl_model::bounds::check(
        &format!("the length of a {what}'s name in bytes"),
        name.len(),
        pawl_model::bounds::OBJECT_NAME_BYTES,
    )?;
    if !is_object_name(name) {
        let expected = "up to 64 letters, digits, dashes, dots or underscores";
        return Err(Fault::bad_value(&format!("a {what}'s name"), name, expected));
    }
    Ok(name.into())
}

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
            (Part::Elements(chosen), Some(array)) if !array.indices.meets(chosen) => Err(outside()),
            (Part::Elements(_), Some(_)) => Ok(whole),
        }
    }

    /// A queue by `name` or `name@server`.
    pub fn queue(&self, destination: &str) -> Result<&Arc<Queue>, Fault> {
        let (name, server) = destination.split_once('@').unwrap_or((destination, ""));
        if !server.is_empty() && !self.is_own_name(server) {
            let hint = format!("this server is {}, and it knows no server named {server:.80}", self.server.name);
            return Err(Fault::new(Cause::UnknownQueue, hint).about(destination));
        }
        let known = || self.queues.keys().map(|name| &**name);
        self.queues.get(name).ok_or_else(|| Fault::unknown(Cause::UnknownQueue, "queue", name, known()))
    }

    pub(crate) fn default_queue(&self) -> Result<&str, Fault> {
        let hint = "name a queue: the server has no default_queue";
        self.server.settings.get(ServerKey::DEFAULT_QUEUE).ok_or_else(|| Fault::new(Cause::NoDefaultQueue, hint))
    }

    /// One that is not stored yet, and is listed after all others.
    pub(crate) fn new_queue(&self, name: Name, now: Time) -> Queue {
        let position = self.next_queue_position;
        Queue { name, position, settings: Settings::default(), modified: now, reservation: None }
    }

    pub(crate) fn qos(&self, name: &str) -> Result<&Settings, Fault> {
        let known = || self.server.qos.iter().map(|(name, _)| &**name);
        self.server
            .qos(name)
            .ok_or_else(|| Fault::unknown(Cause::BadValue, "QoS", name, known()).about("Resource_List.qos"))
    }

    pub fn is_own_name(&self, host: &str) -> bool {
        same_host(host, &self.server.name) || matches!(host, "localhost" | "default")
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.hosts.iter().map(|host| &host.node)
    }

    /// By its exact name.
    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.hosts.get(name).map(|host| &host.node)
    }

    /// By its short or its full name, in any case.
    pub(crate) fn host(&self, name: &str) -> Result<&Host, Fault> {
        let known = || self.hosts.iter().map(|host| &*host.node.name);
        self.hosts.find(name).ok_or_else(|| Fault::unknown(Cause::UnknownNode, "node", name, known()))
    }

    /// Whether an order would reach this node's agent.
    pub(crate) fn is_reachable(&self, node: &str) -> bool {
        self.node(node).is_some_and(|node| node.state.is_reachable())
    }

    /// Those of a node and of its vnodes.
    pub(crate) fn tenants_of(&self, name: &str) -> impl Iterator<Item = &Tenant> {
        let names = self.node(name).into_iter().flat_map(|node| node.vnodes.iter().chain([&node.name]));
        names.filter_map(|name| self.hosts.get(name)).flat_map(|host| &host.tenants).map(|tenant| &**tenant)
    }

    /// By its short or its full name, in any case.
    pub fn peer(&self, name: &str) -> Option<&Arc<Peer>> {
        self.peers.get(name).or_else(|| self.peers.values().find(|peer| same_host(&peer.name, name)))
    }

    pub fn peer_with(&self, key: Key) -> Option<&Arc<Peer>> {
        self.peers.get(self.peer_names.get(&key)?)
    }

    pub fn peers(&self) -> impl Iterator<Item = &Arc<Peer>> {
        self.peers.values()
    }

    /// A run's hosts, in its order.
    pub fn peers_of(&self, run: &Run) -> Vec<Peer> {
        let unknown = |name: &Name| Peer {
            name: name.clone(),
            roles: Roles::NODE,
            is_local: false,
            is_head: false,
            contact: Contact::default(),
            is_connected: false,
            machines: None,
        };
        run.allocation
            .hosts()
            .map(|name| self.peers.get(name).map_or_else(|| unknown(name), |peer| peer.for_other_hosts()))
            .collect()
    }

    /// The agent through which `node` reaches the files of `host`; none if it has them itself.
    /// A submit host that has no agent must share its folders.
    pub fn file_host(&self, node: &str, host: &str) -> Option<Name> {
        let node = self.peers.get(node)?;
        let host = self.peer(if self.is_own_name(host) { &self.server.name } else { host })?;
        (host.name != node.name && !(host.is_local && node.is_local)).then(|| host.name.clone())
    }

    pub fn all_hooks(&self) -> &[Arc<Hook>] {
        &self.hooks
    }

    pub fn hooks_at(&self, event: HookEvent) -> Vec<Arc<Hook>> {
        hooks_at(&self.hooks, event)
    }

    pub fn has_hooks_at(&self, event: HookEvent) -> bool {
        self.hooks.iter().any(|hook| hook.runs_at(event))
    }

    /// Each owner's first so many jobs that wait for their `postqueuejob` hooks.
    pub fn jobs_awaiting_hooks(&self, most: usize) -> impl Iterator<Item = &Arc<Job>> {
        self.indexes.awaiting_hooks.values().flat_map(move |own| own.iter().take(most)).filter_map(|id| self.job(*id))
    }

    pub fn node_hooks(&self) -> impl Iterator<Item = &Arc<Hook>> {
        self.hooks
            .iter()
            .filter(|hook| HookEvent::ALL.iter().any(|event| event.runs_on_nodes() && hook.runs_at(*event)))
    }

    pub(crate) fn confinement(&self, node: &Node) -> Confinement {
        let kinds = if let Some(Value::List(kinds)) = node.available(Resource::Vntype) { &kinds[..] } else { &[] };
        let hook = self.hooks.iter().find(|hook| *hook.name == *CGROUPS_HOOK && hook.settings.is_on(HookKey::ENABLED));
        hook.and_then(|hook| Confinement::read(&hook.config, &node.name, kinds).ok())
            .map(|(read, _)| read)
            .unwrap_or_default()
    }
}
