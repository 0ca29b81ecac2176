//! Waiting for the lead, and keeping it. Only the epoch, which every commit checks, is needed for safety; the times
//! here decide how soon another server steps in.

use pawl_model::node::Head;
use pawl_store::{Lease, Place, Roll, Store, StoreError};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// A lease that has not been renewed for so long is anyone's.
const LEASE: Duration = Duration::from_secs(4);
const RENEWAL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(200);

/// What one who does not lead has seen of the lease.
pub struct Vigil {
    pub lease: Lease,
    since: Instant,
}

impl Vigil {
    pub fn begin(store: &Store) -> Result<Self, StoreError> {
        Ok(Self { lease: store.lease()?, since: Instant::now() })
    }

    /// Waits a moment, and says whether the holder has shown a sign of life in it.
    pub fn look_again(&mut self, store: &Store) -> Result<bool, StoreError> {
        std::thread::sleep(POLL);
        let fresh = Self::begin(store)?;
        let has_changed = fresh.lease != self.lease;
        if has_changed {
            *self = fresh;
        }
        Ok(has_changed && !self.lease.holder.is_empty())
    }

    /// Whoever holds the lock on a home knows that no other process of that home leads.
    pub fn is_free_for(&self, own: &str) -> bool {
        self.lease.holder.is_empty() || self.lease.holder == own || self.since.elapsed() >= LEASE
    }
}

/// An epoch is at least the time, so that it rises even where a database and its home were both lost.
pub fn least_epoch(seen: u64) -> u64 {
    (jiff::Timestamp::now().as_millisecond().max(0) as u64).max(seen + 1)
}

/// For one who will not stand by.
pub fn seize(store: &mut Store, place: &Place, own: &str, seen: u64) -> anyhow::Result<u64> {
    let mut vigil = Vigil::begin(store)?;
    let busy = || anyhow::anyhow!("another server is using the database {place}");
    while place.is_postgres() && !vigil.is_free_for(own) {
        if vigil.look_again(store)? {
            return Err(busy());
        }
    }
    store.take_lead(&vigil.lease, own, least_epoch(seen))?.ok_or_else(busy)
}

/// The lease is renewed until this is dropped.
pub struct Tenure {
    /// When the last renewal that worked was begun. It closes once one fails.
    renewed: watch::Receiver<Instant>,
    pub heads: watch::Receiver<Arc<Vec<Head>>>,
}

impl Tenure {
    pub fn keep(place: &Place, epoch: u64) -> Result<Self, StoreError> {
        let roll = Roll::open(place)?;
        let (renewals, renewed) = watch::channel(Instant::now());
        let (roster, heads) = watch::channel(Arc::new(roll.heads()?));
        std::thread::spawn(move || {
            while !renewals.is_closed() {
                let began = Instant::now();
                let present = Arc::new(roll.renew(epoch).and_then(|()| roll.heads())?);
                renewals.send_replace(began);
                roster.send_if_modified(|known| std::mem::replace(known, present.clone()) != present);
                std::thread::sleep(RENEWAL);
            }
            Ok::<_, StoreError>(())
        });
        Ok(Self { renewed, heads })
    }

    /// Returns once another server may be leading.
    pub async fn lapse(&mut self) {
        loop {
            let deadline = *self.renewed.borrow_and_update() + LEASE;
            if !matches!(tokio::time::timeout_at(deadline.into(), self.renewed.changed()).await, Ok(Ok(()))) {
                return;
            }
        }
    }
}
