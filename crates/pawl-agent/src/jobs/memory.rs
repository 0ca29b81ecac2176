//! Keeping the division of the node's memory up to date: each second, and as jobs start, are suspended and end.

use crate::host::memory::{self, Divided, MemoryState};
use crate::state::{Agent, Event};
use pawl_model::job::{RunId, Usage};
use pawl_model::message::{Control, LocalAllocation, Report};
use pawl_protocol::Node;
use pawl_shepherd::record::AwaitedMemory;

impl Agent {
    /// This does nothing unless jobs with a `mem` and jobs without share the node.
    pub(crate) fn divide_memory_if_promises_changed(&mut self) {
        if self.runs.has_job_in_pool() && self.runs.promises() != self.memory.promises {
            self.divide_memory();
        }
    }

    pub(crate) fn divide_memory(&mut self) {
        if self.memory.is_being_divided {
            return;
        }
        let promises = self.runs.promises();
        let Some(division) = self.machine.division(promises, self.runs.cgroups(), self.memory.limits) else { return };
        self.memory.promises = promises;
        self.memory.is_being_divided = true;
        let handle = self.handle.clone();
        tokio::task::spawn_blocking(move || {
            let divided = division.carry_out();
            handle.send(Event::Call(Box::new(|agent| agent.on_memory_divided(divided))));
        });
    }

    fn on_memory_divided(&mut self, Divided { ceiling, swap, limits, victims }: Divided) {
        self.memory.is_being_divided = false;
        self.memory.limits = limits;
        for id in victims {
            self.runs.control(id, Control::OutOfMemory);
        }
        if self.set_memory(MemoryState { ceiling, swap, ..self.machine.memory }) {
            self.divide_memory();
        }
        self.divide_memory_if_promises_changed();
    }

    /// Returns whether that is a change.
    fn set_memory(&mut self, state: MemoryState) -> bool {
        if state == self.machine.memory {
            return false;
        }
        self.machine.set_memory(state);
        self.tell(Report::Facts(self.machine.facts(&self.name)));
        true
    }

    /// The server must hear what a job leaves behind before it hears of the end, or it would give that to the next job.
    pub(crate) fn count_memory_left_by(&mut self, id: RunId, usage: &Usage) {
        if usage.memory >= memory::STEP {
            self.count_memory_left_behind(Some(id));
        }
    }

    pub(crate) fn count_memory_left_behind(&mut self, ended: Option<RunId>) {
        let Ok(all) = &self.machine.cgroups else { return };
        let last = self.machine.memory;
        let mut jobs = self.runs.cgroups();
        jobs.retain(|job| Some(job.id) != ended);
        let left_behind = memory::left_behind(all, jobs.iter(), last.left_behind);
        let pooled = jobs.iter().filter(|job| job.is_in_pool);
        let left_in_pool =
            if left_behind == 0 { 0 } else { memory::left_behind(&all.pool(), pooled, last.left_in_pool) };
        if left_behind > last.left_behind {
            self.log_node(&format!(
                "jobs that have ended still hold {}mb of shared memory, so the node offers less; see ipcs and df",
                left_behind >> 20
            ));
        }
        self.set_memory(MemoryState { left_behind, left_in_pool, ..last });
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
