//! The hooks of jobs that have entered a queue. The core lists those jobs, and starts none before it has the answer.

use crate::context::ServerContext;
use crate::context::hook_workers::AT_ONCE_FOR_A_USER;
use crate::engine::Message;
use pawl_core::Input;
use pawl_model::Name;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::Reply;
use pawl_model::site::HookEvent;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::task::JoinSet;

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

    /// Returns the job once the answer is in the snapshot.
    async fn answer_for(self: Arc<Self>, job: Arc<Job>) -> anyhow::Result<Arc<Job>> {
        let hooks = self.snapshots.borrow().hooks_at(HookEvent::Postqueuejob);
        let server = self.snapshots.borrow().server.name.clone();
        let id = job.full_id(&server);
        let mut event = json!({ "type": "postqueuejob", "id": id, "requestor": "Server", "requestor_host": server });
        event["job"] = self.describe(&server, &job, pawl_host::now()).await?;
        let variables = event["job"]["Variable_List"].clone();
        let mut edits = Vec::new();
        // One at a time, since a refusal drops only the edits of the hook that refuses.
        for hook in hooks {
            let (result, after) = self.run_hooks(&job.owner.user, vec![hook], event).await?;
            if let Some(why) = result.refusal {
                self.hooks.log(&id, why);
                break;
            }
            if !pawl_hooks::changed_variables(&variables, &after["job"]["Variable_List"]).is_empty() {
                self.hooks.log(&id, "a postqueuejob hook cannot set Variable_List; a queuejob hook can".into());
            }
            edits.extend(result.edits);
            event = after;
        }
        let answer = Input::PostqueuejobAnswer { seen: job.clone(), edits };
        if let Reply::Refused(fault) = self.ask_engine(|asker| Message::Awaited(answer, asker)).await? {
            self.hooks.log(&id, format!("the edits of the postqueuejob hooks are dropped: {fault}"));
        }
        Ok(job)
    }

    /// So that `qsub` returns with the job as its hooks have left it, and no user submits faster than they run.
    pub(super) async fn await_postqueuejob_hooks(&self, id: JobId) -> anyhow::Result<()> {
        let mut snapshots = self.snapshots.clone();
        snapshots.wait_for(|cluster| cluster.job(id).is_none_or(|job| !job.awaits_hooks)).await?;
        Ok(())
    }
}
