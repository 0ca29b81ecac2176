//! What the server's log says of each event.

use super::accounting::end_summary;
use super::status::job::exec_vnode;
use pawl_model::job::{Blame, Job, Outcome, Run};
use pawl_model::message::{Event, HostEvent, JobEvent, NodeEvent, ReservationEvent, SiteEvent, Subject};
use pawl_model::node::{Applicant, Unavailability};
use pawl_model::{Dialect, Time};

pub struct LogEntry {
    /// `Job`, `Resv` or `Svr`.
    pub kind: &'static str,
    pub object: String,
    /// Of a job's, `tracejob` shows other users only those that the server's `queries/trace.rs` lists as public.
    pub messages: Vec<String>,
}

pub fn entry(event: &Event, dialect: Dialect, server: &str) -> LogEntry {
    match &event.subject {
        Subject::Job(job, what) => LogEntry {
            kind: "Job",
            object: job.full_id(server),
            messages: of_job(job, what, event.at, dialect, server),
        },
        Subject::Reservation(reservation, what) => {
            let message = match what {
                ReservationEvent::Deleted { by } => format!("Reservation deleted at request of {by}"),
                ReservationEvent::Moved { left } => format!("Reservation moved off {}", left.join(", ")),
                other => format!("Reservation {other:?}"),
            };
            LogEntry { kind: "Resv", object: reservation.full_id(server), messages: vec![message] }
        }
        Subject::Node(name, what) => of_server(format!("node {name}"), of_node(what)),
        Subject::Host(name, what) => of_server(format!("host {name}"), of_host(what)),
        Subject::Site(what) => of_site(what),
    }
}

fn of_server(object: String, message: String) -> LogEntry {
    LogEntry { kind: "Svr", object: object.trim_end().into(), messages: vec![message] }
}

fn of_job(job: &Job, event: &JobEvent, at: Time, dialect: Dialect, server: &str) -> Vec<String> {
    let owner = &job.owner;
    let queue = &job.queue;
    let mut messages = Vec::new();
    let last = match event {
        JobEvent::Queued { .. } => {
            messages.push(format!("enqueuing into {queue}, state {} hop 1", dialect.pick('Q', '1')));
            format!("Job Queued at request of {owner}, owner = {owner}, job name = {}, queue = {queue}", job.name())
        }
        JobEvent::Started => {
            let nodes = job.running().map(|run| format!(" on exec_vnode {}", exec_vnode(run))).unwrap_or_default();
            format!("Job Run at request of Scheduler@{server}{nodes}")
        }
        JobEvent::Suspended => "Job suspended".into(),
        JobEvent::Resumed => "Job resumed".into(),
        JobEvent::NodesReleased { before } => {
            let had = before.running().into_iter().flat_map(|run| run.allocation.hosts());
            let gone = had.filter(|host| job.running().is_some_and(|run| !run.allocation.has_host(host)));
            let vnodes = job.running().into_iter().flat_map(|run| run.released_vnodes());
            let vnodes =
                vnodes.filter(|vnode| before.running().is_some_and(|run| !run.released_vnodes().contains(*vnode)));
            format!("Nodes released: {}", Vec::from_iter(gone.chain(vnodes).map(|node| &**node)).join(" "))
        }
        JobEvent::StartFailed { node, blame, why } => {
            let whose = match blame {
                Blame::Job => "the job's fault",
                Blame::Node => "the node's fault",
                Blame::Unknown(_) => "the job's fault or the node's",
            };
            format!("The start failed on {node}, by {whose}: {why}")
        }
        JobEvent::Requeued => "Job Rerun".into(),
        JobEvent::Ended => {
            if let Some(
                Outcome::NotStarted(why)
                | Outcome::Lost(why)
                | Outcome::Aborted(why)
                | Outcome::OutOfMemory(why)
                | Outcome::FilledNode(why),
            ) = job.end().map(|end| &end.outcome)
            {
                messages.push(why.clone());
            }
            if job.last_run().is_some_and(|run| run.is_output_disk_full) {
                messages.push(Run::OUTPUT_DISK_FULL.into());
            }
            messages.push(end_summary(job, at, dialect));
            format!("dequeuing from {queue}")
        }
        JobEvent::Deleted { by, message, .. } => {
            messages.extend(message.clone());
            format!("Job {} at request of {by}", dialect.pick("to be deleted", "deleted"))
        }
        JobEvent::Altered { by, .. } => format!("Job Modified at request of {by}"),
        JobEvent::RulesOverridden { by, rules } => format!("Limits overridden by {by}: {}", rules.join("; ")),
        JobEvent::HoldsPlaced { by, holds } => format!("Holds {holds} set at request of {by}"),
        JobEvent::HoldsReleased { by, holds } => format!("Holds {holds} released at request of {by}"),
        JobEvent::Signalled { by, signal } => format!("job signaled with {signal} by {by}"),
        JobEvent::Preempted { for_job } => format!("it was preempted by job {for_job}"),
        JobEvent::Checkpointed => "Checkpointed".into(),
        JobEvent::CheckpointFailed { why } => format!("The checkpoint failed, and the job goes on: {why}"),
        JobEvent::NodeSilent { node, seconds } => format!("node {node} was silent for {seconds} seconds"),
    };
    messages.push(last);
    messages.retain(|message| !message.is_empty());
    messages
}

fn of_node(event: &NodeEvent) -> String {
    match event {
        NodeEvent::Disconnected(absence) => format!("it is down: {}", absence.words()),
        NodeEvent::ReasonAdded(reason) => reason.detail.clone(),
        NodeEvent::ReasonRemoved(Unavailability::FailedHealthCheck) => "it is healthy again".into(),
        NodeEvent::ReasonRemoved(Unavailability::FailedStarts) => "it is tried with jobs again".into(),
        NodeEvent::ReasonRemoved(Unavailability::AgentVersion) => "its agent has the server's version now".into(),
        NodeEvent::ReasonRemoved(Unavailability::Offline) => "it is no longer offline".into(),
        NodeEvent::ReasonRemoved(Unavailability::Stale) => "its host defines it again".into(),
        NodeEvent::DefinitionIgnored(why) => format!("a part of its definition has no effect: {why}"),
        NodeEvent::StrayRun(run) => {
            format!(
                "it has attempt {} of job {}, which is stopped since the queue has no such run",
                run.attempt, run.job
            )
        }
        NodeEvent::HookEditRefused { from, why } => format!("a change by a hook on {from} is refused: {why}"),
    }
}

fn of_host(event: &HostEvent) -> String {
    match event {
        HostEvent::Applied(Applicant { name, key, address }) => {
            format!("asks to join from {address} with key {key:.16}; to let it: pawl approve {name}")
        }
        HostEvent::Joined(Applicant { key, address, .. }, roles) => {
            format!("joined as {roles} from {address} with key {key:.16}")
        }
        HostEvent::MachineRefused(address) => format!(
            "a second machine, at {address}, has its key and is refused; to enrol that one, run the line from `pawl token` there with --new-key"
        ),
        HostEvent::MachineReplaced(address) => format!("its key is now on another machine, at {address}"),
        HostEvent::KeyRevoked => "its key was revoked".into(),
    }
}

fn of_site(event: &SiteEvent) -> LogEntry {
    match event {
        SiteEvent::Managed { by, verb, object, name, edits } => {
            let changes: String =
                edits.iter().map(|edit| format!("; {:?} {} {}", edit.operation, edit.name(), edit.value)).collect();
            of_server(format!("{} {name}", object.word()), format!("{verb:?} at request of {by}{changes}"))
        }
        SiteEvent::HookImported { by, hook, notices } => {
            let mut entry = of_server(format!("hook {hook}"), format!("Imported at request of {by}"));
            entry.messages.extend(notices.iter().cloned());
            entry
        }
        SiteEvent::TokenMade { by, roles } => {
            of_server("server".into(), format!("a token for the role {roles} was made by {by}"))
        }
        SiteEvent::ShutdownRequested { by, manner } => {
            of_server("server".into(), format!("shutdown ({manner:?}) at request of {by}"))
        }
        SiteEvent::SettingIgnored { object, name, why } => {
            of_server(format!("{} {name}", object.word()), format!("unset this setting, which has no effect: {why}"))
        }
    }
}
