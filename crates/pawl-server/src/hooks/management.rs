//! The commands of `qmgr` that change something. Their `management` hooks run afterwards, and can neither refuse nor
//! change them.

use super::{OrRefusal, WAIT_FOR_LATER_HOOKS};
use crate::context::ServerContext;
use crate::context::hook_workers::MOST_MANAGEMENT_EVENTS;
use crate::engine::Message;
use pawl_host::permits::Permit;
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Caller, Command, Reply, Token};
use pawl_model::site::{HookContent, HookEvent};
use serde_json::json;
use std::sync::Arc;
use tokio::task::spawn_blocking;

impl ServerContext {
    pub(super) async fn manage(
        self: &Arc<Self>,
        caller: Caller,
        trusted_pid: Option<i32>,
        token: Token,
        command: Command,
        permits: &mut Vec<Permit>,
    ) -> OrRefusal<Reply> {
        // A hook that changes something would otherwise run for its own command, without end.
        if let Some(pid) = trusted_pid
            && spawn_blocking(move || pawl_hooks::is_from_hook(pid)).await?
        {
            return self.check_and_execute(caller, token, command).await;
        }
        let Some(mut seen) = self.describe_management(&caller, token, &command).await? else {
            return self.check_and_execute(caller, token, command).await;
        };
        let who = caller.identity.clone();
        let reply = self.check_and_execute(caller, token, command).await?;
        // They are those that the command has left, so a hook sees its own import and cannot delay its own deletion.
        if !self.snapshots.borrow().has_hooks_at(HookEvent::Management) {
            return Ok(reply);
        }
        if let Ok(Reply::Refused(fault)) | Err(fault) = &reply {
            pawl_dialect::hook::show_as_refused(&mut seen, fault);
        }
        let kind = HookEvent::Management.name();
        let event = json!({ "type": kind, "requestor": who.user, "requestor_host": who.host, "management": seen });
        let Some(place) = self.hooks.management_events.try_take(who.user.clone()) else {
            let why = format!("{MOST_MANAGEMENT_EVENTS} such events are waiting");
            self.hooks.log(kind, format!("the hooks are not run for a command of {who}, since {why}"));
            return Ok(reply);
        };
        let context = self.clone();
        let hooks = tokio::spawn(async move {
            let _place = place;
            if let Some(why) = context.run_hooks(&who.user, HookEvent::Management, None, event).await?.0.refusal {
                context.hooks.log(kind, why);
            }
            anyhow::Ok(())
        });
        permits.clear();
        // They go on after that.
        let _ = tokio::time::timeout(WAIT_FOR_LATER_HOOKS, hooks).await;
        Ok(reply)
    }

    /// None if no hook is to see the command.
    async fn describe_management(
        &self,
        caller: &Caller,
        token: Token,
        command: &Command,
    ) -> anyhow::Result<Option<serde_json::Value>> {
        let cluster = self.snapshots.borrow().clone();
        let (is_on_hook, edits) = match command {
            Command::Manage { object, edits, .. } => (*object == Object::Hook, &edits[..]),
            _ => (true, &[][..]),
        };
        let is_seen = (is_on_hook || cluster.has_hooks_at(HookEvent::Management))
            && cluster.permit(caller).and(cluster.require_trusted_host(caller)).is_ok()
            && Edit::check_bounds(edits).is_ok()
            && self.ask_engine(|asker| Message::EarlierReply(caller.clone(), token, asker)).await?.is_none();
        Ok(if is_seen { pawl_dialect::hook::management(command, pawl_host::now()) } else { None })
    }

    /// A script that does not compile is refused.
    async fn check_and_execute(self: &Arc<Self>, caller: Caller, token: Token, command: Command) -> OrRefusal<Reply> {
        let may_import = self.snapshots.borrow().hooks_for(&caller).is_ok();
        if let Command::ImportHook(name, HookContent::Script(script)) = &command
            && may_import
            && !script.is_empty()
        {
            let context = self.clone();
            let name = name.clone();
            let script = script.clone();
            if let Err(why) = spawn_blocking(move || context.hooks.workers.check(&name, &script)).await? {
                return Ok(Err(Fault::new(Cause::BadHook, format!("the script {why}"))));
            }
        }
        self.execute(caller, token, command).await.map(Ok)
    }
}
