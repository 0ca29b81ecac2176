//! The ended jobs, as the engine and the readers see them.

use pawl_core::History;
use pawl_host::home::Home;
use pawl_model::change::Change;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_store::{Archive, StoreError};
use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

pub fn unreadable(error: StoreError) -> Fault {
    Fault::new(Cause::System, format!("the server cannot read its database: {error}"))
}

/// What is on disk.
pub struct Stored(pub Archive);

impl History for Stored {
    fn ended(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault> {
        Ok(self.0.ended(id).map_err(unreadable)?.map(Arc::new))
    }
}

/// What is on disk, with the ends and purges that are still on their way there.
pub struct Overlay {
    stored: Stored,
    /// The batch that last changed each, and what it became.
    recent: HashMap<JobId, (u64, Option<Arc<Job>>)>,
    order: VecDeque<(u64, JobId)>,
    batch: u64,
    committed: Arc<AtomicU64>,
}

impl Overlay {
    pub fn open(home: &Home) -> Result<Self, StoreError> {
        let stored = Stored(Archive::open(&home.database())?);
        Ok(Self { stored, recent: HashMap::new(), order: VecDeque::new(), batch: 1, committed: Arc::default() })
    }

    /// Where the committer notes the number of the last batch that is on disk.
    pub fn progress(&self) -> Arc<AtomicU64> {
        self.committed.clone()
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
        self.recent.get(&id).map_or_else(|| self.stored.ended(id), |(_, job)| Ok(job.clone()))
    }
}

/// Connections to the database for readers, kept for the next one.
pub struct Archives {
    path: PathBuf,
    idle: Mutex<Vec<Stored>>,
}

impl Archives {
    const KEPT: usize = 4;

    pub fn new(home: &Home) -> Self {
        Self { path: home.database(), idle: Mutex::default() }
    }

    /// Blocks on the disk.
    pub fn read<T>(&self, read: impl FnOnce(&Stored) -> Result<T, Fault>) -> Result<T, Fault> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let stored = kept.map_or_else(|| Archive::open(&self.path).map(Stored).map_err(unreadable), Ok)?;
        let result = read(&stored);
        let mut idle = idle();
        if idle.len() < Self::KEPT {
            idle.push(stored);
        }
        result
    }
}
