//! The hooks that the shepherd runs itself, which are all those after the start.

use super::shepherd::Shepherd;
use crate::site::hooks::{Hooks, tell_wish};
use pawl_hooks::HookResult;
use pawl_model::Name;
use pawl_model::job::Outcome;
use pawl_model::message::Report;
use pawl_model::site::HookEvent;
use serde_json::{Value as Json, json};
use std::collections::HashSet;

impl Shepherd<'_> {
    /// From now on, hooks find only the nodes that the job keeps in its `exec_vnode`.
    pub fn run_resize_hooks(&mut self, released: &HashSet<&Name>) {
        let attributes = &mut self.spec.launch.info.attributes;
        if let Some(mut job) = attributes.as_deref().and_then(|text| serde_json::from_str::<Json>(text).ok()) {
            let is_kept = |chunk: &&str| {
                let host = chunk.trim_start_matches('(').split([':', '[', ')']).next().unwrap_or_default();
                !released.contains(&Name::from(host))
            };
            let kept =
                Vec::from_iter(job["exec_vnode"].as_str().unwrap_or_default().split('+').filter(is_kept)).join("+");
            job["exec_vnode"] = kept.into();
            *attributes = Some(job.to_string());
        }
        self.run_hooks(HookEvent::ExecjobResize, None);
    }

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
        let mut tell = |report: Report| reporter.pass_on(report);
        let (verdict, _) = hooks.run(event, json!({}), &mut tell);
        // The end of the script, or of a failed start, decides on a rerun itself.
        let end_decides = outcome.is_some_and(|end| self.spec.launch.is_first_node() || end.failed_start().is_some());
        if verdict.wants_deletion || !end_decides {
            tell_wish(&verdict, self.spec.launch.run, &mut tell);
        }
        verdict
    }
}
