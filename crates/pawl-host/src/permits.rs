//! So many at a time for each user, so that whatever one of them overloads or hangs, only that one waits.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Permits<K> {
    at_once: usize,
    lines: Mutex<HashMap<K, Weak<Semaphore>>>,
}

/// Over when dropped.
pub type Permit = OwnedSemaphorePermit;

impl<K: Eq + Hash> Permits<K> {
    pub fn new(at_once: usize) -> Self {
        Self { at_once, lines: Mutex::default() }
    }

    fn line(&self, key: K) -> Arc<Semaphore> {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if lines.len() == lines.capacity() {
            lines.retain(|_, line| line.strong_count() > 0);
        }
        let known = lines.entry(key).or_default();
        known.upgrade().unwrap_or_else(|| {
            let line = Arc::new(Semaphore::new(self.at_once));
            *known = Arc::downgrade(&line);
            line
        })
    }

    pub async fn take(&self, key: K) -> Permit {
        self.line(key).acquire_owned().await.expect("no line is ever closed")
    }
}
