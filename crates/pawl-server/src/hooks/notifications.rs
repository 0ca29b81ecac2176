//! Telling hooks what has happened. A notification leaves the outbox only after its hooks have run, so a crash may
//! repeat one but loses none.

use crate::context::ServerContext;
use crate::database::history::unreadable;
use pawl_dialect::hook;
use pawl_model::message::{Notification, Topic};
use pawl_model::site::HookEvent;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::spawn_blocking;

/// How many notifications of a topic are in memory.
const PAGE: u32 = 16;
const PAUSE_AFTER_FAILED_READ: Duration = Duration::from_secs(5);

impl ServerContext {
    pub(crate) async fn run_notified_hooks(self: Arc<Self>, topic: Topic) {
        let mut last = 0;
        loop {
            self.hooks.wakeups.of(topic).notified().await;
            while self.notify_of_page(topic, &mut last).await {}
        }
    }

    /// Goes on from the outbox entry `last`. Returns whether there may be more.
    async fn notify_of_page(self: &Arc<Self>, topic: Topic, last: &mut i64) -> bool {
        let context = self.clone();
        let after = *last;
        let read =
            move || context.readers.read(|stored| stored.0.notifications(topic, after, PAGE).map_err(unreadable));
        let page = match spawn_blocking(read)
            .await
            .map_err(|panic| panic.to_string())
            .and_then(|page| page.map_err(|fault| fault.to_string()))
        {
            Ok(page) => page,
            Err(fault) => {
                self.hooks.log("server", format!("cannot read the events for hooks, and will try again: {fault}"));
                tokio::time::sleep(PAUSE_AFTER_FAILED_READ).await;
                return true;
            }
        };
        let is_full = page.len() == PAGE as usize;
        for (id, notification) in page {
            let context = self.clone();
            // In a task of its own, a panic costs only this event.
            let notified = tokio::spawn(async move { context.notify(notification?).await }).await;
            if let Err(error) = notified.unwrap_or_else(|panic| Err(panic.into())) {
                self.hooks.log("server", format!("an event for hooks is skipped, since {error:#}"));
            }
            self.hooks.note_delivered(id);
            *last = id;
        }
        is_full
    }

    /// The hooks are those of now, so deleting one that is too slow clears its backlog.
    async fn notify(self: &Arc<Self>, notification: Notification) -> anyhow::Result<()> {
        let kind = notification.event();
        let server = self.snapshots.borrow().server.name.clone();
        if !self.snapshots.borrow().has_hooks_at(kind) {
            return Ok(());
        }
        let now = pawl_host::now();
        let mut requestor = (if kind == HookEvent::ResvConfirm { "Scheduler" } else { "Server" }, &*server);
        let id = notification.subject(&server);
        let mut event = match &notification {
            Notification::JobObit { job, at } => {
                let mut seen = self.describe(&server, job, *at).await?;
                hook::show_as_over(&mut seen, job, *at);
                json!({ "job": seen })
            }
            Notification::Reservation { view, by, .. } => {
                requestor = by.as_ref().and_then(|by| by.rsplit_once('@')).unwrap_or(requestor);
                let seen = hook::reservation(view, &server, now);
                json!({ "resv": seen })
            }
            Notification::NodeState { before, after } => {
                let [old, new] = [before, after].map(|view| hook::node(view, &server, now));
                json!({ "vnode_o": old, "vnode": new })
            }
        };
        event["type"] = kind.name().into();
        event["id"] = id.as_str().into();
        event["requestor"] = requestor.0.into();
        event["requestor_host"] = requestor.1.into();
        let (result, _) = self.run_hooks(&server, kind, None, event).await?;
        if let Some(why) = result.refusal {
            self.hooks.log(&id, why);
        }
        Ok(())
    }
}
