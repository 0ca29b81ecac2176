//! `eligible_time` and `accrue_type`. A job stores them only when the type changes.

use super::{Holds, Job, Stage};
use crate::Time;
use serde::{Deserialize, Serialize};

/// With OpenPBS's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccrueType {
    Ineligible = 1,
    Eligible = 2,
    Running = 3,
    Exiting = 4,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accrual {
    pub kind: AccrueType,
    pub since: Time,
    /// The seconds of eligible time before then.
    pub earlier: u64,
}

impl Job {
    /// In seconds. Without `eligible_time_enable`, it is the wait since the job last became free to run.
    pub fn eligible_time(&self, now: Time) -> u64 {
        let between = |from: Time, until: Time| (until - from).max(0) as u64;
        let Some(accrual) = &self.accrual else {
            return between(self.eligible.unwrap_or(now), self.last_run().map_or(now, |run| run.started));
        };
        if accrual.kind != AccrueType::Eligible {
            return accrual.earlier;
        }
        // A restore starts and ends jobs without a change of the type.
        let started = self.last_run().map(|run| run.started).filter(|started| *started > accrual.since);
        accrual.earlier + between(accrual.since, started.or(self.end().map(|end| end.at)).unwrap_or(now))
    }

    /// What its state makes it, whatever its limits. It accrues unless the wait is its owner's own doing.
    pub fn accrue_type_by_state(&self) -> AccrueType {
        match self.stage() {
            Stage::Running => return AccrueType::Running,
            Stage::Exiting | Stage::Ended => return AccrueType::Exiting,
            Stage::Suspended => return AccrueType::Eligible,
            Stage::Queued | Stage::Held | Stage::Deferred | Stage::Begun => {}
        }
        let is_held_by_owner = match &self.array {
            Some(array) => array.ready().is_none() && (self.holds.is_empty() || self.holds.includes(Holds::USER)),
            None => self.holds.includes(Holds::USER),
        };
        let is_deferred = self.not_before.is_some() && self.not_before == self.spec.scheduling.execution_time;
        if is_held_by_owner || is_deferred || self.awaits_others() {
            AccrueType::Ineligible
        } else {
            AccrueType::Eligible
        }
    }

    pub fn accrue_type(&self) -> Option<AccrueType> {
        self.accrual.as_ref().map(|accrual| accrual.kind)
    }

    /// None for a server without `eligible_time_enable`.
    pub fn set_accrue_type(&mut self, kind: Option<AccrueType>, now: Time) {
        if kind != self.accrue_type() {
            let earlier = self.eligible_time(now);
            self.accrual = kind.map(|kind| Box::new(Accrual { kind, since: now, earlier }));
        }
    }

    pub fn set_eligible_time(&mut self, seconds: u64, now: Time) {
        let kind = self.accrue_type().unwrap_or(AccrueType::Ineligible);
        self.accrual = Some(Box::new(Accrual { kind, since: now, earlier: seconds }));
    }
}
