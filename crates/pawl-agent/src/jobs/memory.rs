//! Keeping the division of the node's memory up to date: by the clock, and as jobs start, are suspended and end.

use crate::host::memory::{self, Divided, MemoryState};
use crate::state::{Agent, Event};
use pawl_model::job::{Ending, RunId};
use pawl_model::message::{Control, LocalAllocation, Report};
use pawl_protocol::Node;
use pawl_shepherd::record::AwaitedMemory;
use std::time::{Duration, Instant};

/// The job that took another's memory may have ended by the time that the other's end is reported, but no longer ago.
const LONGEST_REPORT_DELAY: Duration = Duration::from_secs(120);

impl Agent {
    /// This does nothing unless jobs with a `mem` and jobs without share the node.
    pub(crate) fn divide_memory_if_promises_changed(&mut self) {
        if self.runs.has_job_in_pool() && self.runs.promises() != self.memory.promises {
            self.divide_memory();
        }
    }

    pub(crate) fn divide_memory_if_due(&mut self) {
        let period = self.machine.memory.review_period(self.runs.promises(), self.runs.has_job_in_pool());
        if self.memory.at.is_none_or(|at| at.elapsed() >= period) {
            self.divide_memory();
        }
    }

    fn divide_memory(&mut self) {
        if self.memory.is_being_divided {
            return;
        }
        self.memory.at = Some(Instant::now());
        let promises = self.runs.promises();
        let Some(division) = self.machine.division(promises, self.runs.cgroups(), self.memory.limits) else { return };
        self.memory.promises = promises;
        self.memory.is_being_divided = true;
        let handle = self.handle.clone();
        tokio::task::spawn_blocking(move || {
            let jobs = Vec::from_iter(division.jobs.iter().map(|job| job.id));
            let divided = division.carry_out();
            handle.send(Event::Call(Box::new(move |agent| agent.on_memory_divided(&jobs, divided))));
        });
    }

    fn on_memory_divided(&mut self, jobs: &[RunId], Divided { mut state, limits, victims }: Divided) {
        self.memory.is_being_divided = false;
        self.memory.limits = limits;
        for id in victims {
            self.runs.control(id, Control::OutOfMemory);
        }
        // What is left behind was measured against the jobs of that moment.
        if self.memory.at.is_none() || !self.runs.cgroups().iter().map(|job| &job.id).eq(jobs) {
            state = MemoryState { ceiling: state.ceiling, swap: state.swap, ..self.machine.memory };
            self.memory.at = None;
        }
        if self.set_memory(state) {
            self.divide_memory();
        }
        self.divide_memory_if_promises_changed();
    }

    /// Returns whether that is a change.
    fn set_memory(&mut self, state: MemoryState) -> bool {
        if state == self.machine.memory {
            return false;
        }
        if state.left_behind > self.machine.memory.left_behind {
            self.log_node(&format!(
                "jobs that have ended still hold {}mb of shared memory, so the node offers less",
                state.left_behind >> 20
            ));
            self.memory.review_pause = Duration::ZERO;
        }
        self.machine.set_memory(state);
        self.tell(Report::Facts(self.machine.facts(&self.name)));
        true
    }

    /// For a job that still counts as running.
    pub(crate) fn settle_memory_of(&mut self, id: RunId, ending: &mut Ending) {
        self.memory.at = None;
        self.runs.note_shrunk_shares(id);
        // A shepherd knows only that the pool ran out, and not whether it had become smaller.
        let shrunk_at = self.runs.0.get(&id).and_then(|run| run.own.share_shrunk_at);
        ending.was_memory_taken &= shrunk_at.is_some_and(|at| at.elapsed() < LONGEST_REPORT_DELAY);

        // The server must hear what a job leaves behind before it hears of the end, or it would give that to the next job.
        if ending.usage.memory >= memory::STEP
            && let Ok(all) = &self.machine.cgroups
        {
            let mut jobs = self.runs.cgroups();
            jobs.retain(|job| job.id != id);
            self.set_memory(self.machine.memory.with_left_behind(all, &jobs));
        }
    }

    /// For a job that is among the runs already.
    pub(crate) fn awaited_memory(&self, allocation: &LocalAllocation) -> Option<AwaitedMemory> {
        if allocation.promised_memory().is_none() || !self.runs.has_job_in_pool() {
            return None;
        }
        let most_shared = self.machine.memory.most_shared_in_pool(self.machine.memory_limit()?, self.runs.promises());
        Some(AwaitedMemory { pool: self.machine.cgroups.as_ref().ok()?.pool(), most_shared })
    }
}
