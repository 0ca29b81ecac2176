//! Lets a server that stops start no more mail, and wait for what is under way.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub struct MailGate {
    state: Mutex<State>,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    is_closed: bool,
    under_way: usize,
}

/// A mail is under way until this is dropped.
pub(super) struct Sending<'a>(&'a MailGate);

impl MailGate {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// None once the gate is closed.
    pub(super) fn enter(&self) -> Option<Sending<'_>> {
        let mut state = self.lock();
        if state.is_closed {
            return None;
        }
        state.under_way += 1;
        Some(Sending(self))
    }

    /// Blocks until no mail is under way, or for `limit`.
    pub fn close(&self, limit: Duration) {
        let mut state = self.lock();
        state.is_closed = true;
        drop(self.finished.wait_timeout_while(state, limit, |state| state.under_way > 0));
    }
}

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        self.0.lock().under_way -= 1;
        self.0.finished.notify_all();
    }
}
