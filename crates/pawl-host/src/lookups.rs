//! A cache of the user database for a daemon. An answer is kept for a moment, so that a burst of commands makes few
//! look-ups. Each account has one look-up under way at a time, so a name service that hangs on it takes only one
//! thread.

use crate::account::{Account, FRESH};
use crate::permits::Permits;
use pawl_model::Name;
use pawl_model::access::Identity;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

#[derive(Default)]
pub struct AccountCache {
    accounts: Cache<Account>,
    identities: Cache<Arc<Identity>>,
}

struct Cache<T> {
    /// With when each was found.
    known: Mutex<HashMap<u32, (Instant, T)>>,
    permits: Permits<u32>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { known: Mutex::default(), permits: Permits::new(1) }
    }
}

impl<T: Clone + Send + 'static> Cache<T> {
    async fn get(&self, uid: u32, look_up: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> anyhow::Result<T> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let asked = Instant::now();
        let _permit = self.permits.take(uid).await;
        if let Some((_, found)) = known().get(&uid).filter(|(at, _)| asked.duration_since(*at) < FRESH) {
            return Ok(found.clone());
        }
        let found = tokio::task::spawn_blocking(look_up).await??;
        known().insert(uid, (Instant::now(), found.clone()));
        Ok(found)
    }
}

impl AccountCache {
    pub async fn by_uid(&self, uid: u32) -> anyhow::Result<Account> {
        self.accounts.get(uid, move || Account::by_uid(uid)).await
    }

    /// With its groups.
    pub async fn identity(&self, account: Account, host: Name) -> anyhow::Result<Arc<Identity>> {
        self.identities.get(account.uid.as_raw(), move || account.identity(&host).map(Arc::new)).await
    }
}
