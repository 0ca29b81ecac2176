//! A job's `comment`: why it waits, where it runs, or how it ended.

use super::job::exec_vnode;
use crate::clock;
use pawl_model::Dialect;
use pawl_model::access::Rank;
use pawl_model::job::{End, Job, Outcome, Run, Stage};
use pawl_model::message::{JobView, Lack, Shortage, Wait};
use pawl_model::value::{Breach, Entity};

pub fn comment(view: &JobView, dialect: Dialect) -> Option<String> {
    let job = &view.job;
    let when = |time| clock::format(time, "%a %b %d at %H:%M");
    let start = match (job.last_run(), job.array.as_ref().and_then(|array| array.began), dialect) {
        (Some(run), _, Dialect::OpenPbs) => Some(format!("Job run at {} on {}", when(run.started), exec_vnode(run))),
        (Some(run), _, Dialect::Torque) => Some(format!("Job started on {}", when(run.started))),
        (None, Some(began), _) => Some(format!("Job Array Began at {}", when(began))),
        (None, None, _) => None,
    };
    let set = job.comment.as_deref().map(String::from);
    let said = match job.end().and_then(|end| ending(end, dialect)) {
        Some(ending) => Some(format!("{} {ending}", start.as_deref().unwrap_or("Job never ran"))),
        None => set.or(start).or_else(|| match view.wait.as_ref()? {
            // OpenPBS keeps a reservation's queue stopped until it begins.
            Wait::ReservationNotBegun if dialect == Dialect::OpenPbs => Some(waiting(&Wait::QueueStopped, job)),
            wait => Some(waiting(wait, job)),
        }),
    };
    let mut parts = vec![said?];
    if let Some(run) = job.last_run() {
        if run.is_output_disk_full {
            parts.push(Run::OUTPUT_DISK_FULL.into());
        }
        parts.extend(run.full_disk.as_ref().map(|disk| disk.why.clone()));
        parts.extend(run.undelivered.clone());
    }
    Some(parts.join("; "))
}

/// TORQUE has no comment for an end, so in its dialect only a cause that nothing else shows is added.
fn ending(end: &End, dialect: Dialect) -> Option<String> {
    Some(match (&end.outcome, &end.deleted_by) {
        (Outcome::NotStarted(why) | Outcome::Lost(why) | Outcome::Postponed(why), _) => format!("and failed: {why}"),
        (Outcome::OutOfMemory(why), _) => format!("and exceeded resource mem: {why}"),
        (Outcome::FilledNode(why), _) => format!("and was aborted: {why}"),
        (Outcome::Aborted(why), _) => format!("and was deleted: {why}"),
        _ if dialect == Dialect::Torque => return None,
        (_, Some(by)) if end.run.is_some() => format!("and terminated by {by}"),
        (Outcome::Deleted | Outcome::Checkpointed(_), _) | (_, Some(_)) => "and terminated".into(),
        (Outcome::Exceeded(allowance), _) => format!("and exceeded resource {}", allowance.resource()),
        (Outcome::Exited(0), _) => "and finished".into(),
        (Outcome::Exited(_) | Outcome::Signalled(_), _) => "and failed".into(),
    })
}

/// For people: whatever keeps a job from starting, holds and dependencies included.
pub fn obstacle(view: &JobView) -> Option<String> {
    let job = &view.job;
    match (job.stage(), job.not_before) {
        (Stage::Ended, _) => comment(view, Dialect::OpenPbs),
        (Stage::Held, _) if job.awaits_others() => Some("It waits for the jobs that it depends on.".into()),
        (Stage::Held, _) if job.image.is_some() => {
            Some("It is held; after qrls it goes on from its checkpoint.".into())
        }
        (Stage::Held, _) if job.holds.rank_needed() > Rank::User => {
            Some(format!("It has a hold that only {} can release.", job.holds.rank_needed().holders()))
        }
        (Stage::Held, _) => Some("It is held; qrls releases it.".into()),
        _ if job.awaits_hooks => Some("It waits for the site's postqueuejob hooks.".into()),
        (Stage::Queued, Some(_)) => job.comment.as_deref().map(String::from),
        (Stage::Deferred, Some(time)) => Some(format!("It may not start before {}.", clock::long(time))),
        _ => Some(waiting(view.wait.as_ref()?, job)),
    }
}

fn waiting(wait: &Wait, job: &Job) -> String {
    let short = |of: &str, Shortage { resource, wanted, free, total }: &Shortage| {
        format!("Insufficient amount of {of}resource: {resource} (R: {wanted} A: {free} T: {total})")
    };
    let reason = match wait {
        Wait::SchedulingOff => "Scheduling is off.".into(),
        Wait::SchedulerOff(name) => format!("Scheduling is off for scheduler {name}."),
        Wait::NoScheduler(partition) => format!("Partition {partition} has no scheduler."),
        Wait::QueueStopped => "Queue not started.".into(),
        Wait::Unrouted => "Queue not an execution queue".into(),
        Wait::ReservationNotBegun => "Reservation has not begun.".into(),
        Wait::FilledNode(node) => format!("User's files have filled node {node}"),
        Wait::ArrayCap => "Number of concurrent running subjobs limit reached".into(),
        Wait::Calendar { is_dedicated: true, would_cross: true } => "Job would cross dedicated time boundary".into(),
        Wait::Calendar { is_dedicated: true, .. } => "Dedicated time conflict".into(),
        Wait::Calendar { would_cross: true, .. } => "Job would cross a primetime boundary".into(),
        Wait::Calendar { .. } => "Job's queue runs only in primetime, or only outside it".into(),
        Wait::BelowThreshold => "Job is under job_sort_formula threshold value".into(),
        Wait::Behind(first) => format!("Job would break strict sorted order, behind job {first}"),
        Wait::Preempting => "Job waits for the jobs that it has preempted to end".into(),
        Wait::HiddenResource => "Insufficient amount of a resource that only operators can see".into(),
        Wait::Limit(breach) => limit(breach, job),
        Wait::Pool { queue, shortage } => short(if queue.is_some() { "queue " } else { "server " }, shortage),
        Wait::DynamicResource { shortage, .. } if shortage.wanted.amount().is_none() => {
            let Shortage { resource, wanted, total, .. } = &**shortage;
            format!("Insufficient amount of server resource: {resource} ({wanted} != {total})")
        }
        Wait::DynamicResource { shortage, .. } => short("server ", shortage),
        Wait::Script { resource, .. } => format!("Job waits for the server_dyn_res script of {resource}"),
        Wait::Nodes { lack, never } => match lack {
            Lack::Amount(shortage) => short("", shortage),
            Lack::Mismatch { resource, wanted } => {
                format!("Insufficient amount of resource: {resource} (no node has {wanted})")
            }
            Lack::MemoryPromised => format!("Insufficient amount of resource: mem ({lack})"),
            Lack::Property(property) => format!("No suitable node has the property {property}"),
            Lack::NodeLimit => "Node has reached job run limit".into(),
            Lack::Exclusive => "Job is requesting an exclusive node and node is in use".into(),
            Lack::Reserved => "Job would conflict with reservation or top job".into(),
            _ => format!("Not enough {} nodes available ({lack})", if *never { "total" } else { "free" }),
        },
    };
    let is_hopeless = match wait {
        Wait::Nodes { never, .. } => *never,
        // OpenPBS says so whenever the script's own figure is too small, though the next may not be.
        Wait::DynamicResource { shortage, .. } => {
            shortage.wanted.amount().is_none() || shortage.wanted.amount() > shortage.total.amount()
        }
        _ => false,
    };
    format!("{}: {reason}", if is_hopeless { "Can Never Run" } else { "Not Running" })
}

fn limit(breach: &Breach, job: &Job) -> String {
    let (place, leading) = match &breach.queue {
        Some(scope) => {
            let place = pawl_model::value::scope_in_words(scope);
            (place.clone(), place.replacen('q', "Q", 1))
        }
        None => ("server".into(), "Server".into()),
    };
    let entity = breach.limit.entity.word();
    match (&breach.resource, breach.limit.entity, &breach.limit.name) {
        (None, Entity::Everyone, _) => format!("{leading} job limit has been reached."),
        (None, _, Some(name)) => format!("{leading} job limit reached for {entity} {name}"),
        (None, Entity::User, None) => format!("User has reached {place} running job limit."),
        (None, Entity::Group, None) => format!("Group has reached {place} running limit."),
        (None, Entity::Project, None) if breach.queue.is_some() => {
            format!("Project has reached queue {}'s running limit.", job.queue)
        }
        (None, _, None) => "Project has reached server running limit.".into(),
        (Some(resource), Entity::Everyone, _) => {
            format!("would exceed overall limit on resource {resource} in {place}")
        }
        (Some(resource), _, Some(name)) => {
            format!("would exceed {entity} {name}'s limit on resource {resource} in {place}")
        }
        (Some(resource), _, None) => format!("{leading} per-{entity} limit reached on resource {resource}"),
    }
}
