//! A job's situation in plain words.

use crate::clock;
use crate::status::{comment, job};
use pawl_model::job::{Condition, End, Holds, Job, Outcome, Phase, Stage, Stop};
use pawl_model::message::{Explanation, JobView, Lack, UnreachableNode, Wait};
use pawl_model::node::Unavailability;
use pawl_model::value::show_duration;
use pawl_model::{Dialect, Time};
use serde_json::json;

/// Held elements in more ranges than this are only counted.
const MOST_RANGES: usize = 8;

pub fn cause(job: &Job, end: &End) -> String {
    match (&end.outcome, &end.deleted_by, &job.array) {
        (_, Some(by), _) => format!("It was deleted by {by}."),
        (Outcome::Exited(_), _, Some(array)) => format!(
            "Of its elements, {} succeeded, {} failed and {} were deleted.",
            array.succeeded, array.failed, array.deleted
        ),
        (Outcome::Exited(code), ..) => format!("Its script exited with status {code}."),
        (Outcome::Signalled(signal), ..) => format!("Its script was killed by signal {signal}."),
        (Outcome::Exceeded(what), ..) => {
            let limit = job.resource_list().get(what.resource()).map(ToString::to_string).unwrap_or_default();
            format!("It was killed for passing its {} of {limit}.", what.resource())
        }
        (Outcome::OutOfMemory(why), ..) => format!("It was killed: {why}."),
        (Outcome::FilledNode(why), ..) => format!("It was aborted: {why}."),
        (Outcome::NotStarted(why) | Outcome::Postponed(why), ..) => format!("It could not be started: {why}."),
        (Outcome::Lost(why), ..) => format!("It was lost: {why}."),
        (Outcome::Aborted(why), ..) => format!("The server ended it: {why}."),
        (Outcome::Deleted | Outcome::Checkpointed(_), ..) => "It was deleted before it ran.".into(),
    }
}

fn release_command(holds: Holds) -> String {
    if holds == Holds::USER { "qrls".into() } else { format!("qrls -h {holds}") }
}

fn held_elements(found: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    for (holds, indices) in &found.held_elements {
        let which =
            if indices.span_count() <= MOST_RANGES { indices.to_string() } else { format!("{} in all", indices.len()) };
        lines.push(format!("Held elements: {which}; {} releases them.", release_command(*holds)));
    }
    lines
}

fn displaced(wait: Option<&Wait>) -> String {
    let until = match wait {
        Some(Wait::Pool { queue, shortage }) => {
            let holder = if queue.is_some() { "its queue" } else { "the server" };
            format!("{holder} has enough {}: {}", shortage.resource, Lack::Amount(shortage.clone()))
        }
        Some(Wait::HiddenResource) => "there is enough of a resource that only operators can see".into(),
        Some(_) => "its limits allow".into(),
        None => "its nodes have room".into(),
    };
    format!("It is suspended, and goes on as soon as {until}.")
}

/// What the comment leaves out.
fn details(view: &JobView) -> Vec<String> {
    let job = &*view.job;
    let mut lines =
        Vec::from_iter(job.end().map(|end| format!("It ended on {}. {}", clock::long(end.at), cause(job, end))));
    if let Some(run) = job.running() {
        match &run.phase {
            Phase::Active => {}
            Phase::Suspended => lines.push("It was suspended by an operator; qsig -s resume lets it go on.".into()),
            Phase::AdminSuspended => {
                lines.push("It was suspended for maintenance; qsig -s admin-resume lets it go on.".into());
            }
            Phase::Displaced => lines.push(displaced(view.wait.as_ref())),
            Phase::Stopping(Stop::Requeue) => lines.push("It is being stopped, and will be requeued.".into()),
            Phase::Stopping(_) => lines.push("It is being stopped.".into()),
        }
    }
    let open = job.dependencies.iter().filter(|on| !on.met && job.stage() == Stage::Held);
    lines.extend(open.map(|on| match on.condition {
        Condition::NotRun => "Another job of its runone group has started.".to_owned(),
        condition => format!("It depends on job {} ({}).", on.on, condition.keywords().0),
    }));
    if job.stage() == Stage::Held && !job.holds.is_empty() {
        lines.push(format!("Its holds: {}.", job.holds));
        if job.holds != Holds::USER && job.array.is_none() {
            lines.push(format!("{} releases it.", release_command(job.holds)));
        }
    }
    match &view.wait {
        Some(Wait::Limit(breach)) => lines.push(format!("The limit: {breach}.")),
        Some(Wait::Nodes { lack, never: true }) => {
            lines.push(format!("No nodes could hold it even if all were empty: {lack}."))
        }
        Some(Wait::Nodes { lack, never: false }) => lines.push(format!("No nodes have room now: {lack}.")),
        Some(Wait::DynamicResource { shortage, failure: Some(why) }) => {
            lines.push(format!("The site's script for {} has failed, and is tried again: {why}.", shortage.resource))
        }
        Some(Wait::DynamicResource { shortage, failure: None }) => {
            lines.push(format!("It can start once the site's script for {} finds enough.", shortage.resource));
            if shortage.free != shortage.total {
                lines.push("What other jobs hold, or have just been started with, is taken off that.".into());
            }
        }
        Some(Wait::ReservationNotBegun) => {
            lines.push(format!("Its reservation is {}; pbs_rstat shows when that begins.", job.queue))
        }
        Some(Wait::FilledNode(node)) => lines.push(format!(
            "It can start once they are removed, or an operator takes that node offline; pbsnodes {node} says where they are."
        )),
        Some(Wait::SchedulerOff(name)) => {
            lines.push(format!("An operator can turn it on: qmgr -c 'set sched {name} scheduling = true'"))
        }
        Some(Wait::NoScheduler(partition)) => lines.push(format!(
            "A manager can give it one: qmgr -c 'create sched NAME partition = {partition}, scheduling = true'"
        )),
        Some(Wait::QueueStopped) => lines.push(format!("An operator can let it run with qstart {}.", job.queue)),
        _ => {}
    }
    lines
}

/// For a job of which the server has no news.
fn unreachable(found: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    for UnreachableNode { name, state } in &found.unreachable {
        let details: Vec<&str> = state.details().collect();
        lines.push(if details.is_empty() {
            format!("Its node {name} is down: its agent has not connected since the server started.")
        } else {
            format!("Its node {name} is down since {}: {}.", clock::long(state.changed), details.join("; "))
        });
    }
    if lines.is_empty() {
        return lines;
    }
    let is_silent = found.unreachable.iter().any(|node| !node.state.has(Unavailability::AgentVersion));
    lines.push(match found.requeued_after.filter(|_| is_silent) {
        Some(seconds) => {
            format!("It may still be running, and is requeued once a node has been silent for {seconds} s.")
        }
        None => "It may still be running, so it waits for the node; an operator's qrerun -W force gives it up.".into(),
    });
    lines
}

/// The same as in `qstat -f`, wherever that has one.
pub fn reason(view: &JobView) -> Option<String> {
    comment::comment(view, Dialect::OpenPbs).or_else(|| comment::obstacle(view))
}

fn state(found: &Explanation) -> &'static str {
    let job = &*found.view.job;
    let held: u64 = found.held_elements.iter().map(|(_, indices)| indices.len()).sum();
    let array = job.array.as_deref();
    match job.stage() {
        Stage::Queued | Stage::Begun if array.is_some_and(|array| array.ended() + held == array.indices.len()) => {
            "held"
        }
        Stage::Begun if array.is_some_and(|array| array.running == 0) => "waiting",
        Stage::Queued | Stage::Deferred => "waiting",
        Stage::Held => "held",
        Stage::Running | Stage::Begun => "running",
        Stage::Suspended => "suspended",
        Stage::Exiting => "ending",
        Stage::Ended => "over",
    }
}

pub fn lines(found: &Explanation, server: &str, now: Time) -> Vec<String> {
    let view = &found.view;
    let job = &*found.view.job;
    let when = |start: Time| {
        if start <= now {
            "now".into()
        } else {
            format!("{}, in {}", clock::long(start), show_duration((start - now) as u64))
        }
    };
    let mut lines = vec![format!(
        "Job {} ({}) of {} in queue {} is {}.",
        job.full_id(server),
        job.name(),
        job.owner.user,
        job.queue,
        state(found)
    )];
    lines.extend(reason(view).into_iter().chain(details(view)).chain(held_elements(found)).chain(unreachable(found)));
    if !found.routing.is_empty() {
        lines.push("It waits to be routed:".into());
        lines.extend(found.routing.iter().map(|obstacle| format!("  {obstacle}")));
    }
    if !found.nodes.is_empty() {
        lines.push(format!("It asks for {}. The nodes:", job.spec.demand.select()));
        lines.extend(found.nodes.iter().map(|(count, state)| format!("  {count:>5}  {state}")));
    }
    if let Some(((place, length), job_priority)) = found.place.zip(found.priority.as_ref()) {
        lines.push(format!(
            "It is number {place} of {length} in the queue order{}. Its priority:",
            if job_priority.is_reserved { ", and has a backfill reservation" } else { "" }
        ));
        let width = job_priority.parts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        lines.extend(job_priority.parts.iter().map(|(name, value)| format!("  {name:width$}  {value}")));
    }
    let waits_for_resources =
        matches!(view.wait, Some(Wait::Nodes { never: false, .. } | Wait::Limit(_) | Wait::Pool { .. }));
    if let Some(start) = view.estimate {
        lines.push(format!("Estimated start: {}.", when(start)));
    } else if waits_for_resources && job.running().is_none() {
        let why = "it waits for nodes that are out of service, for jobs with no walltime, or behind too many";
        lines.push(format!("Its start cannot be estimated: {why}."));
    }
    lines.extend(found.advice.iter().map(|(change, start)| format!("With {change} it would start {}.", when(*start))));
    lines.extend(job.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines
}

pub fn json(found: &Explanation, server: &str) -> serde_json::Value {
    let view = &found.view;
    let job = &*found.view.job;
    let job_priority = found.priority.as_ref();
    json!({
        "job": job.full_id(server),
        "state": state(found),
        "reason": reason(view),
        "details": ([details(view), held_elements(found), unreachable(found)].concat()),
        "routing": found.routing,
        "nodes": Vec::from_iter(found.nodes.iter().map(|(count, state)| json!({"count": count, "state": state}))),
        "place": found.place.map(|(place, _)| place),
        "line_length": found.place.map(|(_, length)| length),
        "is_reserved": job_priority.is_some_and(|priority| priority.is_reserved),
        "priority": Vec::from_iter(job_priority.iter().flat_map(|priority| &priority.parts).map(|(name, value)| json!({"part": name, "value": value}))),
        "estimated_start": view.estimate,
        "advice": Vec::from_iter(found.advice.iter().map(|(change, start)| json!({"change": change, "estimated_start": start}))),
        "exit_status": job::exit_status(job, Dialect::OpenPbs),
        "warnings": job.warnings,
    })
}
