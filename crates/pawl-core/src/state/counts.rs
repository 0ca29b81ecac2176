//! How many jobs each queue has in each state, and the memory and CPUs that they ask for.

use imbl::OrdMap;
use pawl_model::Name;
use pawl_model::attribute::Resource;
use pawl_model::job::{Job, Stage};
use pawl_model::message::{Load, StateCounts};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct JobCounts {
    loads: OrdMap<Option<Name>, Load>,
    /// How many jobs of a queue ask for so many bytes for each CPU.
    by_memory: OrdMap<(Name, u64), u64>,
}

fn slot(counts: &mut StateCounts, stage: Stage) -> &mut u64 {
    match stage {
        Stage::Queued => &mut counts.queued,
        Stage::Held => &mut counts.held,
        Stage::Deferred => &mut counts.deferred,
        Stage::Running | Stage::Suspended => &mut counts.running,
        Stage::Exiting => &mut counts.exiting,
        Stage::Begun => &mut counts.begun,
        Stage::Ended => &mut counts.complete,
    }
}

/// An array's pending elements by state, with those over its cap as held.
fn elements(job: &Job) -> [(Stage, u64); 2] {
    let Some(array) = &job.array else { return [(job.stage(), 1), (Stage::Held, 0)] };
    let room = job.spec.scheduling.array_cap.map_or(u64::MAX, |cap| cap.saturating_sub(array.running));
    let free = array.ready().filter(|_| !job.awaits_others()).map_or(0, |ready| ready.len().min(room));
    let stage = if job.not_before.is_some() { Stage::Deferred } else { Stage::Queued };
    [(stage, free), (Stage::Held, array.pending_count() - free)]
}

impl JobCounts {
    /// None is the whole cluster.
    pub fn of(&self, queue: Option<&Name>) -> Load {
        self.loads.get(&queue.cloned()).cloned().unwrap_or_default()
    }

    pub fn is_empty(&self, queue: &Name) -> bool {
        !self.loads.contains_key(&Some(queue.clone()))
    }

    /// The most that a live job of the queue asks for.
    pub fn memory_per_cpu(&self, queue: &Name) -> u64 {
        let last = self.by_memory.get_prev(&(queue.clone(), u64::MAX));
        last.filter(|((name, _), _)| name == queue).map_or(0, |((_, bytes), _)| *bytes)
    }

    pub fn count(&mut self, job: &Job, present: bool) {
        let change = |count: &mut u64, by: u64| if present { *count += by } else { *count -= by };
        let bytes = job.spec.demand.memory_per_cpu();
        if bytes > 0 {
            let key = (job.queue.clone(), bytes);
            let count = self.by_memory.entry(key.clone()).or_default();
            change(count, 1);
            if *count == 0 {
                self.by_memory.remove(&key);
            }
        }
        // Capped, so that the sum cannot overflow.
        let listed_cpus =
            job.running().and_then(|_| job.spec.resources.amount(Resource::Ncpus)).unwrap_or(0).min(u32::MAX.into());
        for scope in [None, Some(job.queue.clone())] {
            let load = self.loads.entry(scope.clone()).or_default();
            change(slot(&mut load.by_job, job.stage()), 1);
            change(&mut load.listed_cpus, listed_cpus);
            for (stage, count) in elements(job) {
                change(slot(&mut load.by_element, stage), count);
            }
            if *load == Load::default() {
                self.loads.remove(&scope);
            }
        }
    }
}
