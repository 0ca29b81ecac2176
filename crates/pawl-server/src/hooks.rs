//! Running the server's hooks, away from the engine's thread.

mod management;
mod notifications;
mod periodic;
mod postqueuejob;
mod qrun;
mod requests;

use crate::context::ServerContext;
use crate::engine::Message;
use pawl_core::Input;
use pawl_hooks::HookResult;
use pawl_host::permits::Permit;
use pawl_model::fault::Fault;
use pawl_model::job::Job;
use pawl_model::message::{Action, Caller, Command, Reply, Token};
use pawl_model::site::HookEvent;
use pawl_model::{Name, Time};
use serde_json::{Value as Json, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::spawn_blocking;

/// The outer error closes the connection.
type OrRefusal<T> = anyhow::Result<Result<T, Fault>>;

/// How long a command that has been carried out waits for the hooks that follow it. Their work is then usually there
/// when it returns, as in OpenPBS, and one that hangs holds up nobody.
const WAIT_FOR_LATER_HOOKS: Duration = Duration::from_secs(3);

impl ServerContext {
    /// The request's `permits` are given up before it waits for hooks that follow it.
    pub(crate) async fn execute_with_hooks(
        self: Arc<Self>,
        caller: Caller,
        trusted_pid: Option<i32>,
        token: Token,
        command: Command,
        permits: &mut Vec<Permit>,
    ) -> OrRefusal<Reply> {
        if matches!(command, Command::Manage { .. } | Command::ImportHook(..)) {
            return self.manage(caller, trusted_pid, token, command, permits).await;
        }
        if matches!(command, Command::Act { action: Action::Run(_), .. }) {
            return self.qrun(caller, token, command, permits).await;
        }
        let reply = self.clone().execute_request(caller, token, command).await?;
        if let Ok(Reply::Submitted { id, .. }) = &reply {
            self.await_postqueuejob_hooks(*id, permits).await;
        }
        Ok(reply)
    }

    /// Runs the present hooks of an event, or `only` the one of that name. Returns the event as they have left it.
    async fn run_hooks(
        self: &Arc<Self>,
        user: &Name,
        kind: HookEvent,
        only: Option<Name>,
        mut event: Json,
    ) -> anyhow::Result<(HookResult, Json)> {
        let permit = self.hooks.permits.take((user.clone(), kind)).await;
        let context = self.clone();
        let run = move || {
            let _permit = permit;
            let mut log = |subject: String, message: String| context.hooks.log(&subject, message);
            let result = context.hooks.workers.run(kind, only.as_deref(), &mut event, None, &mut log);
            (result, event)
        };
        Ok(spawn_blocking(run).await?)
    }

    async fn describe(self: &Arc<Self>, server: &Name, job: &Arc<Job>, at: Time) -> anyhow::Result<Json> {
        let context = self.clone();
        let job = job.clone();
        let server = server.clone();
        let describe = move || {
            let payload = context.readers.read(|stored| {
                stored.0.payloads_without_scripts().of(job.id.number).map_err(crate::database::history::unreadable)
            });
            pawl_dialect::hook::job(&job, payload.ok().flatten().as_deref(), &server, at)
        };
        Ok(spawn_blocking(describe).await?)
    }

    pub(crate) async fn run_runjob_hooks(self: Arc<Self>, mut starts: UnboundedReceiver<Arc<Job>>) {
        while let Some(job) = starts.recv().await {
            let context = self.clone();
            let cluster = self.snapshots.borrow().clone();
            tokio::spawn(async move {
                let server = &cluster.server.name;
                let mut event = json!({ "type": "runjob", "id": job.full_id(server), "requestor": "Scheduler", "requestor_host": server });
                event["job"] = context.describe(server, &job, pawl_host::now()).await?;
                event["job"]["job_state"] = "Q".into();
                // The attempt that the hooks are asked about does not count yet.
                event["job"]["run_version"] = (job.attempts > 1).then(|| job.attempts - 1).into();
                let (result, _) = context.run_hooks(&job.owner.user, HookEvent::Runjob, None, event).await?;
                let done = Input::RunjobAnswer { run: job.run_id(), edits: result.edits, refusal: result.refusal };
                let _ = context.engine.send(Message::Input(done));
                anyhow::Ok(())
            });
        }
    }
}
