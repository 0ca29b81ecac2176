//! What agents report, and what follows when one falls silent.

use crate::{Effect, Turn};
use pawl_model::Name;
use pawl_model::job::Job;
use pawl_model::node::{HostFacts, Node};
use pawl_model::record::JobEvent;
use pawl_model::run::{Control, Ending, Order, Outcome, Phase, Report, Run, RunId, Stop};
use std::collections::HashSet;
use std::sync::Arc;

impl Turn<'_> {
    pub(crate) fn on_report(&mut self, node: &Name, report: Report) {
        match report {
            Report::Present { facts, runs, enrol } => self.on_present(node, facts, &runs, enrol),
            Report::Heartbeat(sample) => {
                if let Some(host) = self.cluster.hosts.get(node) {
                    self.cluster.hosts.put_node(Arc::new(Node { sample, ..Node::clone(&host.node) }));
                }
            }
            Report::Started(id, process) => self.observe(node, id, |run| run.process = Some(process)),
            Report::Used(id, usage) => self.observe(node, id, |run| run.usage = usage),
            Report::Ended(id, ending) => {
                if let Some(job) = self.current(node, id) {
                    self.on_ended(job, ending);
                }
                self.out.effects.push(Effect::Order(node.clone(), Order::Forget(id)));
            }
        }
    }

    /// The job, if this is its current attempt and this node runs it.
    fn current(&self, node: &Name, id: RunId) -> Option<Job> {
        self.live(id.job).filter(|job| job.run_id() == id && job.running().is_some_and(|run| run.first_node() == node))
    }

    /// Nothing here is stored or indexed: an agent says it all again after a restart.
    fn observe(&mut self, node: &Name, id: RunId, change: impl FnOnce(&mut Run)) {
        if let Some(mut job) = self.current(node, id) {
            job.running_mut().map(change);
            self.cluster.jobs.insert(job.id, Arc::new(job));
        }
    }

    fn on_ended(&mut self, mut job: Job, ending: Ending) {
        let Some(run) = job.running_mut() else { return };
        run.usage = ending.usage;
        run.process = ending.process.or(run.process.take());
        let is_lost = matches!(ending.outcome, Outcome::Lost(_));
        // A script that reached its own end before the order to stop keeps its result.
        let stop = match &run.phase {
            Phase::Stopping(Stop::Requeue | Stop::Abort(_)) if !ending.stopped && !is_lost => None,
            Phase::Stopping(stop) => Some(stop.clone()),
            _ => None,
        };
        let settings = &self.cluster.server.settings;
        let asks_again = matches!(ending.outcome, Outcome::Exited(code)
            if settings.integer("automatic_requeue_exit_code") == Some(code.into()));
        let goes_again = asks_again || (is_lost && !settings.is_on("disable_automatic_requeue"));
        match &stop {
            Some(Stop::Requeue) => self.requeue(job),
            None if goes_again && job.is_rerunnable() => self.requeue(job),
            Some(Stop::Abort(reason)) => self.finish(job, Outcome::Aborted(reason.clone()), None, ending.age),
            _ => self.finish(job, ending.outcome, stop.as_ref(), ending.age),
        }
    }

    /// Ends an attempt of which no report will come.
    pub(crate) fn write_off(&mut self, job: Job, outcome: Outcome) {
        let usage = job.running().map(|run| run.usage).unwrap_or_default();
        self.control(&job, Control::Stop { grace: 0 });
        self.on_ended(job, Ending { outcome, usage, process: None, stopped: true, age: 0 });
    }

    fn on_present(&mut self, name: &Name, facts: HostFacts, runs: &[RunId], enrol: bool) {
        self.memory.links.insert(name.clone(), facts.clone());
        self.memory.silent_since.remove(name);
        let known = self.cluster.hosts.get(name).map(|host| Node::clone(&host.node));
        if let Some(node) = known.or_else(|| enrol.then(|| self.new_node(name))) {
            self.put_node(Node { facts: Some(facts.clone()), connected: true, changed: self.now.unix, ..node });
        }
        self.out.effects.push(Effect::Order(name.clone(), Order::Accepted));
        for &id in runs {
            if self.current(name, id).is_none() {
                self.out.effects.push(Effect::Order(name.clone(), Order::Control(id, Control::Stop { grace: 0 })));
            }
        }
        let runs: HashSet<&RunId> = runs.iter().collect();
        for job in self.jobs_on(name) {
            let Some(run) = job.running().filter(|run| run.first_node() == name) else { continue };
            if !runs.contains(&job.run_id()) {
                // Within one boot an agent forgets no run that it has launched, so this one never was.
                if run.boot != facts.boot || run.process.is_some() || matches!(run.phase, Phase::Stopping(_)) {
                    self.write_off(job, Outcome::Lost(format!("node {name} restarted without it")));
                    continue;
                }
                self.out.effects.push(Effect::Start(Arc::new(job.clone())));
            }
            self.control(&job, Control::Limits(job.resources.clone()));
            let control = match run.phase {
                Phase::Active => Control::Resume,
                Phase::Suspended | Phase::Displaced => Control::Suspend,
                Phase::Stopping(_) => Control::Stop { grace: self.grace(&job) },
            };
            self.control(&job, control);
        }
    }

    pub(crate) fn on_disconnected(&mut self, name: &Name) {
        self.memory.links.remove(name);
        if let Some(node) = self.cluster.hosts.get(name).map(|host| Node::clone(&host.node)) {
            self.memory.silent_since.insert(name.clone(), self.now.uptime);
            self.cluster.hosts.put_node(Arc::new(Node { connected: false, changed: self.now.unix, ..node }));
            self.note_admin(format!("node {name}"), "its agent disconnected");
        }
    }

    fn jobs_on(&self, node: &str) -> Vec<Job> {
        self.cluster
            .hosts
            .get(node)
            .iter()
            .flat_map(|host| &host.tenants)
            .filter_map(|tenant| self.live(tenant.job))
            .collect()
    }

    /// Gives up the rerunnable jobs of nodes that have been silent too long. Others wait for their
    /// node, since they may still be running. Returns the seconds until the next node is due.
    pub(crate) fn fail_silent_nodes(&mut self) -> Option<u64> {
        let settings = &self.cluster.server.settings;
        let patience = settings.integer("node_fail_requeue").filter(|seconds| *seconds != 0)?.max(1) as u64;
        if settings.is_on("disable_automatic_requeue") {
            return None;
        }
        let left = |since: u64, uptime: u64| since.saturating_add(patience).saturating_sub(uptime);
        let uptime = self.now.uptime;
        let due: Vec<Name> = self
            .memory
            .silent_since
            .iter()
            .filter(|(_, since)| left(**since, uptime) == 0)
            .map(|(name, _)| name.clone())
            .collect();
        for name in due {
            self.memory.silent_since.remove(&name);
            for job in self.jobs_on(&name).into_iter().filter(Job::is_rerunnable) {
                let reason = format!("node {name} was silent for {patience} seconds");
                self.record(&Arc::new(job.clone()), JobEvent::Noted(reason.clone()));
                self.write_off(job, Outcome::Lost(reason));
            }
        }
        self.memory.silent_since.values().map(|since| left(*since, uptime)).min()
    }
}
