//! The processes that run the server's hooks.

use crate::engine::committer::Work;
use pawl_hooks::Workers;
use pawl_host::home::Home;
use pawl_host::permits::Permits;
use pawl_model::Name;
use std::sync::mpsc;

/// Hooks that hang on one user's requests hold up no one else's, and no user fills the head with interpreters.
const AT_ONCE_FOR_A_USER: usize = 8;

pub struct HookWorkers {
    pub workers: Workers,
    log: mpsc::Sender<Work>,
    pub permits: Permits<Name>,
}

impl HookWorkers {
    pub fn new(home: &Home, server: &Name, log: mpsc::Sender<Work>) -> Self {
        Self { workers: Workers::new(home.clone(), server.clone()), log, permits: Permits::new(AT_ONCE_FOR_A_USER) }
    }

    pub fn log(&self, subject: &str, message: String) {
        let _ = self.log.send(Work::HookLog { subject: subject.into(), message });
    }
}
