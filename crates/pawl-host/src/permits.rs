//! A semaphore for each user, so that one who overloads or hangs something is the only one who waits.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Permits<K> {
    per_key: usize,
    semaphores: Mutex<HashMap<K, Weak<Semaphore>>>,
}

/// Returned when it is dropped.
pub type Permit = OwnedSemaphorePermit;

impl<K: Eq + Hash> Permits<K> {
    pub fn new(per_key: usize) -> Self {
        Self { per_key, semaphores: Mutex::default() }
    }

    fn semaphore(&self, key: K) -> Arc<Semaphore> {
        let mut semaphores = self.semaphores.lock().unwrap_or_else(PoisonError::into_inner);
        // Unused entries are removed just before the map would have to grow.
        if semaphores.len() == semaphores.capacity() {
            semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
        }
        let entry = semaphores.entry(key).or_default();
        if let Some(semaphore) = entry.upgrade() {
            return semaphore;
        }
        let semaphore = Arc::new(Semaphore::new(self.per_key));
        *entry = Arc::downgrade(&semaphore);
        semaphore
    }

    pub async fn take(&self, key: K) -> Permit {
        self.semaphore(key).acquire_owned().await.expect("these semaphores are never closed")
    }

    /// None if [`Self::take`] would wait.
    pub fn try_take(&self, key: K) -> Option<Permit> {
        self.semaphore(key).try_acquire_owned().ok()
    }
}
