//! The hooks of jobs that have entered a queue. The core lists those jobs, and starts none before it has the answer.

use super::WAIT_FOR_LATER_HOOKS;
use crate::context::ServerContext;
use crate::context::hook_workers::AT_ONCE_FOR_A_USER;
use crate::engine::Message;
use pawl_core::Input;
use pawl_host::permits::Permit;
use pawl_model::Name;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::Reply;
use pawl_model::site::HookEvent;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::task::JoinSet;

/// How often the hooks are run for a job that is changed each time, perhaps by them.
const MOST_TRIES: usize = 10;

impl ServerContext {
    pub(crate) async fn run_postqueuejob_hooks(self: Arc<Self>) -> anyhow::Result<()> {
        let mut tasks = JoinSet::new();
        let mut begun: HashMap<Name, Vec<JobId>> = HashMap::new();
        loop {
            let cluster = self.snapshots.borrow().clone();
            for job in cluster.jobs_awaiting_hooks(AT_ONCE_FOR_A_USER) {
                let own = begun.entry(job.owner.user.clone()).or_default();
                if own.len() < AT_ONCE_FOR_A_USER && !own.contains(&job.id) {
                    own.push(job.id);
                    tasks.spawn(self.clone().answer_for(job.clone()));
                }
            }
            drop(cluster);
            tokio::select! {
                () = self.hooks.wakeups.queued_jobs.notified() => {}
                Some(answered) = tasks.join_next() => {
                    let job: Arc<Job> = answered??;
                    begun.entry(job.owner.user.clone()).or_default().retain(|id| *id != job.id);
                    begun.retain(|_, own| !own.is_empty());
                }
            }
        }
    }

    /// Returns the job once the answer is in the snapshot. It fails only if the engine has stopped.
    async fn answer_for(self: Arc<Self>, job: Arc<Job>) -> anyhow::Result<Arc<Job>> {
        // In a task of its own, a panic costs only this job.
        let answered = tokio::spawn(self.clone().try_until_answered(job.id)).await;
        if let Err(error) = answered.unwrap_or_else(|panic| Err(panic.into())) {
            let why = format!("{error:#}");
            let server = self.snapshots.borrow().server.name.clone();
            self.hooks.log(&job.full_id(&server), format!("its postqueuejob hooks have failed: {why}"));
            let failure = Input::PostqueuejobFailure { id: job.id, why };
            self.ask_engine(|asker| Message::Awaited(failure, asker)).await?;
        }
        Ok(job)
    }

    async fn try_until_answered(self: Arc<Self>, id: JobId) -> anyhow::Result<()> {
        let mut tries = 0;
        loop {
            let awaiting = self.snapshots.borrow().job(id).filter(|job| job.awaits_hooks).cloned();
            let Some(job) = awaiting else { return Ok(()) };
            anyhow::ensure!(tries < MOST_TRIES, "the job was changed while they ran, {MOST_TRIES} times in a row");
            tries += 1;
            self.try_to_answer(job).await?;
        }
    }

    async fn try_to_answer(self: &Arc<Self>, job: Arc<Job>) -> anyhow::Result<()> {
        let server = self.snapshots.borrow().server.name.clone();
        let id = job.full_id(&server);
        let mut event = json!({ "type": "postqueuejob", "id": id, "requestor": "Server", "requestor_host": server });
        event["job"] = self.describe(&server, &job, pawl_host::now()).await?;
        let variables = event["job"]["Variable_List"].clone();
        let (result, after) = self.run_hooks(&job.owner.user, HookEvent::Postqueuejob, None, event).await?;
        if let Some(why) = result.refusal {
            anyhow::ensure!(!result.has_failed, "{why}");
            self.hooks.log(&id, why);
        }
        if !pawl_hooks::changed_variables(&variables, &after["job"]["Variable_List"]).is_empty() {
            self.hooks.log(&id, "a postqueuejob hook cannot set Variable_List; a queuejob hook can".into());
        }
        let answer = Input::PostqueuejobAnswer { seen: job.clone(), edits: result.edits };
        if let Reply::Refused(fault) = self.ask_engine(|asker| Message::Awaited(answer, asker)).await? {
            self.hooks.log(&id, format!("the edits of the postqueuejob hooks are dropped: {fault}"));
        }
        Ok(())
    }

    pub(super) async fn await_postqueuejob_hooks(&self, id: JobId, permits: &mut Vec<Permit>) {
        permits.clear();
        let mut snapshots = self.snapshots.clone();
        let answered = snapshots.wait_for(|cluster| cluster.job(id).is_none_or(|job| !job.awaits_hooks));
        // Whatever comes of it, the job has been accepted.
        let _ = tokio::time::timeout(WAIT_FOR_LATER_HOOKS, answered).await;
    }
}
