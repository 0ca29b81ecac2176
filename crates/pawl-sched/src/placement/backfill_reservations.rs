//! What is reserved for the top jobs, on nodes and in server and queue resources. It lasts for one pass.

use crate::index::{Booking, by_node};
use pawl_model::attribute::Resource;
use pawl_model::id::JobId;
use pawl_model::job::{AllocatedChunk, Job};
use pawl_model::request::Sharing;
use pawl_model::{Name, Time};
use std::collections::BTreeMap;

/// Marks a backfill reservation's booking, in place of an advance reservation's number.
const BACKFILL: u64 = u64::MAX;
/// The start of a job that waits for others without a walltime. It is later than any walltime ends.
pub(crate) const SOME_DAY: Time = 1 << 50;
/// What a top job needs of a queue's or the server's `resources_available`.
#[derive(Clone, Debug)]
pub(crate) struct ReservedResource {
    pub scope: Option<Name>,
    pub resource: Name,
    pub start: Time,
    /// What is left at `start` once the top job has its part.
    pub spare: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct BackfillReservation {
    pub job: JobId,
    pub start: Time,
    pub end: Time,
    pub sharing: Sharing,
    pub chunks: Vec<AllocatedChunk>,
    pub resources: Vec<ReservedResource>,
}

#[derive(Clone, Debug)]
pub(crate) struct BackfillReservations {
    pub all: Vec<BackfillReservation>,
    by_node: BTreeMap<Name, Vec<Booking>>,
    /// When the jobs that have been backfilled around these are expected to end.
    expected_ends: BTreeMap<JobId, Time>,
}

impl ReservedResource {
    fn wanted_by(&self, job: &Job, end: Option<Time>) -> u64 {
        let competes =
            self.scope.as_ref().is_none_or(|queue| *queue == job.queue) && end.is_none_or(|end| end > self.start);
        if !competes {
            return 0;
        }
        job.spec.demand.totals().amount(Resource::counted_for(&self.resource)).unwrap_or(0)
    }
}

impl BackfillReservations {
    pub const NONE: &'static Self = {
        static NONE: BackfillReservations =
            BackfillReservations { all: Vec::new(), by_node: BTreeMap::new(), expected_ends: BTreeMap::new() };
        &NONE
    };

    pub fn on(&self, node: &str) -> &[Booking] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn starts(&self) -> impl Iterator<Item = Time> {
        self.all.iter().map(|reservation| reservation.start).filter(|start| *start < SOME_DAY)
    }

    pub fn add(&mut self, reservation: BackfillReservation) {
        for allocated in by_node(&reservation.chunks) {
            let booking = Booking {
                reservation: BACKFILL,
                start: reservation.start,
                end: reservation.end,
                sharing: allocated.sharing(reservation.sharing),
                takes: allocated.takes,
                maintenance: false,
            };
            self.by_node.entry(allocated.node).or_default().push(booking);
        }
        self.all.push(reservation);
    }

    /// Whether a job that runs until `end` leaves the top jobs enough of each server and queue resource.
    pub fn leave_resources_for(&self, job: &Job, end: Option<Time>) -> bool {
        self.all
            .iter()
            .flat_map(|reservation| &reservation.resources)
            .all(|reserved| reserved.wanted_by(job, end) <= reserved.spare)
    }

    pub fn expected_end(&self, job: JobId) -> Option<Time> {
        self.expected_ends.get(&job).copied()
    }

    /// Those that were made before this job's.
    pub fn ahead_of(&self, job: JobId) -> Self {
        let mut ahead = Self::NONE.clone();
        for reservation in self.all.iter().take_while(|reservation| reservation.job != job) {
            ahead.add(reservation.clone());
        }
        ahead
    }

    pub fn has(&self, job: JobId) -> bool {
        self.all.iter().any(|reservation| reservation.job == job)
    }

    pub fn note_start(&mut self, job: &Job, end: Option<Time>) {
        let next =
            job.array.as_ref().and_then(|array| array.ready()?.first()).map_or(job.id, |index| job.id.element(index));
        if let Some(end) = end
            && !self.all.is_empty()
        {
            self.expected_ends.insert(next, end);
        }
        for reserved in self.all.iter_mut().flat_map(|reservation| &mut reservation.resources) {
            reserved.spare = reserved.spare.saturating_sub(reserved.wanted_by(job, end));
        }
    }
}
