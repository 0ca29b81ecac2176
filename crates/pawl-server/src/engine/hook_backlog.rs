//! The bound on the notifications that wait for their hooks, so that no user can fill the database with them.

use pawl_model::Name;
use pawl_model::message::{Notification, Topic};
use std::collections::HashMap;

/// For one owner's jobs, for one owner's reservations, and for all nodes.
const MOST_WAITING: usize = 20_000;

type Source = (Topic, Option<Name>);

fn source(notification: &Notification) -> Source {
    let owner = match notification {
        Notification::JobObit { job, .. } => Some(job.owner.user.clone()),
        Notification::Reservation { view, .. } => Some(view.reservation.owner.user.clone()),
        Notification::NodeState { .. } => None,
    };
    (notification.topic(), owner)
}

/// It leaves out what an earlier server has stored.
#[derive(Default)]
pub struct HookBacklog {
    counts: HashMap<Source, usize>,
    /// By their ids in the outbox.
    stored: HashMap<i64, Source>,
}

impl HookBacklog {
    /// Counts a notification if there is room for it. The error is for the log.
    pub fn admit(&mut self, notification: &Notification) -> Result<(), String> {
        let count = self.counts.entry(source(notification)).or_default();
        if *count >= MOST_WAITING {
            let event = notification.event().name();
            return Err(format!("its {event} hooks are not run, since {MOST_WAITING} such events are waiting"));
        }
        *count += 1;
        Ok(())
    }

    pub fn note_stored(&mut self, id: i64, notification: &Notification) {
        self.stored.insert(id, source(notification));
    }

    pub fn note_delivered(&mut self, id: i64) {
        if let Some(count) = self.stored.remove(&id).and_then(|source| self.counts.get_mut(&source)) {
            *count -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_model::access::Identity;
    use pawl_model::job::Job;
    use std::sync::Arc;

    fn obit(user: &str) -> Notification {
        let owner = Arc::new(Identity { user: user.into(), ..Identity::default() });
        Notification::JobObit { job: Arc::new(Job::blank(1, owner, "workq".into(), 0)), at: 0 }
    }

    #[test]
    fn an_owner_whose_events_pile_up_loses_only_their_own() {
        let mut backlog = HookBacklog::default();
        let event = obit("anna");
        for id in 0..MOST_WAITING as i64 {
            backlog.admit(&event).unwrap();
            backlog.note_stored(id, &event);
        }
        backlog.note_delivered(-1);
        assert!(backlog.admit(&event).is_err());
        assert!(backlog.admit(&obit("bert")).is_ok());
        backlog.note_delivered(0);
        assert!(backlog.admit(&event).is_ok());
        assert!(backlog.admit(&event).is_err());
    }
}
