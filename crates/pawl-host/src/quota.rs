//! A cap on the connections of one account or address, so that none can use up a daemon's descriptors.

use nix::sys::resource::{Resource, getrlimit};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone)]
pub struct Quota {
    most: u64,
    held: Arc<Mutex<HashMap<u128, u64>>>,
}

/// One connection that counts against its holder until this is dropped.
pub struct Slot {
    quota: Quota,
    holder: u128,
}

impl Quota {
    /// One account may use a quarter of the daemon's descriptors, where a connection takes `each`.
    pub fn for_open_files(each: u64) -> Self {
        let (files, _) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
        Self::of((files / 4 / each).min(4096))
    }

    pub fn of(most: u64) -> Self {
        Self { most, held: Arc::default() }
    }

    pub fn take(&self, holder: impl Into<u128>) -> Option<Slot> {
        let holder = holder.into();
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let count = held.entry(holder).or_default();
        if *count >= self.most {
            return None;
        }
        *count += 1;
        Some(Slot { quota: self.clone(), holder })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut held = self.quota.held.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(count @ 2..) = held.remove(&self.holder) {
            held.insert(self.holder, count - 1);
        }
    }
}
