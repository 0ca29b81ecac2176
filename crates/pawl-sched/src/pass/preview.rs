//! A pass that changes nothing, from which questions about waiting jobs are answered.

use super::quick_check::QuickCheck;
use super::{BackfillScope, Pass, expected_length};
use crate::placement::{BackfillReservations, SOME_DAY};
use crate::priority::{Prediction, Ranker};
use crate::view::View;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::Wait;
use pawl_model::site::Queue;
use pawl_model::{Name, Time};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// What a pass would start and reserve now.
pub struct PassPreview {
    pub(crate) ranker: Ranker,
    pub(crate) backfill: BackfillReservations,
    /// None for a job that would start at once.
    pub(crate) would_start: BTreeMap<JobId, Option<Wait>>,
    scopes: BTreeMap<Option<Name>, BackfillScope>,
    top_job: Option<Prediction>,
}

impl PassPreview {
    pub fn of(view: &View) -> Self {
        let mut pass = Pass::with(view, QuickCheck::of_all_classes(view));
        pass.would_start = Some(BTreeMap::new());
        // It proposes nothing, so one call runs it to its end.
        pass.next(view);
        let Pass { ranker, backfill, would_start, scopes, top_job, .. } = pass;
        Self { ranker, backfill, would_start: would_start.unwrap_or_default(), scopes, top_job }
    }

    pub fn is_reserved(&self, job: JobId) -> bool {
        self.backfill.has(job)
    }

    pub fn start_of(&self, job: JobId) -> Option<Time> {
        let reservation =
            self.backfill.all.iter().find(|reservation| reservation.job == job && reservation.start < SOME_DAY)?;
        Some(reservation.start)
    }

    /// Under `fcfs`, the job that those of this queue wait behind.
    pub(crate) fn blocked_by(&self, view: &View, queue: &Queue) -> Option<JobId> {
        self.scopes.get(&BackfillScope::name_of(view, queue))?.blocked_by
    }

    /// The backfill reservations that this job must keep clear of.
    pub(crate) fn ahead_of(&self, job: JobId) -> Cow<'_, BackfillReservations> {
        if self.is_reserved(job) { Cow::Owned(self.backfill.ahead_of(job)) } else { Cow::Borrowed(&self.backfill) }
    }

    pub(crate) fn expected_length(&self, view: &View, job: &Job) -> Option<u64> {
        expected_length(job, Ranker::predict(view, job), self.top_job)
    }
}
