//! Keeping the site's hooks. They run elsewhere.

use crate::nodes;
use crate::state::{Cluster, Transaction, require_name};
use pawl_model::attribute::{Edit, HookKey, Object, Operation, Settings};
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Caller, Change, Reply, SiteEvent, Subject, Verb};
use pawl_model::node::{Confinement, Node};
use pawl_model::site::{CGROUPS_HOOK, Hook, HookContent, HookEvent};
use std::sync::Arc;

const MOST_HOOKS: usize = 1000;
const FAIL_ACTIONS: &[&str] = &["none", "offline_vnodes", "clear_vnodes_upon_recovery", "scheduler_restart_cycle"];

fn refusal(hint: String) -> Fault {
    Fault::new(Cause::BadHook, hint)
}

fn find(cluster: &Cluster, caller: &Caller, name: &str) -> Result<Option<Hook>, Fault> {
    Ok(cluster.hooks_for(caller)?.iter().find(|hook| *hook.name == *name).map(|hook| Hook::clone(hook)))
}

/// None deletes it.
fn put(tx: &mut Transaction, name: &str, hook: Option<Hook>) {
    let hooks = Arc::make_mut(&mut tx.cluster.hooks);
    let position = hooks.iter().position(|old| *old.name == *name).unwrap_or(hooks.len());
    hooks.splice(position..hooks.len().min(position + 1), hook.map(Arc::new));
    tx.store(Change::Hooks(tx.cluster.hooks.clone()));
    for host in tx.cluster.hosts.clone().iter().filter(|host| host.node.parent_host.is_none()) {
        nodes::send_policy(tx, &host.node.name);
        // Its configuration says whether hosts are split by NUMA node.
        if name == CGROUPS_HOOK {
            nodes::put(tx, Node::clone(&host.node));
        }
    }
}

pub(super) fn manage(
    tx: &mut Transaction,
    caller: &Caller,
    verb: Verb,
    name: &str,
    edits: &[Edit],
) -> Result<(), Fault> {
    let old = match (verb, find(tx.cluster, caller, name)?) {
        (Verb::Create, Some(_)) => {
            return Err(refusal(format!("hook name '{name}' already registered, try another name")));
        }
        (Verb::Create, None) => {
            bounds::check("the number of hooks", tx.cluster.hooks.len() + 1, MOST_HOOKS)?;
            Hook::new(require_name("hook", name)?)
        }
        (_, found) => found.ok_or_else(|| refusal("hook not found".into()))?,
    };
    let is_no_period =
        |edit: &&Edit| edit.is_of(HookKey::FREQ) && edit.value.parse::<i64>().is_ok_and(|seconds| seconds < 1);
    if let Some(edit) = edits.iter().find(is_no_period) {
        return Err(refusal(format!("set_hook_freq: freq value '{}' of a hook must be > 0", edit.value)));
    }
    let is_empty_list = |edit: &Edit| edit.value.trim_matches('"').is_empty() && edit.operation == Operation::Set;
    let edits: Vec<_> = edits
        .iter()
        .map(|edit| if is_empty_list(edit) { Edit::unset(&edit.attribute) } else { edit.clone() })
        .collect();
    let mut settings = old.settings.edited(Object::Hook, &edits, &tx.cluster.catalog)?;
    for (attribute, default) in Hook::new(old.name.clone()).settings.iter() {
        if settings.by_name(attribute).is_none() {
            settings.set_by_name(attribute, default.clone());
        }
    }
    // The built-in hook does its work at whichever events it is said to have, and deleting it only resets it.
    let is_built_in = name == CGROUPS_HOOK;
    if !is_built_in {
        check_words(&settings)?;
    }
    let new = if verb == Verb::Delete { is_built_in.then(Hook::cgroups) } else { Some(Hook { settings, ..old }) };
    put(tx, name, new);
    Ok(())
}

fn check_words(settings: &Settings) -> Result<(), Fault> {
    let events = HookEvent::ALL.map(HookEvent::name);
    for (list, known) in [(HookKey::EVENT, &events[..]), (HookKey::FAIL_ACTION, FAIL_ACTIONS)] {
        if let Some(word) = settings.get(list).iter().find(|word| !known.contains(&&***word)) {
            let known = known.join(",");
            return Err(refusal(format!(
                "invalid argument ({word}) to {}. Should be one or more of: {known}",
                list.name
            )));
        }
    }
    let has = |event: &HookEvent| settings.get(HookKey::EVENT).iter().any(|own| **own == *event.name());
    if settings.get(HookKey::USER) == Some("pbsuser")
        && let Some(event) = HookEvent::ALL.into_iter().filter(has).find(|event| event.needs_root())
    {
        return Err(refusal(format!("a hook with user=pbsuser cannot run at {}", event.name())));
    }
    Ok(())
}

pub(crate) fn import_hook(
    tx: &mut Transaction,
    caller: &Caller,
    name: &str,
    content: HookContent,
) -> Result<Reply, Fault> {
    let mut hook = find(tx.cluster, caller, name)?.ok_or_else(|| refusal("hook not found".into()))?;
    let (HookContent::Script(bytes) | HookContent::Config(bytes, _)) = &content;
    bounds::check("the size of a hook in bytes", bytes.len(), bounds::SCRIPT_BYTES)?;
    let mut notices = Vec::new();
    match content {
        HookContent::Script(script) if name == CGROUPS_HOOK && !script.is_empty() => {
            return Err(refusal(format!("{CGROUPS_HOOK} is built in; only its configuration can be imported")));
        }
        HookContent::Script(script) => hook.script = script,
        HookContent::Config(config, extension) => {
            if name == CGROUPS_HOOK {
                let (confinement, unread) = Confinement::read(&config, "", &[])
                    .map_err(|why| refusal(format!("the configuration is refused: {why}")))?;
                if let Some(why) = confinement.refused.first() {
                    return Err(refusal(format!("the configuration is refused: {why}")));
                }
                if !unread.is_empty() {
                    notices.push(format!("these settings are not supported: {}", unread.join(", ")));
                }
            }
            hook.config = config;
            if !extension.is_empty() {
                hook.config_extension = extension.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
            }
        }
    }
    let event = SiteEvent::HookImported { by: caller.name(), hook: hook.name.clone(), notices: notices.clone() };
    put(tx, name, Some(hook));
    tx.emit(Subject::Site(event));
    Ok(Reply::Done { notices })
}
