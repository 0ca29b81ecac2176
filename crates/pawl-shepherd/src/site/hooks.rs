//! The hooks of one job on one node.

use crate::process::fork;
use crate::process::owner::Owner;
use crate::record::Spec;
use pawl_hooks::{HookResult, Workers};
use pawl_host::home::Home;
use pawl_model::attribute::{Edit, JobKey};
use pawl_model::job::RunId;
use pawl_model::message::Report;
use pawl_model::site::HookEvent;
use serde_json::{Value as Json, json};
use std::process::Command;

/// Takes each report for the agent as it arises.
pub type Tell<'a> = &'a mut dyn FnMut(Report);

pub struct Hooks<'a> {
    spec: &'a Spec,
    /// None only for events at which no hook may run as the owner.
    owner: Option<&'a Owner>,
    workers: Workers,
    /// The job as the hooks so far have left it.
    pub job: Json,
}

impl<'a> Hooks<'a> {
    pub fn new(spec: &'a Spec, owner: Option<&'a Owner>) -> Self {
        let attributes = spec.launch.info.attributes.as_deref().and_then(|text| serde_json::from_str(text).ok());
        let mut job = attributes.unwrap_or_else(|| json!({}));
        job["_is_first"] = spec.launch.is_first_node().into();
        job["_is_resumed"] = spec.launch.resumes.is_some().into();
        let workers = Workers::new(Home(spec.home.clone()), spec.host().clone());
        workers.present.set(&spec.hooks);
        Self { spec, owner, workers, job }
    }

    pub fn has(&self, event: HookEvent) -> bool {
        self.spec.hooks.iter().any(|hook| hook.runs_at(event))
    }

    /// Whether what hooks write for the job's files can still get there.
    fn has_files(&self, event: HookEvent) -> bool {
        use HookEvent::{ExecjobBegin, ExecjobEpilogue, ExecjobLaunch, ExecjobPrologue};
        self.spec.launch.is_first_node()
            && !self.spec.launch.is_interactive
            && matches!(event, ExecjobBegin | ExecjobPrologue | ExecjobLaunch | ExecjobEpilogue)
    }

    /// `more` has what else the event holds, and is returned as the hooks left it.
    pub fn run(&mut self, event: HookEvent, mut more: Json, tell: Tell) -> (HookResult, Json) {
        let run = self.spec.launch.run;
        if !self.has(event) {
            return (HookResult::default(), more);
        }
        more["type"] = event.name().into();
        more["id"] = self.spec.launch.full_id.as_str().into();
        more["job"] = self.job.clone();
        more["job"]["_has_files"] = self.has_files(event).into();
        let as_owner =
            |command: &mut Command| fork::start_in_cgroup(command, self.spec.cgroup.clone(), self.owner.cloned());
        let mut verdict =
            self.workers.run(event, None, &mut more, Some(&as_owner), &mut |_, line| tell(Report::Noted(run, line)));
        if verdict.refusal.is_none() {
            self.job = more["job"].take();
        }
        let (used, others): (Vec<Edit>, Vec<Edit>) =
            verdict.edits.drain(..).partition(|edit| edit.is_of(JobKey::RESOURCES_USED));
        let unused = others.iter().map(|edit| format!("a hook on a node cannot set {}", edit.name()));
        for line in unused.chain(verdict.refusal.clone()) {
            tell(Report::Noted(run, line));
        }
        if !used.is_empty() {
            tell(Report::UsedByHooks(run, used));
        }
        for (node, edits) in verdict.nodes.drain(..) {
            tell(Report::Edit(node, edits));
        }
        (verdict, more)
    }
}

/// Passes on a call of `delete()` or `rerun()`, where no failed start or end will.
pub fn tell_wish(verdict: &HookResult, run: RunId, tell: Tell) {
    if verdict.wants_deletion {
        tell(Report::DeletedByHook(run));
    } else if verdict.wants_rerun {
        tell(Report::RerunByHook(run));
    }
}

/// For the agent, before it takes a process into the job. Returns why a hook has refused that.
pub fn run_attach_hooks(spec: &Spec, pid: i32, used: Json, tell: Tell) -> Option<String> {
    let mut hooks = Hooks::new(spec, None);
    hooks.job["resources_used"] = used;
    let (verdict, _) = hooks.run(HookEvent::ExecjobAttach, json!({ "pid": pid }), tell);
    tell_wish(&verdict, spec.launch.run, tell);
    verdict.refusal
}
