//! The lease that says which head leads. Safety rests only on the epoch, which every commit checks; the times here
//! decide how soon a standby takes over.

use pawl_model::node::Head;
use pawl_store::{HeadRegistry, Lease, Place, Store, StoreError};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// A lease that has not been renewed for so long is anyone's.
const LEASE: Duration = Duration::from_secs(4);
const RENEWAL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(200);

/// What a standby has seen of the lease, and since when it has not changed.
pub struct LeaseWatch {
    pub lease: Lease,
    since: Instant,
}

impl LeaseWatch {
    pub fn begin(store: &Store) -> Result<Self, StoreError> {
        Ok(Self { lease: store.lease()?, since: Instant::now() })
    }

    /// Waits a moment, and says whether the holder has renewed the lease meanwhile.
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

/// Takes the lead, or fails if another server has it. Returns the new epoch.
pub fn take_lead_or_fail(store: &mut Store, place: &Place, own: &str, seen: u64) -> anyhow::Result<u64> {
    let mut lease_watch = LeaseWatch::begin(store)?;
    let busy = || anyhow::anyhow!("another server is using the database {place}");
    while place.is_postgres() && !lease_watch.is_free_for(own) {
        if lease_watch.look_again(store)? {
            return Err(busy());
        }
    }
    store.take_lead(&lease_watch.lease, own, least_epoch(seen))?.ok_or_else(busy)
}

/// The lease is renewed until this is dropped.
pub struct LeaseRenewal {
    /// When the last successful renewal began. The channel closes once a renewal fails.
    renewed: watch::Receiver<Instant>,
    pub heads: watch::Receiver<Arc<Vec<Head>>>,
}

impl LeaseRenewal {
    pub fn keep(place: &Place, epoch: u64) -> Result<Self, StoreError> {
        let registry = HeadRegistry::open(place)?;
        let (renewals, renewed) = watch::channel(Instant::now());
        let (heads_sender, heads) = watch::channel(Arc::new(registry.heads()?));
        std::thread::spawn(move || {
            while !renewals.is_closed() {
                let began = Instant::now();
                let present = Arc::new(registry.renew(epoch).and_then(|()| registry.heads())?);
                renewals.send_replace(began);
                heads_sender.send_if_modified(|known| std::mem::replace(known, present.clone()) != present);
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
