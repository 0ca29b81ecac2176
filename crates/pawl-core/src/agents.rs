//! What agents report, and what follows when one falls silent.

use crate::{Effect, Turn};
use pawl_model::Name;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Image, Job, Outcome, Phase, Run, RunId, Stage, Stop};
use pawl_model::message::{Control, JobEvent, Order, Report};
use pawl_model::node::{HostFacts, Node};
use pawl_model::value::Value;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

impl Turn<'_> {
    pub(crate) fn on_report(&mut self, node: &Name, report: Report) {
        match report {
            Report::Present { facts, contact, is_local, runs, enrol } => match self.on_contact(node, is_local, contact)
            {
                Some(peer) => {
                    self.on_present(node, facts, &runs, if is_local || peer.is_head { enrol } else { peer.roles.node })
                }
                None => self.out.effects.push(Effect::Order(node.clone(), Order::Dismissed)),
            },
            Report::Leaving => self.change_node(node, false, |node| node.connected = false),

            Report::Facts(facts) => {
                self.memory.links.entry(node.clone()).and_modify(|known| *known = facts.clone());
                self.change_node(node, true, |node| node.facts = Some(facts));
            }
            Report::Health(sickness) if self.cluster.node(node).is_some_and(|node| node.sickness != sickness) => {
                self.note_admin(format!("node {node}"), sickness.as_deref().unwrap_or("it is healthy again"));
                self.change_node(node, true, |node| node.sickness = sickness);
            }
            Report::Health(_) | Report::Noted(..) | Report::Heartbeat(_) => {}
            Report::Edit(target, edits) => self.edit_own_node(node, &target, &edits),
            Report::Checkpointed(id, result) => {
                if let Some((job, None)) = self.current(node, id) {
                    self.on_checkpointed(job, result.map(|image| Image { node: node.clone(), ..image }));
                }
            }
            Report::Started(id, process) => match self.position(node, id) {
                Some(0) => self.observe(id).into_iter().for_each(|run| run.process = Some(process.clone())),
                Some(position) => self.on_sister_ready(id, position - 1),
                None => {}
            },
            Report::Used(id, usage) => {
                if let Some(position) = self.position(node, id) {
                    self.observe(id).into_iter().for_each(|run| run.note_usage((position > 0).then_some(node), usage));
                    self.enforce_total_cpu_time(id);
                }
            }
            Report::Ended(id, ending) if self.strike_off(node, id, &ending) => {
                self.out.effects.push(Effect::Order(node.clone(), Order::Forget(id)))
            }
            Report::Ended(id, ending) => {
                match self.current(node, id) {
                    Some((mut job, Some(sister))) => {
                        job.running_mut().into_iter().for_each(|run| run.note_usage(Some(sister), ending.usage));
                        job.running_mut().into_iter().for_each(|run| run.note_undelivered(ending.undelivered.clone()));
                        self.on_sister_gone(job, sister, ending.outcome);
                    }
                    Some((job, None)) => self.on_first_ended(job, ending),
                    None => {}
                }
                self.out.effects.push(Effect::Order(node.clone(), Order::Forget(id)));
            }
        }
    }

    fn change_node(&mut self, name: &Name, is_stored: bool, change: impl FnOnce(&mut Node)) {
        let Some(mut node) = self.cluster.node(name).map(|node| Node::clone(node)) else { return };
        change(&mut node);
        self.memory.is_stirred |= is_stored;
        self.index_node(node, is_stored);
    }

    /// The job, if this is its current attempt and this node has a part in it; and the node, unless it is the first.
    fn current<'n>(&self, node: &'n Name, id: RunId) -> Option<(Job, Option<&'n Name>)> {
        let position = self.position(node, id)?;
        Some((self.live(id.job)?, (position > 0).then_some(node)))
    }

    pub(crate) fn position(&self, node: &Name, id: RunId) -> Option<usize> {
        self.cluster.job(id.job).filter(|job| job.run_id() == id)?.running()?.nodes().position(|own| own == node)
    }

    /// For changes that are neither stored nor indexed: an agent says it all again after a restart.
    pub(crate) fn observe(&mut self, id: RunId) -> Option<&mut Run> {
        Arc::make_mut(self.cluster.jobs.get_mut(&id.job)?).running_mut()
    }

    /// Each shepherd holds its own node to `cput`; only the server sees the sum.
    fn enforce_total_cpu_time(&mut self, id: RunId) {
        let Some(job) = self.cluster.jobs.get(&id.job).filter(|job| job.stage() == Stage::Running) else { return };
        let used = job.running().filter(|run| run.crew.is_some()).map(|run| run.usage.cpu_ms / 1000);
        if let Some((used, most)) =
            used.zip(job.resources.amount("cput")).filter(|(used, most)| used > most && *most > 0)
        {
            self.stop(
                Job::clone(job),
                &Stop::Abort(format!("its nodes together used cput {used}, past the limit of {most}")),
                None,
            );
        }
    }

    /// Ends an attempt, or puts the job back in line.
    pub(crate) fn conclude(&mut self, mut job: Job, ending: Ending) {
        let is_rerunnable = job.is_rerunnable();
        let Some(run) = job.running_mut() else { return };
        run.process = ending.process.or(run.process.take());
        run.note_undelivered(ending.undelivered);
        let verdict = run.crew.as_mut().and_then(|crew| crew.verdict.take());
        let node = run.first_node().clone();
        let is_reachable = self.memory.links.contains_key(run.first_node());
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
        let goes_again = asks_again || ending.wants_rerun || (is_lost && !settings.is_on("disable_automatic_requeue"));
        let never_began = is_lost && run.is_gathering();
        // A node removes an image when its job ends in any other way.
        match &ending.outcome {
            Outcome::Checkpointed(image) => job.image = Some(Box::new(Image { node, ..Image::clone(image) })),
            Outcome::Postponed(_) => {}
            Outcome::Lost(_) if is_reachable => {}
            _ => self.discard_image(&mut job),
        }
        match (&stop, &ending.outcome) {
            (Some(Stop::Delete { .. }), Outcome::Postponed(_) | Outcome::Checkpointed(_)) => {
                return self.finish(job, Outcome::Deleted, stop.as_ref(), ending.age);
            }
            (_, Outcome::Checkpointed(_)) => return self.requeue(job),
            (_, Outcome::Postponed(why)) if job.settings.is_on("interactive") => {
                return self.finish(job, Outcome::NotStarted(why.clone()), None, ending.age);
            }
            (_, Outcome::Postponed(why)) => {
                job.not_before = Some(self.now.unix + i64::from(job.attempts).min(crate::schedule::LONGEST_PAUSE));
                // A job with an image has no limit on its attempts, so its owner says when to try again.
                if job.image.is_some() {
                    job.holds = job.holds.with(pawl_model::job::Holds::USER);
                }
                job.settings.set("comment", Value::text(format!("Not Running: {why}")));
                return self.requeue(job);
            }
            _ => {}
        }
        if let Some(verdict) = verdict {
            return self.finish(job, verdict, stop.as_ref(), ending.age);
        }
        match &stop {
            Some(Stop::Requeue) => self.requeue(job),
            None if never_began || (goes_again && is_rerunnable) => self.requeue(job),
            Some(Stop::Abort(reason)) => self.finish(job, Outcome::Aborted(reason.clone()), None, ending.age),
            _ => self.finish(job, ending.outcome, stop.as_ref(), ending.age),
        }
    }

    /// Ends an attempt without waiting for any more reports. A result that its script had stands.
    pub(crate) fn write_off(&mut self, job: Job, outcome: Outcome) {
        let Some(run) = job.running() else { return };
        let known =
            run.result().map(|(ending, at)| Ending { age: (self.now.unix - at).max(0) as u64, ..ending.clone() });
        self.control(&job, Control::Stop { grace: 0 });
        self.control_sisters(&job, &Control::Stop { grace: 0 });
        self.conclude(job, known.unwrap_or(Ending { stopped: true, ..Ending::bare(outcome) }));
    }

    fn on_present(&mut self, name: &Name, facts: HostFacts, runs: &[RunId], enrol: bool) {
        self.memory.links.insert(name.clone(), facts.clone());
        self.memory.silent_since.remove(name);
        self.memory.departed.remove(name);
        let known = self.cluster.hosts.get(name).map(|host| Node::clone(&host.node));
        if let Some(node) = known.or_else(|| enrol.then(|| self.new_node(name))) {
            self.put_node(Node { facts: Some(facts.clone()), connected: true, changed: self.now.unix, ..node });
        }
        self.send_policy(name);
        self.out.effects.push(Effect::Order(name.clone(), Order::Accepted));
        for &id in runs {
            if self.position(name, id).is_none() {
                self.out.effects.push(Effect::Order(name.clone(), Order::Control(id, Control::Stop { grace: 0 })));
            }
        }
        let runs: HashSet<&RunId> = runs.iter().collect();
        for id in self.jobs_on(name) {
            self.live(id).into_iter().for_each(|job| self.reconcile(name, &facts, runs.contains(&job.run_id()), job));
        }
    }

    /// Tells a node that has connected what it should be doing for one of its jobs.
    fn reconcile(&mut self, name: &Name, facts: &HostFacts, is_there: bool, job: Job) {
        let Some(run) = job.running() else { return };
        let is_first = run.first_node() == name;
        let lost = Outcome::Lost(format!("node {name} restarted without it"));
        if !run.is_vetted || (is_first && (run.is_gathering() || run.result().is_some())) {
            return;
        } else if !is_there {
            // Within one boot an agent forgets no run that it has launched, so this one never was.
            let may_have_run =
                run.boot != facts.boot || run.process.is_some() || matches!(run.phase, Phase::Stopping(_));
            match is_first {
                true if may_have_run => return self.write_off(job, lost),
                false if !run.is_gathering() => return self.on_sister_gone(job, name, lost),
                _ => self.out.effects.push(Effect::Start(name.clone(), Arc::new(job.clone()))),
            }
        }
        let control = match run.phase {
            _ if run.result().is_some() => Control::Stop { grace: 0 },
            Phase::Active => Control::Resume,
            Phase::Suspended | Phase::Displaced => Control::Suspend,
            Phase::Stopping(_) => Control::Stop { grace: self.grace(&job) },
        };
        self.pin(&job, name);
        let orders = [Control::Limits(job.resources.clone().into()), control]
            .map(|control| Order::Control(job.run_id(), control));
        self.out.effects.extend(orders.map(|order| Effect::Order(name.clone(), order)));
    }

    pub(crate) fn on_disconnected(&mut self, name: &Name) {
        self.memory.links.remove(name);
        self.lose_contact(name);
        let Some(node) = self.cluster.hosts.get(name).map(|host| Node::clone(&host.node)) else { return };
        self.memory.silent_since.insert(name.clone(), self.now.uptime);
        self.memory.departed.insert(name.clone());
        self.index_node(Node { connected: false, changed: self.now.unix, ..node }, false);
        self.note_admin(format!("node {name}"), "its agent disconnected");
        // Neither a job that has yet to begin nor one that is over has reason to wait for this node.
        for id in self.jobs_on(name) {
            let Some(job) = self.live(id) else { continue };
            let outcome = Outcome::Lost(format!("node {name} went away"));
            match job.running() {
                Some(run) if run.is_gathering() => self.write_off(job, outcome),
                Some(run) if run.result().is_some() => self.on_sister_gone(job, name, outcome),
                _ => {}
            }
        }
    }

    fn jobs_on(&self, node: &str) -> Vec<JobId> {
        let jobs: BTreeSet<JobId> = self.cluster.tenants_of(node).map(|tenant| tenant.job).collect();
        jobs.into_iter().collect()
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
            for id in self.jobs_on(&name) {
                let may_go = |job: &Job| {
                    job.is_rerunnable() || job.stage() == Stage::Exiting || job.running().is_some_and(Run::is_gathering)
                };
                let Some(job) = self.live(id).filter(may_go) else { continue };
                let reason = format!("node {name} was silent for {patience} seconds");
                self.record(&Arc::new(job.clone()), JobEvent::Noted(reason.clone()));
                match job.running().is_some_and(|run| run.first_node() == &name) {
                    true => self.write_off(job, Outcome::Lost(reason)),
                    false => self.on_sister_gone(job, &name, Outcome::Lost(reason)),
                }
            }
        }
        self.memory.silent_since.values().map(|since| left(*since, uptime)).min()
    }
}
