//! Finding in a commit what hooks are to be told of, and waking the tasks that run them.

use pawl_core::{Cluster, Reader};
use pawl_dialect::status::node::state;
use pawl_model::message::{Caller, Event, JobEvent, Notification, ReservationEvent, Subject, Topic};
use pawl_model::site::HookEvent;
use pawl_model::{Dialect, Time};
use tokio::sync::Notify;

/// The work itself is in the database or the snapshot, so a backlog takes no memory here.
#[derive(Default)]
pub struct HookWakeups {
    topics: [Notify; Topic::ALL.len()],
    /// Some job waits for its `postqueuejob` hooks.
    pub queued_jobs: Notify,
}

impl HookWakeups {
    pub fn of(&self, topic: Topic) -> &Notify {
        &self.topics[topic as usize]
    }
}

/// None if no hook would be told.
pub fn of_event(event: &Event, cluster: &Cluster) -> Option<Notification> {
    match &event.subject {
        Subject::Job(job, JobEvent::Ended | JobEvent::Requeued) if cluster.has_hooks_at(HookEvent::Jobobit) => {
            pawl_dialect::status::job::started(job).map(|_| Notification::JobObit { job: job.clone(), at: event.at })
        }
        Subject::Reservation(reservation, what) => {
            let (event, by) = match what {
                ReservationEvent::Confirmed => (HookEvent::ResvConfirm, None),
                ReservationEvent::Begun => (HookEvent::ResvBegin, None),
                ReservationEvent::Finished => (HookEvent::ResvEnd, None),
                ReservationEvent::Deleted { by } => (HookEvent::ResvEnd, Some(by.clone())),
                _ => return None,
            };
            let notification = || Notification::Reservation { event, view: cluster.reservation_view(reservation), by };
            cluster.has_hooks_at(event).then(notification)
        }
        _ => None,
    }
}

/// A node's state is derived from its jobs, its reservations and the time, so its changes are found by comparing the
/// cluster at two commits.
pub fn of_nodes((earlier, then): (&Cluster, Time), (cluster, now): (&Cluster, Time)) -> Vec<Notification> {
    if !cluster.has_hooks_at(HookEvent::Modifyvnode) {
        return Vec::new();
    }
    let site = Caller::server(&cluster.server.name);
    let earlier = Reader::new(earlier, &site, then);
    Reader::new(cluster, &site, now)
        .nodes_since(&earlier)
        .filter(|(before, after)| state(before, Dialect::OpenPbs) != state(after, Dialect::OpenPbs))
        .map(|(before, after)| Notification::NodeState { before: Box::new(before), after: Box::new(after) })
        .collect()
}
