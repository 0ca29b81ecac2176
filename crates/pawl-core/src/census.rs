//! How many jobs each queue has in each state.

use imbl::OrdMap;
use pawl_model::Name;
use pawl_model::job::{Job, Stage};
use pawl_model::message::{Load, StateCounts};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Censuses(OrdMap<Option<Name>, Load>);

fn slot(census: &mut StateCounts, stage: Stage) -> &mut u64 {
    match stage {
        Stage::Queued => &mut census.queued,
        Stage::Held => &mut census.held,
        Stage::Deferred => &mut census.deferred,
        Stage::Running | Stage::Suspended => &mut census.running,
        Stage::Exiting => &mut census.exiting,
        Stage::Begun => &mut census.begun,
        Stage::Ended => &mut census.complete,
    }
}

/// An array's pending elements by state, with those over its cap as held.
fn elements(job: &Job) -> [(Stage, u64); 2] {
    let Some(array) = &job.array else { return [(job.stage(), 1), (Stage::Held, 0)] };
    let room = job.settings.amount("max_run_subjobs").map_or(u64::MAX, |cap| cap.saturating_sub(array.running));
    let free = array.ready().filter(|_| !job.awaits_others()).map_or(0, |ready| ready.len().min(room));
    let stage = if job.not_before.is_some() { Stage::Deferred } else { Stage::Queued };
    [(stage, free), (Stage::Held, array.pending_count() - free)]
}

impl Censuses {
    /// None is the whole cluster.
    pub fn of(&self, queue: Option<&Name>) -> Load {
        self.0.get(&queue.cloned()).cloned().unwrap_or_default()
    }

    pub fn is_empty(&self, queue: &Name) -> bool {
        !self.0.contains_key(&Some(queue.clone()))
    }

    pub fn count(&mut self, job: &Job, present: bool) {
        let change = |count: &mut u64, by: u64| if present { *count += by } else { *count -= by };
        for scope in [None, Some(job.queue.clone())] {
            let load = self.0.entry(scope.clone()).or_default();
            change(slot(&mut load.by_job, job.stage()), 1);
            elements(job).into_iter().for_each(|(stage, count)| change(slot(&mut load.by_element, stage), count));
            if *load == Load::default() {
                self.0.remove(&scope);
            }
        }
    }
}
