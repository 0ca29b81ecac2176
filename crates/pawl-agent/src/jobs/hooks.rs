//! The hooks that the agent runs itself: those of the host, and `execjob_attach`.

use crate::state::{Agent, Event, Handle};
use pawl_hooks::{HookResult, Workers, resources_used};
use pawl_model::Name;
use pawl_model::attribute::{Edit, JobKey};
use pawl_model::job::RunId;
use pawl_model::message::{Control, Report};
use pawl_model::site::{Hook, HookEvent, hooks_at};
use pawl_protocol::Node;
use pawl_shepherd::record::RunRecord;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

const STARTUP: &str = "startup";

impl Agent {
    fn hook_workers(&mut self) -> Arc<Workers> {
        let fresh = || Arc::new(Workers::new(self.handle.settings.home.clone(), self.name.clone()));
        self.periodic.workers.get_or_insert_with(fresh).clone()
    }

    pub(super) fn set_hooks(&mut self, hooks: Vec<Arc<Hook>>) {
        self.hook_workers().present.set(&hooks);
        self.periodic.hooks = hooks;
        // Only the first policy starts these.
        self.run_hooks(STARTUP.into(), Duration::MAX, HookEvent::ExechostStartup, None);
    }

    /// At SIGHUP. Before the first policy they have yet to run anyway.
    pub(crate) fn run_startup_hooks_again(&mut self) {
        if self.periodic.ended.contains_key(STARTUP) {
            self.run_hooks(STARTUP.into(), Duration::ZERO, HookEvent::ExechostStartup, None);
        }
    }

    pub(super) fn run_periodic_hooks(&mut self) {
        for hook in hooks_at(&self.periodic.hooks, HookEvent::ExechostPeriodic) {
            let period = Duration::from_secs(hook.period());
            self.run_hooks(format!("hook {}", hook.name), period, HookEvent::ExechostPeriodic, Some(hook.name.clone()));
        }
    }

    fn run_hooks(&mut self, name: String, period: Duration, kind: HookEvent, only: Option<Name>) {
        if !self.is_due(&name, period) {
            return;
        }
        let mut event = json!({ "type": kind.name(), "server": self.head, "used": {} });
        let mut attempts = HashMap::new();
        for (id, run) in self.runs.0.iter().filter(|(_, run)| run.end.is_none()) {
            event["used"][run.own.full_id.as_str()] = resources_used(&run.usage, &run.own.used_by_hooks);
            attempts.insert(run.own.full_id.clone(), *id);
        }
        let workers = self.hook_workers();
        let handle = self.handle.clone();
        let mut log = move |subject: String, message: String| {
            handle.send(Event::Call(Box::new(move |agent| agent.log.write("Hook", &subject, &message))));
        };
        let run = move || workers.run(kind, only.as_deref(), &mut event, None, &mut log);
        self.every(name, period, run, move |agent, HookResult { refusal, nodes, jobs, deletions, reruns, .. }| {
            if let Some(why) = refusal {
                agent.log_node(&why);
            } else if kind == HookEvent::ExechostStartup {
                agent.define_vnodes_by_hook(nodes.iter().map(|(node, _)| node.clone()).collect());
            }
            for (node, edits) in nodes {
                agent.tell(Report::Edit(node, edits));
            }
            for (job, edits) in jobs {
                if let Some(id) = attempts.get(&job) {
                    agent.edit_job_by_hook(*id, edits);
                }
            }
            for id in deletions.iter().filter_map(|job| attempts.get(job)) {
                agent.on_report(Report::DeletedByHook(*id));
            }
            for id in reruns.iter().filter_map(|job| attempts.get(job)) {
                agent.on_report(Report::RerunByHook(*id));
            }
        });
    }

    fn define_vnodes_by_hook(&mut self, mut names: Vec<Name>) {
        names.retain(|name| *name != self.name);
        if names != self.machine.defined_by_hooks {
            self.machine.defined_by_hooks = names;
            self.tell(Report::Facts(self.machine.facts(&self.name)));
        }
    }

    /// The shepherd keeps what hooks say that its job has used, since it reports the end.
    fn edit_job_by_hook(&mut self, id: RunId, edits: Vec<Edit>) {
        let (used, others): (Vec<Edit>, Vec<Edit>) =
            edits.into_iter().partition(|edit| edit.is_of(JobKey::RESOURCES_USED));
        for edit in others {
            self.on_report(Report::Noted(id, format!("a hook on a node cannot set {}", edit.name())));
        }
        self.runs.control(id, Control::UsedByHooks(used));
    }
}

impl Handle {
    /// Returns why the process may not join the job.
    pub(crate) async fn run_attach_hooks(&self, id: RunId, pid: i32) -> Option<String> {
        let look_up = move |agent: &mut Agent| {
            let used = agent.runs.0.get(&id).map(|run| resources_used(&run.usage, &run.own.used_by_hooks));
            (agent.record_path(id), used.unwrap_or_else(|| json!({})))
        };
        let (record, used) = self.with(look_up).await;
        let handle = self.clone();
        let mut tell = move |report: Report| {
            handle.send(Event::Call(Box::new(move |agent| match report {
                Report::UsedByHooks(id, edits) => agent.edit_job_by_hook(id, edits),
                other => agent.on_report(other),
            })));
        };
        // The job keeps the hooks that it was started with, and its record has those.
        let run = move || match RunRecord::read(&record).ok().and_then(|record| record.spec) {
            Some(spec) => pawl_shepherd::run_attach_hooks(&spec, pid, used, &mut tell),
            None => Some("the job's record cannot be read".to_owned()),
        };
        tokio::task::spawn_blocking(run).await.unwrap_or_else(|panic| Some(panic.to_string()))
    }
}
