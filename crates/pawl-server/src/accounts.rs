//! Look-ups in the user database, each kept for a moment so that a burst of commands makes few.

use pawl_host::account::Account;
use pawl_model::Name;
use pawl_model::access::Identity;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const FRESH: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Accounts {
    bare: Recent<Account>,
    whole: Recent<Arc<Identity>>,
}

struct Recent<T>(Mutex<HashMap<u32, (Instant, T)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone + Send + 'static> Recent<T> {
    async fn get(&self, uid: u32, look_up: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> anyhow::Result<T> {
        let (known, asked) = (|| self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        if let Some((_, found)) = known().get(&uid).filter(|(at, _)| at.elapsed() < FRESH) {
            return Ok(found.clone());
        }
        let found = tokio::task::spawn_blocking(look_up).await??;
        known().insert(uid, (asked, found.clone()));
        Ok(found)
    }
}

impl Accounts {
    pub async fn by_uid(&self, uid: u32) -> anyhow::Result<Account> {
        self.bare.get(uid, move || Account::by_uid(uid)).await
    }

    /// With its groups.
    pub async fn identity(&self, account: Account, head: Name) -> anyhow::Result<Arc<Identity>> {
        self.whole.get(account.uid.as_raw(), move || account.identity(&head).map(Arc::new)).await
    }
}
