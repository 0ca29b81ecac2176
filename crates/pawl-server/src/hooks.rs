//! Running the server's hooks, away from the engine's thread.

mod requests;

use crate::context::Shared;
use crate::engine::Message;
use pawl_core::Cluster;
use pawl_hooks::Verdict;
use pawl_model::Name;
use pawl_model::attribute::Object;
use pawl_model::job::Job;
use pawl_model::message::{Caller, Command, Reply, Token, Verb};
use pawl_model::site::Hook;
use serde_json::{Value as Json, json};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinHandle, spawn_blocking};

impl Shared {
    /// Returns the event as the hooks have left it.
    async fn run_hooks(
        self: &Arc<Self>,
        user: &Name,
        hooks: Vec<Arc<Hook>>,
        mut event: Json,
    ) -> anyhow::Result<(Verdict, Json)> {
        let turn = self.hooks.turns.take(user.clone()).await;
        let shared = self.clone();
        let run = move || {
            let _turn = turn;
            let mut verdict = shared.hooks.workers.run(&hooks, &mut event, None);
            verdict.log.drain(..).for_each(|(subject, message)| shared.hooks.note(&subject, message));
            (verdict, event)
        };
        Ok(spawn_blocking(run).await?)
    }

    async fn describe(self: &Arc<Self>, cluster: &Cluster, job: &Arc<Job>) -> anyhow::Result<Json> {
        let shared = self.clone();
        let job = job.clone();
        let server = cluster.server.name.clone();
        let describe = move || {
            let payload = shared.archives.read(|stored| {
                stored.0.payloads_without_scripts().of(job.id.number).map_err(crate::database::history::unreadable)
            });
            pawl_dialect::hook::job(&job, payload.ok().flatten().as_deref(), &server, pawl_host::now())
        };
        Ok(spawn_blocking(describe).await?)
    }

    pub(crate) async fn vet_starts(self: Arc<Self>, mut starts: UnboundedReceiver<Arc<Job>>) {
        while let Some(job) = starts.recv().await {
            let shared = self.clone();
            let cluster = self.snapshots.borrow().clone();
            tokio::spawn(async move {
                let server = &cluster.server.name;
                let mut event = json!({ "type": "runjob", "id": job.full_id(server), "requestor": "Scheduler", "requestor_host": server });
                event["job"] = shared.describe(&cluster, &job).await?;
                event["job"]["job_state"] = "Q".into();
                let (verdict, _) = shared.run_hooks(&job.owner.user, cluster.hooks_at("runjob"), event).await?;
                anyhow::Ok(shared.engine.send(Message::Vetted(job.run_id(), verdict.edits, verdict.refusal)).is_ok())
            });
        }
    }

    /// Each waits for its period, runs, and waits again.
    pub(crate) async fn run_periodic_hooks(self: Arc<Self>) {
        let mut rounds: HashMap<Name, (Arc<Hook>, JoinHandle<_>)> = HashMap::new();
        loop {
            let hooks = self.snapshots.borrow().hooks_at("periodic");
            rounds.retain(|_, (hook, round)| {
                (!hooks.contains(hook)).then(|| round.abort());
                !round.is_finished()
            });
            for hook in hooks {
                rounds
                    .entry(hook.name.clone())
                    .or_insert_with(|| (hook.clone(), tokio::spawn(self.clone().run_round(hook))));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn run_round(self: Arc<Self>, hook: Arc<Hook>) -> anyhow::Result<()> {
        tokio::time::sleep(Duration::from_secs(hook.period())).await;
        let site = Caller::site(&self.snapshots.borrow().server.name);
        let name = hook.name.clone();
        let event = json!({ "type": "periodic", "requestor": "Server" });
        let (verdict, _) = self.run_hooks(&format!("hook {name}").into(), vec![hook], event).await?;
        if let Some(why) = verdict.refusal {
            self.hooks.note(&name, why);
            return Ok(());
        }
        for (node, edits) in verdict.nodes {
            let random = pawl_host::random()?;
            let command = Command::Manage { verb: Verb::Set, object: Object::Node, name: node.to_string(), edits };
            if let Reply::Refused(fault) =
                self.obey(site.clone(), Token(random as u64, (random >> 64) as u64), command).await?
            {
                self.hooks.note(&name, format!("its change to node {node} is refused: {fault}"));
            }
        }
        Ok(())
    }
}
