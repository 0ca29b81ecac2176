//! What victims must free of the `resources_available` of a queue or the server, such as licences.

use crate::limits::pool_shortages;
use crate::placement::JobRequest;
use crate::policy::{PreemptMethod, Victims};
use crate::view::View;
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::id::JobId;

pub(super) struct PoolGap {
    /// None for the server.
    queue: Option<Name>,
    resource: Name,
    pub lacking: u64,
}

impl JobRequest<'_> {
    /// Not if it lacks something that no job holds. That is no part of its class, so its failure would say nothing of others.
    pub fn may_preempt_for_pools(&self) -> bool {
        self.view.may_preempt(&self.job.queue, &self.job.spec.demand)
            && self.view.dynamic.wait(self.job, self.view.now).is_none()
            && PoolGap::all_of(self).is_some()
    }
}

impl PoolGap {
    /// All that keep the job waiting. None if no preemption could close one of them.
    pub fn all_of(request: &JobRequest) -> Option<Vec<Self>> {
        let spec = &request.job.spec;
        let mut gaps = Vec::new();
        for (queue, shortage) in pool_shortages(&request.view, request.queue, &spec.demand, &spec.resources) {
            let wanted = spec.demand.totals().amount(Resource::counted_for(&shortage.resource))?;
            let left_to_others = shortage.total.amount()?.checked_sub(wanted)?;
            let assigned = request.view.usage_counts.assigned_of(queue.as_ref(), &shortage.resource);
            gaps.push(Self { queue, resource: shortage.resource, lacking: assigned.saturating_sub(left_to_others) });
        }
        Some(gaps)
    }

    pub fn freed_by(&self, view: &View, victim: JobId, method: PreemptMethod) -> u64 {
        let is_in_scope = |queue: &Name| self.queue.as_ref().is_none_or(|own| own == queue);
        let Some(job) = view.jobs.get(&victim).filter(|job| is_in_scope(&job.queue)) else { return 0 };
        let Some(run) = job.running() else { return 0 };
        let resource = Resource::counted_for(&self.resource);
        let kept = |released: &[Name]| job.kept_if_suspended(released).amount(resource).unwrap_or(0);
        let held =
            if run.phase.is_suspended() { kept(&run.released) } else { job.totals().amount(resource).unwrap_or(0) };
        if method == PreemptMethod::Suspend { held.saturating_sub(kept(&view.policy.released)) } else { held }
    }

    pub fn is_closed_by(&self, view: &View, victims: &Victims) -> bool {
        let freed = victims.iter().map(|(victim, method)| self.freed_by(view, *victim, *method));
        freed.fold(0, u64::saturating_add) >= self.lacking
    }
}
