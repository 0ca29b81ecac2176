//! The hooks of one job on one node.

use crate::process::fork;
use crate::process::owner::Owner;
use crate::record::Spec;
use crate::site::prologue::JobEnd;
use pawl_hooks::{HookResult, Workers};
use pawl_host::home::Home;
use pawl_model::message::Report;
use pawl_model::site::HookEvent;
use serde_json::{Value as Json, json};

pub struct Hooks<'a> {
    spec: &'a Spec,
    owner: &'a Owner,
    workers: Workers,
    /// The job as the hooks so far have left it.
    pub job: Json,
    /// For the agent.
    pub reports: Vec<Report>,
}

impl<'a> Hooks<'a> {
    pub fn new(spec: &'a Spec, owner: &'a Owner, end: Option<JobEnd>) -> Self {
        let attributes = spec.launch.info.attributes.as_deref().and_then(|text| serde_json::from_str(text).ok());
        let mut job = attributes.unwrap_or_else(|| json!({}));
        job["_is_first"] = spec.launch.is_first_node().into();
        job["_is_resumed"] = spec.launch.resumes.is_some().into();
        if let Some(end) = end {
            job["Exit_status"] = end.status().into();
            job["job_state"] = "E".into();
            job["resources_used"] = end.used().into_iter().collect();
        }
        let workers = Workers::new(Home(spec.home.clone()), spec.host().clone());
        workers.present.set(&spec.hooks);
        Self { spec, owner, workers, job, reports: Vec::new() }
    }

    pub fn has(&self, event: HookEvent) -> bool {
        self.spec.hooks.iter().any(|hook| hook.runs_at(event))
    }

    /// `more` has what else the event holds, and is returned as the hooks left it.
    pub fn run(&mut self, event: HookEvent, mut more: Json) -> (HookResult, Json) {
        let run = self.spec.launch.run;
        if !self.has(event) {
            return (HookResult::default(), more);
        }
        more["type"] = event.name().into();
        more["id"] = self.spec.launch.full_id.as_str().into();
        more["job"] = self.job.clone();
        let mut logged = Vec::new();
        let mut verdict = self.workers.run(
            event,
            None,
            &mut more,
            Some(&|command| fork::start_in_cgroup(command, self.spec.cgroup.clone(), Some(self.owner.clone()))),
            &mut |_, line| logged.push(line),
        );
        if verdict.refusal.is_none() {
            self.job = more["job"].take();
        }
        let unused = verdict.edits.iter().map(|edit| format!("a hook on a node cannot set {}", edit.name()));
        let lines = logged.into_iter().chain(unused).chain(verdict.refusal.clone());
        self.reports.extend(lines.map(|line| Report::Noted(run, line)));
        self.reports.extend(verdict.nodes.drain(..).map(|(node, edits)| Report::Edit(node, edits)));
        (verdict, more)
    }
}
