//! The hooks that the shepherd runs itself, which are all those after the start.

use super::shepherd::Shepherd;
use crate::site::hooks::Hooks;
use pawl_hooks::HookResult;
use pawl_model::job::Outcome;
use pawl_model::site::HookEvent;
use serde_json::json;

impl Shepherd<'_> {
    /// `outcome` is None while the job has not ended.
    pub fn run_hooks(&mut self, event: HookEvent, outcome: Option<&Outcome>) -> HookResult {
        if !self.spec.hooks.iter().any(|hook| hook.runs_at(event)) {
            return HookResult::default();
        }
        let mut hooks = Hooks::new(self.spec, Some(&self.owner));
        let mut used = pawl_hooks::resources_used(&self.meter.usage, self.reporter.used_by_hooks());
        if used["ncpus"].is_null() {
            used["ncpus"] = hooks.job["Resource_List"]["ncpus"].as_u64().unwrap_or(0).into();
        }
        hooks.job["resources_used"] = used;
        hooks.job["session_id"] = self.reporter.process().map(|process| process.session).into();
        if let Some(outcome) = outcome {
            hooks.job["Exit_status"] = self.job_end(outcome).status().into();
            hooks.job["job_state"] = "E".into();
        } else if self.is_suspended {
            hooks.job["job_state"] = "S".into();
        }
        let reporter = &mut *self.reporter;
        hooks.run(event, json!({}), &mut |report| reporter.pass_on(report)).0
    }
}
