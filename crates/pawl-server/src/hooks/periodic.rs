//! The hooks that the server runs by the clock.

use crate::context::ServerContext;
use pawl_model::Name;
use pawl_model::attribute::Object;
use pawl_model::message::{Caller, Command, Reply, Token, Verb};
use pawl_model::site::{Hook, HookEvent};
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinHandle;

/// How soon a new or changed hook is noticed.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

impl ServerContext {
    pub(crate) async fn run_periodic_hooks(self: Arc<Self>) {
        let mut tasks: HashMap<Name, JoinHandle<anyhow::Result<()>>> = HashMap::new();
        loop {
            let hooks = self.snapshots.borrow().hooks_at(HookEvent::Periodic);
            tasks.retain(|_, task| !task.is_finished());
            for hook in hooks {
                tasks.entry(hook.name.clone()).or_insert_with(|| tokio::spawn(self.clone().run_until_changed(hook)));
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// `freq` counts from one start to the next. A start that falls within a run is left out.
    async fn run_until_changed(self: Arc<Self>, hook: Arc<Hook>) -> anyhow::Result<()> {
        let period = Duration::from_secs(hook.period().max(1));
        let mut due = Instant::now() + period;
        loop {
            tokio::time::sleep(due.saturating_duration_since(Instant::now()).min(LOOK_AGAIN)).await;
            if !self.snapshots.borrow().all_hooks().contains(&hook) {
                return Ok(());
            }
            if due <= Instant::now() {
                self.run_periodic_hook(&hook.name).await?;
                while due <= Instant::now() {
                    due += period;
                }
            }
        }
    }

    async fn run_periodic_hook(self: &Arc<Self>, hook: &Name) -> anyhow::Result<()> {
        let server = self.snapshots.borrow().server.name.clone();
        let event = json!({ "type": "periodic", "requestor": "Server" });
        let (result, _) = self.run_hooks(hook, HookEvent::Periodic, Some(hook.clone()), event).await?;
        if let Some(why) = result.refusal {
            self.hooks.log(hook, why);
            return Ok(());
        }
        let mut changes = Vec::new();
        for (node, edits) in result.nodes {
            changes.push((Object::Node, node, edits));
        }
        if !result.server.is_empty() {
            changes.push((Object::Server, server.clone(), result.server));
        }
        for (object, name, edits) in changes {
            let random = pawl_host::random()?;
            let token = Token(random as u64, (random >> 64) as u64);
            let command = Command::Manage { verb: Verb::Set, object, name: name.to_string(), edits };
            if let Reply::Refused(fault) = self.execute(Caller::server(&server), token, command).await? {
                self.hooks.log(hook, format!("its change to {} {name} is refused: {fault}", object.word()));
            }
        }
        Ok(())
    }
}
