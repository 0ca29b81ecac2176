//! The ended jobs, as the engine and the readers see them.

use pawl_core::History;

use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::Change;
use pawl_store::{Archive, Place, StoreError};
use std::collections::{HashMap, VecDeque};

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

pub fn unreadable(error: StoreError) -> Fault {
    Fault::new(Cause::System, format!("the server cannot read its database: {error}"))
}

/// The history as it is on disk.
pub struct Stored(pub Archive);

impl History for Stored {
    fn ended(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault> {
        Ok(self.0.ended(id).map_err(unreadable)?.map(Arc::new))
    }
}

/// The history as the engine sees it: what is on disk, with the ends and purges that are not committed yet.
pub struct Overlay {
    stored: Stored,
    /// The batch that last changed each, and what it became.
    recent: HashMap<JobId, (u64, Option<Arc<Job>>)>,
    order: VecDeque<(u64, JobId)>,
    batch: u64,
    committed: Arc<AtomicU64>,
    /// A read that failed but might not fail again.
    failure: std::cell::Cell<Option<String>>,
}

impl Overlay {
    pub fn open(place: &Place) -> Result<Self, StoreError> {
        let stored = Stored(Archive::open(place)?);
        Ok(Self {
            stored,
            recent: HashMap::new(),
            order: VecDeque::new(),
            batch: 1,
            committed: Arc::default(),
            failure: Default::default(),
        })
    }

    /// Fails if a read has failed since the last call: what the core decided without its answer must not be committed.
    pub fn check_reads(&self) -> Result<(), StoreError> {
        match self.failure.take() {
            Some(why) => Err(StoreError::Failed(why)),
            None => Ok(()),
        }
    }

    /// Where the committer notes the number of the last batch that is on disk.
    pub fn progress(&self) -> Arc<AtomicU64> {
        self.committed.clone()
    }

    pub fn is_committed(&self, batch: u64) -> bool {
        batch <= self.committed.load(Ordering::Acquire)
    }

    pub fn note(&mut self, changes: &[Change]) {
        for change in changes {
            let (id, job) = match change {
                Change::Job(job) if job.end().is_some() => (job.id, Some(job.clone())),
                Change::Purge(id) => (*id, None),
                _ => continue,
            };
            self.recent.insert(id, (self.batch, job));
            self.order.push_back((self.batch, id));
        }
    }

    /// Returns the number of the batch that has been gathered, and forgets what has reached the disk.
    pub fn close_batch(&mut self) -> u64 {
        let committed = self.committed.load(Ordering::Acquire);
        while let Some((_, id)) = self.order.front().filter(|(batch, _)| *batch <= committed) {
            if self.recent.get(id).is_some_and(|(batch, _)| *batch <= committed) {
                self.recent.remove(id);
            }
            self.order.pop_front();
        }
        self.batch += 1;
        self.batch - 1
    }
}

impl History for Overlay {
    fn ended(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault> {
        if let Some((_, job)) = self.recent.get(&id) {
            return Ok(job.clone());
        }
        let found = self.stored.0.ended(id);
        if let Err(error @ (StoreError::Failed(_) | StoreError::Full)) = &found {
            self.failure.set(Some(error.to_string()));
        }
        Ok(found.map_err(unreadable)?.map(Arc::new))
    }
}

/// A pool of connections to the database, for queries.
pub struct ReaderPool {
    place: Place,
    idle: Mutex<Vec<Stored>>,
    in_use: Mutex<usize>,
    returned: Condvar,
}

/// Counts one connection as in use until it is dropped.
struct Loan<'a>(&'a ReaderPool);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        *self.0.in_use.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        self.0.returned.notify_one();
    }
}

impl ReaderPool {
    const MOST_IDLE: usize = 4;
    /// PostgreSQL takes a hundred connections unless it is told otherwise.
    const MOST_IN_USE: usize = 16;

    pub fn new(place: &Place) -> Self {
        Self { place: place.clone(), idle: Mutex::default(), in_use: Mutex::default(), returned: Condvar::new() }
    }

    fn borrow(&self) -> Loan<'_> {
        let in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        let mut in_use = self
            .returned
            .wait_while(in_use, |count| *count >= Self::MOST_IN_USE)
            .unwrap_or_else(PoisonError::into_inner);
        *in_use += 1;
        Loan(self)
    }

    /// Blocks on the disk.
    pub fn read<T>(&self, read: impl FnOnce(&Stored) -> Result<T, Fault>) -> Result<T, Fault> {
        let _loan = self.borrow();
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let stored = match kept {
            Some(stored) => stored,
            None => Stored(Archive::open(&self.place).map_err(unreadable)?),
        };
        let result = read(&stored);
        let mut idle = idle();
        if idle.len() < Self::MOST_IDLE && !result.as_ref().is_err_and(|fault| fault.cause == Cause::System) {
            idle.push(stored);
        }
        result
    }
}
