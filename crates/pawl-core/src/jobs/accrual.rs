//! Keeping each job's `accrue_type` true.
//!
//! A job's own changes set it in [`Jobs::put`]. A limit comes to bind a job through other jobs, so after a pass the jobs are
//! also swept, a few each second.

use super::Jobs;
use pawl_model::attribute::ServerKey;
use pawl_model::id::JobId;
use pawl_model::job::{AccrueType, Job};

const JOBS_PER_SECOND: usize = 500;

impl Jobs<'_> {
    pub(super) fn accrue_type_of(&self, job: &Job) -> Option<AccrueType> {
        let cluster = self.cluster();
        if !cluster.server.settings.is_on(ServerKey::ELIGIBLE_TIME_ENABLE) {
            return None;
        }
        let view = cluster.view_for(&job.queue, self.now());
        let is_limited = job.is_eligible()
            && view.server.settings.is_on(ServerKey::SCHEDULING)
            && pawl_sched::is_at_own_limit(&view, job);
        Some(if is_limited { AccrueType::Ineligible } else { job.accrue_type_by_state() })
    }

    /// Returns the seconds until it has more to do.
    pub fn sweep_accrue_types(&mut self) -> Option<u64> {
        let uptime = self.tx.now.uptime;
        let sweep = &mut self.tx.pass.accrual;
        if sweep.next.is_none() && std::mem::take(&mut sweep.is_needed) {
            sweep.next = Some(JobId::FIRST);
        }
        let from = sweep.next?;
        if sweep.last_step.replace(uptime) == Some(uptime) {
            return Some(1);
        }
        let mut rest = self.cluster().jobs(from..=JobId::LAST);
        let step = rest.by_ref().take(JOBS_PER_SECOND);
        let outdated = step.filter(|job| job.accrue_type() != self.accrue_type_of(job));
        let outdated = Vec::from_iter(outdated.map(|job| Job::clone(job)));
        let next = rest.map(|job| job.id).next();
        self.tx.pass.accrual.next = next;
        for job in outdated {
            self.put(job);
        }
        Some(if self.tx.pass.is_needed { 0 } else { 1 })
    }
}
