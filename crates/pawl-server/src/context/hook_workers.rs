//! The processes that run the server's hooks.

use crate::engine::committer::Work;
use crate::engine::notifications::HookWakeups;
use pawl_hooks::Workers;
use pawl_host::home::Home;
use pawl_host::permits::Permits;
use pawl_model::Name;
use pawl_model::site::HookEvent;
use std::sync::{Arc, mpsc};

/// For each kind of event. Hooks that hang hold up no other user and no other kind, and no user fills the head with
/// interpreters.
pub const AT_ONCE_FOR_A_USER: usize = 8;
/// How many of one user's commands may wait in memory for their `management` hooks.
pub const MOST_MANAGEMENT_EVENTS: usize = 100;

pub struct HookWorkers {
    pub workers: Workers,
    committer: mpsc::Sender<Work>,
    pub permits: Permits<(Name, HookEvent)>,
    pub management_events: Permits<Name>,
    pub wakeups: Arc<HookWakeups>,
}

impl HookWorkers {
    pub fn new(home: &Home, server: &Name, committer: mpsc::Sender<Work>) -> Self {
        Self {
            workers: Workers::new(home.clone(), server.clone()),
            committer,
            permits: Permits::new(AT_ONCE_FOR_A_USER),
            management_events: Permits::new(MOST_MANAGEMENT_EVENTS),
            wakeups: Arc::default(),
        }
    }

    pub fn log(&self, subject: &str, message: String) {
        let _ = self.committer.send(Work::HookLog { subject: subject.into(), message });
    }

    /// Lets a notification leave the outbox.
    pub fn note_delivered(&self, id: i64) {
        let _ = self.committer.send(Work::Delivered { id });
    }
}
