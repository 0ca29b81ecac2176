//! Keeping the site's hooks, and taking in what they decide. They run elsewhere.

use crate::{Cluster, Effect, Turn};
use pawl_model::attribute::{Edit, Object, Operation};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, RunId, State};
use pawl_model::message::{Caller, Change, JobEvent, Order, Reply, Verb};
use pawl_model::node::{Confinement, Node};
use pawl_model::site::{CGROUPS_HOOK, HOOK_EVENTS, Hook, HookContent, NodePolicy, hooks_at};
use pawl_model::value::Value;
use pawl_model::{Name, bounds};
use std::sync::Arc;

const MOST_HOOKS: usize = 1000;
/// Seconds until a job that a `runjob` hook has refused is tried again.
const VETO_PAUSE: i64 = 10;

fn refusal(hint: String) -> Fault {
    Fault::new(Cause::BadHook, hint)
}

impl Cluster {
    /// Whoever edits what root runs is root, so a manager's rank is not enough.
    pub fn hooks_for(&self, caller: &Caller) -> Result<&[Arc<Hook>], Fault> {
        let hint =
            || format!("{} is unauthorized to access hooks data from server {}", caller.identity, self.server.name);
        if caller.is_superuser && caller.host_roles.admin { Ok(&self.hooks) } else { Err(refusal(hint())) }
    }

    pub fn hooks_at(&self, event: &str) -> Vec<Arc<Hook>> {
        hooks_at(&self.hooks, event)
    }

    pub(crate) fn confinement(&self, node: &Node) -> Confinement {
        let kinds = if let Some(Value::List(kinds)) = node.available("vntype") { &kinds[..] } else { &[] };
        let hook = self.hooks.iter().find(|hook| *hook.name == *CGROUPS_HOOK && hook.settings.is_on("enabled"));
        hook.and_then(|hook| Confinement::read(&hook.config, &node.name, kinds).ok())
            .map(|(read, _)| read)
            .unwrap_or_default()
    }

    pub fn node_hooks(&self) -> impl Iterator<Item = &Arc<Hook>> {
        self.hooks
            .iter()
            .filter(|hook| HOOK_EVENTS.iter().any(|event| event.starts_with("exec") && hook.runs_at(event)))
    }
}

impl Turn<'_> {
    pub(crate) fn send_policy(&mut self, name: &Name) {
        let Some(host) = self.cluster.hosts.get(name).filter(|_| self.memory.links.contains_key(name)) else { return };
        let policy = NodePolicy {
            hooks: self.cluster.node_hooks().cloned().collect(),
            confinement: self.cluster.confinement(&host.node),
        };
        self.out.effects.push(Effect::Order(name.clone(), Order::Policy(Box::new(policy))));
    }

    fn hook(&self, caller: &Caller, name: &str) -> Result<Option<Hook>, Fault> {
        Ok(self.cluster.hooks_for(caller)?.iter().find(|hook| *hook.name == *name).map(|hook| Hook::clone(hook)))
    }

    fn put_hook(&mut self, name: &str, hook: Option<Hook>) {
        let hooks = Arc::make_mut(&mut self.cluster.hooks);
        let position = hooks.iter().position(|old| *old.name == *name).unwrap_or(hooks.len());
        hooks.splice(position..hooks.len().min(position + 1), hook.map(Arc::new));
        self.out.changes.push(Change::Hooks(self.cluster.hooks.clone()));
        for node in self.cluster.hosts.iter().map(|host| Node::clone(&host.node)).collect::<Vec<_>>() {
            self.send_policy(&node.name);
            if name == CGROUPS_HOOK && node.board_of.is_none() {
                self.put_node(node);
            }
        }
    }

    pub(crate) fn manage_hook(&mut self, caller: &Caller, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
        let old = match (verb, self.hook(caller, name)?) {
            (Verb::Create, Some(_)) => {
                return Err(refusal(format!("hook name '{name}' already registered, try another name")));
            }
            (Verb::Create, None) => {
                bounds::check("the number of hooks", self.cluster.hooks.len() + 1, MOST_HOOKS)?;
                Hook::new(crate::manage::require_name("hook", name)?)
            }
            (_, found) => found.ok_or_else(|| refusal("hook not found".into()))?,
        };
        let is_empty_list = |edit: &Edit| edit.value.trim_matches('"').is_empty() && edit.operation == Operation::Set;
        let edits: Vec<_> = edits
            .iter()
            .map(|edit| if is_empty_list(edit) { Edit::unset(&edit.attribute) } else { edit.clone() })
            .collect();
        let mut settings = self.edited(Object::Hook, &old.settings, &edits)?;
        for (attribute, usual) in Hook::new(old.name.clone()).settings.iter() {
            settings.get(attribute).is_none().then(|| settings.set(attribute, usual.clone()));
        }
        let lists = [
            ("event", HOOK_EVENTS),
            ("fail_action", &["none", "offline_vnodes", "clear_vnodes_upon_recovery", "scheduler_restart_cycle"]),
        ];
        // The built-in hook does its work at whichever events it is said to have.
        for (list, known) in lists.into_iter().filter(|_| name != CGROUPS_HOOK) {
            if let Some(word) = settings.list(list).iter().find(|word| !known.contains(&&***word)) {
                return Err(refusal(format!(
                    "invalid argument ({word}) to {list}. Should be one or more of: {}",
                    known.join(",")
                )));
            }
        }
        let new = if verb == Verb::Delete {
            (name == CGROUPS_HOOK).then(Hook::cgroups)
        } else {
            Some(Hook { settings, ..old })
        };
        self.put_hook(name, new);
        Ok(())
    }

    pub(crate) fn import_hook(&mut self, caller: &Caller, name: &str, content: HookContent) -> Result<Reply, Fault> {
        let mut hook = self.hook(caller, name)?.ok_or_else(|| refusal("hook not found".into()))?;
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
                    notices.extend(
                        (!unread.is_empty())
                            .then(|| format!("these settings are not supported: {}", unread.join(", "))),
                    );
                }
                hook.config = config;
                if !extension.is_empty() {
                    hook.config_extension = extension.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
                }
            }
        }
        self.put_hook(name, Some(hook));
        self.note_admin(format!("hook {name}"), &format!("Imported at request of {}", caller.identity));
        notices.iter().for_each(|notice| self.note_admin(format!("hook {name}"), notice));
        Ok(Reply::Done { notices })
    }

    /// The answer of the `runjob` hooks. Until it comes the job holds its nodes, which know nothing of it.
    pub(crate) fn on_vetted(&mut self, id: RunId, edits: &[Edit], veto: Option<String>) {
        let is_it = |job: &Job| job.run_id() == id && job.running().is_some_and(|run| !run.is_vetted);
        let Some(mut job) = self.live(id.job).filter(is_it) else { return };
        let mut edited = job.clone();
        let veto = match self.edit_job(&Caller::site(&self.cluster.server.name), &mut edited, edits) {
            Ok(_) => {
                job = edited;
                veto
            }
            Err(fault) => veto.or(Some(fault.hint)),
        };
        let Some(why) = veto else {
            for edit in edits
                .iter()
                .filter_map(|edit| edit.resource.as_deref())
                .filter(|name| matches!(*name, "walltime" | "cput"))
            {
                job.settings
                    .resources("Resource_List")
                    .get(edit)
                    .cloned()
                    .into_iter()
                    .for_each(|value| job.resources.set(edit, value));
            }
            job.running_mut().into_iter().for_each(|run| run.is_vetted = true);
            let job = self.put(job);
            self.record(&job, JobEvent::Started);
            return self.order_start(&job);
        };
        if let Some(mut parent) = job.id.index.filter(|_| job.attempts == 1).and_then(|_| self.live(job.id.parent())) {
            parent.array.iter_mut().for_each(|array| array.started -= 1);
            self.put(parent);
        }
        job.state = State::Waiting;
        job.attempts = job.attempts - 1;
        job = self.cluster.queue(&job.queue).and_then(|queue| self.shape(&job, queue)).unwrap_or(job);
        job.not_before = job.not_before.max(Some(self.now.unix + VETO_PAUSE));
        job.settings.set("comment", Value::text(format!("Not Running: PBS Error: {why}")));
        let job = self.put(job);
        self.tell_array(&job, true);
    }
}
