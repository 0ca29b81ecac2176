//! The latest job updates and the server's metrics, for the REST API and the dashboard. None of it is stored.

use pawl_model::message::{Event, JobEvent, JobUpdate, JobUpdates, Situation, Subject, Timings, UpdateCursor};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How many updates are kept.
const KEPT: usize = 20_000;

#[derive(Default)]
pub struct Observations {
    cursor: UpdateCursor,
    updates: VecDeque<JobUpdate>,
    pub timings: Timings,
}

#[derive(Clone)]
pub struct Monitor(Arc<Mutex<Observations>>);

impl Monitor {
    pub fn new(epoch: u64) -> Self {
        Self(Arc::new(Mutex::new(Observations { cursor: UpdateCursor { epoch, count: 0 }, ..Observations::default() })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Observations> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observations {
    /// The events must be committed.
    pub fn record(&mut self, events: &[Event]) {
        for Event { at, subject } in events {
            let Subject::Job(job, event) = subject else { continue };
            let situation = match event {
                JobEvent::Requeued => Situation::Waiting,
                JobEvent::Queued { .. }
                | JobEvent::Started
                | JobEvent::Suspended
                | JobEvent::Resumed
                | JobEvent::Ended
                | JobEvent::Altered { .. } => Situation::of(job),
                _ => continue,
            };
            if matches!(event, JobEvent::Started) && job.array.is_none() {
                self.timings.waits.add(Duration::from_secs((at - job.eligible.unwrap_or(*at)).max(0) as u64));
            }
            if self.updates.len() == KEPT {
                self.updates.pop_front();
            }
            self.cursor.count += 1;
            let user = job.owner.user.clone();
            let queue = job.queue.clone();
            self.updates.push_back(JobUpdate {
                cursor: self.cursor,
                at: *at,
                job: job.id,
                is_array: job.array.is_some(),
                user,
                queue,
                situation,
            });
        }
    }

    /// The updates that follow a cursor: of one user's jobs, or of all.
    pub fn job_updates(&self, after: Option<UpdateCursor>, user: Option<&str>) -> JobUpdates {
        let after = after.unwrap_or(self.cursor);
        let is_ours = after.epoch == self.cursor.epoch;
        let missed = self.cursor.count.saturating_sub(if is_ours { after.count } else { 0 }) as usize;
        let fresh = self.updates.range(self.updates.len().saturating_sub(missed)..);
        let updates = fresh.filter(|one| user.is_none_or(|user| *one.user == *user)).cloned().collect();
        JobUpdates { updates, cursor: self.cursor, has_gap: !is_ours || missed > self.updates.len() }
    }
}
