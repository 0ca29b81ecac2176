//! What agents report, and what follows when one falls silent.

use crate::jobs::{Jobs, deadlines, may_have_left, outlives_sisters, starts_without};
use crate::membership;
use crate::nodes::{self, Agents};
use crate::site;
use crate::state::{Cluster, Effect, Transaction};
use pawl_model::Name;
use pawl_model::attribute::{Edit, ServerKey};
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Image, Job, Outcome, Phase, Run, RunId, Stop};
use pawl_model::message::{Control, JobEvent, NodeEvent, Order, Report, Subject};
use pawl_model::node::{Absence, HostFacts, Node, Reachability, Unavailability};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// An agent that is turned away asks again well within this many seconds.
const RETRY_SECONDS: u64 = 10;

/// The part that a host has in a job's current attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    First,
    Sister,
}

fn part_of(jobs: &Jobs, host: &Name, id: RunId) -> Option<Part> {
    let run = jobs.cluster().attempt_on(host, id)?;
    Some(if run.allocation.first_host() == host { Part::First } else { Part::Sister })
}

/// An agent of that name must not speak for the vnode, which is another's.
fn is_name_of_vnode(cluster: &Cluster, host: &str) -> bool {
    cluster.hosts.has_vnodes() && cluster.node(host).is_some_and(|node| node.parent_host.is_some())
}

pub(crate) fn on_report(jobs: &mut Jobs, agents: &mut Agents, host: &Name, report: Report) {
    let tx = &mut jobs.tx;
    // Another host may have defined a vnode of this name before this one joined. It gives way unless it is in use.
    if is_name_of_vnode(tx.cluster, host) {
        if !matches!(report, Report::Present { .. }) {
            return;
        }
        if nodes::delete(tx, host).is_err() {
            return tx.order(host, Order::Dismissed);
        }
    }
    match report {
        Report::Present { facts, contact, is_local, runs, released, enrol } => {
            let Some(peer) = membership::on_contact(tx, host, is_local, contact) else {
                return tx.order(host, Order::Dismissed);
            };
            let wants_node = if is_local || peer.is_head { enrol } else { peer.roles.node };
            accept(tx, agents, host, &facts, wants_node);
            compare_runs(jobs, host, &facts, &runs, &HashMap::from_iter(released));
        }
        Report::Leaving => nodes::lose_agent(tx, host, Reachability::Leaving, Absence::ShutDown),
        Report::Stopping => nodes::lose_agent(tx, host, Reachability::Leaving, Absence::AgentStopped),
        Report::Facts(facts) => {
            agents.connected.entry(host.clone()).and_modify(|known| *known = facts.clone());
            if let Some(node) = tx.cluster.node(host).cloned() {
                nodes::put(tx, Node { facts: Some(facts), ..Node::clone(&node) });
            }
        }
        Report::Health(failure) => nodes::set_reason(tx, host, Unavailability::FailedHealthCheck, failure),
        Report::Overuse(overuse) => nodes::set_overuse(tx, host, overuse),
        Report::Edit(target, edits) => {
            if tx.cluster.node(&target).is_some_and(|node| node.host() == host) {
                site::define_resources_for_hook(tx, host, &edits);
            }
            nodes::edit_by_hook(tx, host, &target, &edits);
        }
        Report::Noted(..) | Report::Heartbeat(_) => {}
        Report::Checkpointed(id, result) => {
            if part_of(jobs, host, id) == Some(Part::First)
                && let Some(job) = jobs.live(id.job)
            {
                jobs.on_checkpointed(job, result.map(|image| Image { node: host.clone(), ..image }));
            }
        }
        Report::Started(id, mut process) => match part_of(jobs, host, id) {
            Some(Part::First) => {
                let spare_hosts = std::mem::take(&mut process.spare_hosts).into_vec();
                jobs.on_script_started(host, id, process);
                jobs.release_spare_hosts(id, spare_hosts);
            }
            Some(Part::Sister) => {
                nodes::failing::note_success(&mut jobs.tx, host);
                jobs.on_sister_ready(host, id);
            }
            None => {}
        },
        Report::Used(id, usage) => {
            if part_of(jobs, host, id).is_some() {
                jobs.on_usage(host, id, usage);
            }
        }
        Report::Unlisted(id, count) => {
            if part_of(jobs, host, id) == Some(Part::First) {
                jobs.on_nodes_unlisted(id, count);
            }
        }
        Report::Exiting(id) => {
            if part_of(jobs, host, id) == Some(Part::First)
                && let Some(mut job) = jobs.live(id.job)
                && let Some(run) = job.running_mut().filter(|run| !run.is_exiting)
            {
                run.is_exiting = true;
                jobs.put(job);
            }
        }
        Report::StagingOut(id) => {
            if part_of(jobs, host, id) == Some(Part::First) {
                jobs.on_staging_out(id);
            }
        }
        // It is repeated, so what is not valid is logged only at the end.
        Report::UsedByHooks(id, edits) => {
            note_hook_usage(jobs, host, id, &edits);
        }
        Report::ResumeRefused(id) => {
            if part_of(jobs, host, id).is_some()
                && let Some(job) = jobs.live(id.job)
                && job.running().is_some_and(|run| run.phase == Phase::Active)
            {
                jobs.suspend(job, Phase::Suspended);
            }
        }
        Report::DeletedByHook(id) => jobs.delete_for_hook(host, id),
        Report::RerunByHook(id) => jobs.rerun_for_hook(host, id),
        Report::Ended(id, mut ending) => {
            for fault in note_hook_usage(jobs, host, id, &std::mem::take(&mut ending.used_by_hooks)) {
                let why = format!("in resources_used of job {}, {}", id.job, fault.hint);
                jobs.tx.emit(Subject::Node(host.clone(), NodeEvent::HookEditRefused { from: host.clone(), why }));
            }
            match part_of(jobs, host, id) {
                Some(Part::First) => jobs.on_script_ended(host, id, ending),
                Some(Part::Sister) if was_stopped_before_restore(jobs, host, id, &ending) => {
                    if let Some(job) = jobs.live(id.job) {
                        jobs.on_sister_missing(job, host);
                    }
                }
                Some(Part::Sister) => jobs.on_sister_ended(host, id, ending),
                None => {}
            }
            jobs.tx.order(host, Order::Forget(id));
        }
    }
}

/// Whether a sister has obeyed an order to stop that this database does not know of. It has no script that could end.
fn was_stopped_before_restore(jobs: &Jobs, host: &Name, id: RunId, ending: &Ending) -> bool {
    matches!(ending.outcome, Outcome::Exited(_) | Outcome::Signalled(_))
        && jobs.cluster().attempt_on(host, id).is_some_and(|run| may_have_left(run, host))
}

/// Returns what is wrong with the edits. An end that has none, such as that of a dead shepherd, leaves what is known.
fn note_hook_usage(jobs: &mut Jobs, host: &Name, id: RunId, edits: &[Edit]) -> Vec<Fault> {
    if edits.is_empty() || part_of(jobs, host, id).is_none() {
        return Vec::new();
    }
    let catalog = jobs.cluster().catalog.clone();
    jobs.observe(id).map(|run| run.note_hook_usage(host, edits, &catalog)).unwrap_or_default()
}

/// Brings up the node of an agent that has connected, and makes it if `wants_node`.
fn accept(tx: &mut Transaction, agents: &mut Agents, host: &Name, facts: &HostFacts, wants_node: bool) {
    agents.connected.insert(host.clone(), facts.clone());
    agents.silent_since.remove(host);
    nodes::set_reason(tx, host, Unavailability::AgentVersion, None);
    let known = tx.cluster.node(host).map(|node| Node::clone(node));
    if let Some(mut node) = known.or_else(|| wants_node.then(|| nodes::new_node(tx.cluster, host, tx.now.unix))) {
        node.facts = Some(facts.clone());
        node.state.reachability = Reachability::Connected;
        node.state.absence = None;
        node.state.changed = tx.now.unix;
        nodes::put(tx, node);
    }
    nodes::send_policy(tx, host);
    tx.order(host, Order::Accepted);
}

/// `runs` are all that the agent has a record of.
fn compare_runs(jobs: &mut Jobs, host: &Name, facts: &HostFacts, runs: &[RunId], released: &HashMap<RunId, Vec<Name>>) {
    // This comes first, since it can make a stray of an earlier attempt in the list.
    for &id in runs {
        if part_of(jobs, host, id).is_none() {
            jobs.hold_if_started_since_backup(host, id);
        }
    }
    for &id in runs {
        if part_of(jobs, host, id).is_none() {
            // An agent that has only missed the order to forget an ended job is no news.
            if !jobs.find(id.job).is_ok_and(|found| found.is_some_and(|job| job.end().is_some())) {
                jobs.tx.emit(Subject::Node(host.clone(), NodeEvent::StrayRun(id)));
            }
            for control in [Control::Stop { grace: 0 }, Control::Expire] {
                jobs.tx.order(host, Order::Control(id, control));
            }
        }
    }
    let runs: HashSet<&RunId> = runs.iter().collect();
    for id in jobs_on(jobs, host) {
        let Some(mut job) = jobs.live(id) else { continue };
        let attempt = job.run_id();
        let has_record = runs.contains(&attempt);
        // A sister can still have the record of a run that the first host has finished and forgotten.
        if has_record && job.running().is_some_and(|run| run.may_have_ended && run.allocation.first_host() == host) {
            jobs.confirm_restored(job, released.get(&attempt).map_or(&[][..], Vec::as_slice));
            let Some(confirmed) = jobs.live(id) else { continue };
            job = confirmed;
        }
        reconcile(jobs, host, facts, has_record, job);
    }
}

/// Tells a host that has connected what it should be doing for one of its jobs.
fn reconcile(jobs: &mut Jobs, host: &Name, facts: &HostFacts, has_record: bool, job: Job) {
    let Some(run) = job.running() else { return };
    let is_first = run.allocation.first_host() == host;
    if run.awaits_hooks || (is_first && (run.is_starting() || run.script_end().is_some())) {
        return;
    }
    if !has_record {
        if !is_first && may_have_left(run, host) {
            return jobs.on_sister_missing(job, host);
        }
        // Within one boot an agent forgets no run that it has launched, so this one never was.
        let may_have_run = run.boot != facts.boot || run.process.is_some() || matches!(run.phase, Phase::Stopping(_));
        if (is_first && may_have_run) || (!is_first && !run.is_starting()) {
            return lose_host(jobs, job, host, format!("node {host} restarted without it"));
        }
        jobs.tx.out.effects.push(Effect::Start(host.clone(), Arc::new(job.clone())));
    }
    let control = match &run.phase {
        _ if run.script_end().is_some() || run.is_leaving(host) => Control::Stop { grace: 0 },
        Phase::Active => Control::Resume,
        Phase::Suspended | Phase::Displaced | Phase::AdminSuspended => Control::Suspend,
        Phase::Stopping(stop) => Control::Stop { grace: jobs.cluster().kill_delay(&job, stop) },
    };
    jobs.pin(&job, host);
    jobs.tell_of_released_nodes(&job, host);
    let limits = (!run.may_have_other_limits).then(|| Control::Limits(job.limits()));
    for control in limits.into_iter().chain([control]) {
        jobs.tx.order(host, Order::Control(job.run_id(), control));
    }
    deadlines::tell_host_end_of_reservation(&mut jobs.tx, &job, host);
    if is_first && let Phase::Stopping(stop @ (Stop::Requeue | Stop::Abort(_))) = &run.phase {
        let grace = jobs.cluster().kill_delay(&job, stop);
        deadlines::limit_own_epilogue(&mut jobs.tx, &job, grace);
    }
}

fn lose_host(jobs: &mut Jobs, job: Job, host: &Name, why: String) {
    // It may well have succeeded, so it must neither run again unasked nor fail and take its dependents with it.
    if job.running().is_some_and(|run| run.may_have_ended && run.script_end().is_none() && !run.is_leaving(host)) {
        return jobs.hold_restored(job, "it may have ended", why);
    }
    if job.running().is_some_and(|run| run.allocation.first_host() == host) {
        jobs.abandon(job, Outcome::Lost(why));
    } else {
        jobs.on_sister_gone(job, host, Outcome::Lost(why));
    }
}

fn jobs_on(jobs: &Jobs, host: &str) -> BTreeSet<JobId> {
    jobs.cluster().tenants_of(host).map(|tenant| tenant.job).collect()
}

pub(crate) fn on_disconnected(jobs: &mut Jobs, agents: &mut Agents, host: &Name) {
    let tx = &mut jobs.tx;
    agents.connected.remove(host);
    membership::lose_contact(tx, host);
    if tx.cluster.node(host).is_none() || is_name_of_vnode(tx.cluster, host) {
        return;
    }
    agents.silent_since.insert(host.clone(), tx.now.uptime);
    nodes::lose_agent(tx, host, Reachability::Down, Absence::Lost);
    let absence = tx.cluster.node(host).and_then(|node| node.state.absence).unwrap_or(Absence::Lost);
    tx.emit(Subject::Node(host.clone(), NodeEvent::Disconnected(absence)));
    // A job has no reason to wait for this host if it has yet to begin, is over, or has released it.
    for id in jobs_on(jobs, host) {
        let Some(job) = jobs.live(id) else { continue };
        let outcome = Outcome::Lost(format!("node {host} went away"));
        match job.running() {
            Some(_) if starts_without(&job, host) => jobs.on_sister_gone(job, host, outcome),
            Some(run) if run.is_starting() => jobs.abandon(job, outcome),
            Some(run) if run.script_end().is_some() || run.is_leaving(host) => jobs.on_sister_gone(job, host, outcome),
            _ => {}
        }
    }
}

/// The node is not silent for as long as its agent keeps asking, so its jobs are not given up.
pub(crate) fn on_agent_refused(tx: &mut Transaction, agents: &mut Agents, host: &Name, why: String) {
    if tx.cluster.node(host).is_some_and(|node| !node.state.is_reachable()) {
        agents.silent_since.insert(host.clone(), tx.now.uptime + RETRY_SECONDS);
        nodes::set_reason(tx, host, Unavailability::AgentVersion, Some(why));
    }
}

/// For how many seconds a node may be silent and keep its rerunnable jobs. None for any time.
pub(crate) fn longest_silence(cluster: &Cluster) -> Option<u64> {
    let settings = &cluster.server.settings;
    if settings.is_on(ServerKey::DISABLE_AUTOMATIC_REQUEUE) {
        return None;
    }
    settings.get(ServerKey::NODE_FAIL_REQUEUE).filter(|seconds| *seconds != 0).map(|seconds| seconds.max(1) as u64)
}

/// Gives up the rerunnable jobs of nodes that have been silent too long. Others wait for their
/// node, since they may still be running. Returns the seconds until the next node is due.
pub(crate) fn give_up_silent_nodes(jobs: &mut Jobs, agents: &mut Agents) -> Option<u64> {
    let seconds = longest_silence(jobs.cluster())?;
    let uptime = jobs.tx.now.uptime;
    let left = |since: u64| since.saturating_add(seconds).saturating_sub(uptime);
    let may_go = |job: &Job, host: &Name| {
        let is_spare =
            |run: &Run| run.is_leaving(host) || (outlives_sisters(job) && run.allocation.first_host() != host);
        job.spec.is_rerunnable()
            || job.running().is_some_and(|run| run.is_being_ended() || run.is_starting() || is_spare(run))
    };
    for (host, _) in agents.silent_since.extract_if(.., |_, since| left(*since) == 0) {
        for id in jobs_on(jobs, &host) {
            let Some(job) = jobs.live(id).filter(|job| may_go(job, &host)) else { continue };
            jobs.emit(&Arc::new(job.clone()), JobEvent::NodeSilent { node: host.clone(), seconds });
            lose_host(jobs, job, &host, format!("node {host} was silent for {seconds} seconds"));
        }
    }
    agents.silent_since.values().map(|since| left(*since)).min()
}
