//! A cap on one account's connections, so that none can use up a daemon's descriptors.

use nix::sys::resource::{Resource, getrlimit};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone)]
pub struct Quota {
    most: u64,
    held: Arc<Mutex<HashMap<u32, u64>>>,
}

/// Given back when dropped.
pub struct Place(Quota, u32);

impl Quota {
    /// One account may use a quarter of the daemon's descriptors, at so many a connection.
    pub fn for_open_files(each: u64) -> Self {
        let (files, _) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
        Self { most: (files / 4 / each).min(4096), held: Arc::default() }
    }

    pub fn take(&self, uid: u32) -> Option<Place> {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let count = held.entry(uid).or_default();
        (*count < self.most).then(|| {
            *count += 1;
            Place(self.clone(), uid)
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        *self.0.held.lock().unwrap_or_else(PoisonError::into_inner).entry(self.1).or_insert(1) -= 1;
    }
}
